"""A forged approval fails verification even when it was put in before sealing, and so has a good seal."""

import copy
import json
from uuid import uuid4

from tests.support.authenticator import Passkey
from tests.support.refunds import approval_id, refund
from tests.support.seals import places_in, records_in


async def approved_by_passkey(passkey, agent, charge):
    asked = approval_id(await refund(agent, charge))
    (await passkey.person.post(f"/approvals/{asked}/approve", {"presence": await passkey.presence(asked)})).ok()


async def test_genuine_assertions_pass_with_their_enrolment_in_range_or_not(audit, remit, agent):
    passkey = await Passkey.enrolled(remit.admin)
    await audit.write()
    ((since,),) = await remit.sql("SELECT now()")
    await approved_by_passkey(passkey, agent, "ch_1")
    ahead = {"tool": "crm_refund", "resource": "ch_2", "presence": await passkey.presence()}
    (await remit.admin.post(f"{agent.path}/approvals", ahead)).ok()
    (await remit.admin.post("/roles", {"name": "ops", "permissions": [], "presence": await passkey.presence()})).ok()

    for options, elsewhere in (((), 0), (("--since", since.isoformat()), 3)):
        report = await audit.verify(*options)
        assert report["intact"]
        assert (report["passkey_assertions"], report["passkeys_enrolled_elsewhere"]) == (3, elsewhere)


async def test_each_forgery_is_named(audit, remit, agent):
    ours, theirs = await Passkey.enrolled(remit.admin), await Passkey.enrolled(await remit.admin.add_person("*"))
    await approved_by_passkey(ours, agent, "ch_1")
    await approved_by_passkey(theirs, agent, "ch_2")
    genuine, other = (one["detail"] for one in records_in(await audit.export()) if one["reason"] == "approval_granted")

    async def forge(event, *path, value):
        forged = part = copy.deepcopy(event)
        for name in path[:-1]:
            part = part[name]
        part[path[-1]] = value
        query = """
            INSERT INTO trail (organization_id, id, at, kind, reason, detail)
            SELECT id, new_id(), now(), 'event', 'approval_granted', $1 FROM organizations RETURNING id::text
        """
        return (await remit.sql(query, json.dumps(forged)))[0][0]

    statement = genuine["by"]["assertion"]["statement"]
    forgeries = {
        await forge(genuine, "approval", "digest", value="0" * 64): "something else",
        await forge(genuine, "approval", "digest", value=None): "something else",
        await forge(genuine, "approval", "id", value=str(uuid4())): "something else",
        await forge(genuine, "by", "id", value=other["by"]["id"]): "something else",
        await forge(genuine, "by", "assertion", "statement", value=f"{statement} "): "signature is wrong",
        await forge(genuine, "by", "assertion", "signature", value=other["by"]["assertion"]["signature"]): "is wrong",
        await forge(other, "by", "assertion", "passkey_id", value=ours.id): "did not enrol",
        await forge(other, "by", "assertion", "passkey_id", value=str(uuid4())): "did not enrol",
        await forge(genuine, "by", "assertion", value=None): "does not hold",
    }

    report = await audit.verify()
    assert [(kind, record) for kind, _, record in places_in(report)] == [("passkey", id) for id in forgeries]
    for problem in report["problems"]:
        assert forgeries[problem["record"]] in problem["text"]


async def test_one_assertion_covers_several_approvals_but_no_second_action(audit, remit, agent):
    passkey, admin = await Passkey.enrolled(remit.admin), remit.admin
    asked = [approval_id(await refund(agent, charge)) for charge in ("ch_1", "ch_2")]
    (await admin.post("/approvals/approve", {"ids": asked, "presence": await passkey.presence(*asked)})).ok()
    ahead = {"tool": "crm_refund", "resource": "ch_3", "presence": await passkey.presence()}
    (await admin.post(f"{agent.path}/approvals", ahead)).ok()
    (await admin.post("/roles", {"name": "ops", "permissions": [], "presence": await passkey.presence()})).ok()
    assert await audit.places() == []

    replays = await remit.sql("""
        INSERT INTO trail (organization_id, id, at, agent_id, kind, reason, detail)
        SELECT organization_id, new_id(), at + CASE reason WHEN 'role_created' THEN interval '2 min' ELSE '0' END,
               agent_id, kind, reason, replace(replace(detail::text, 'ch_3', 'ch_4'), '"ops"', '"root"')::json
        FROM trail WHERE reason IN ('approval_granted', 'role_created') ORDER BY seq RETURNING id::text
    """)

    problems = (await audit.verify())["problems"]
    assert [problem["record"] for problem in problems] == [id for (id,) in replays]
    assert len(problems) == 4 and all("used before" in problem["text"] for problem in problems)
