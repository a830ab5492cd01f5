"""Owners and operators: neither gains authority through the other."""

import pytest

from tests.api.table import spec
from tests.support.clients import DELEGATION, TOOLS
from tests.support.stack import CRM

READ = "/crm/contacts/7"


async def keys_listed(person, query=""):
    return {item["agent_key"] for item in (await person.get(f"/agents{query}")).ok()["items"]}


async def test_someone_elses_agent_looks_like_none_and_only_operators_list_all(remit, agent, owner, owned, operator):
    missing = await owner.get("/agents/never-registered")

    for name in (agent.key, agent.id):
        reply = await owner.get(f"/agents/{name}")
        assert (reply.status, reply.body) == (404, missing.body)
    assert await keys_listed(owner) == await keys_listed(owner, "?all=true") == {owned.key}
    assert await keys_listed(operator) == set()
    assert await keys_listed(operator, "?all=true") == {agent.key, owned.key}


async def test_a_key_is_never_changed_or_reused(remit, owner, owned):
    for fixed in ({"agent_key": "renamed"}, {"kind": "ci"}, {"delegator_user_id": remit.admin.id}, {"withheld": []}):
        assert (await owner.present("PATCH", owned.path, fixed)).status == 422
    (await owner.delete(owned.path)).ok()

    for person in (owner, remit.admin):
        assert (await person.present("POST", "/agents", spec(owned.key))).refusal == (409, "agent_key_taken")
        assert (await person.present("PUT", "/agents", {"agents": [spec(owned.key)]})).status == 409
    assert (await owner.present("PATCH", owned.path, {"status": "active"})).refusal == (409, "agent_revoked")


async def test_a_key_that_is_nearly_an_id_names_its_own_agent(remit, agent):
    for key in (f"{agent.id[1]}_{agent.id.replace('-', '')[2:]}", "0x" + "a" * 30):
        (await remit.admin.present("POST", "/agents", {"agent_key": key})).ok()
        assert (await remit.admin.get(f"/agents/{key}")).ok()["agent_key"] == key


async def test_an_unowned_agent_has_no_authority_until_it_is_given_an_owner(owner, operator):
    wanted, path = spec("legacy", delegation=[], unowned=True), "/agents/legacy"
    assert (await owner.present("POST", "/agents", wanted)).status == 403
    assert (await operator.present("POST", "/agents", spec("legacy", unowned=True))).status == 422
    record = (await operator.present("POST", "/agents", wanted)).ok()

    assert (record["delegator_user_id"], (await owner.get(path)).status) == (None, 404)
    for method, under, body in (
        ("POST", "credentials", {}),
        ("POST", "launcher-keys", {}),
        ("PUT", "delegation", {"delegation": ["crm:read"]}),
    ):
        assert (await operator.present(method, f"{path}/{under}", body)).refusal == (409, "agent_unowned")

    (await operator.present("PATCH", f"{path}/owner", {"owner_user_id": owner.id})).ok()
    (await owner.present("PUT", f"{path}/delegation", {"delegation": ["crm:read"]})).ok()
    assert (await (await owner.mint(record)).get(READ)).status == 200


async def test_a_ci_workload_passes_the_same_gate(owner):
    record = (await owner.present("POST", "/agents", spec("nightly", kind="ci"))).ok()
    job = await owner.mint(record)

    assert (record["kind"], (await job.get(READ)).status) == ("ci", 200)
    assert (await job.get("/crm/export")).refusal == (403, "tool_undeclared")


async def test_an_operator_narrows_a_stronger_persons_agent_and_borrows_nothing(remit, agent, operator):
    path = agent.path
    (await operator.patch(f"{path}/tools/crm_refund", {"disabled": True})).ok()
    (await operator.patch(path, {"status": "suspended"})).ok()
    (await operator.post(f"{path}/quarantine")).ok()
    before, own = (await operator.get(path)).ok(), await operator.agent()

    for method, target, body in (
        ("PUT", f"{path}/delegation", {"delegation": ["files:read"]}),
        ("PUT", f"{path}/tools", {"tools": ["crm_export"]}),
        ("PATCH", f"{path}/tools/crm_refund", {"disabled": False}),
        ("PATCH", path, {"status": "active"}),
        ("POST", f"{path}/credentials", {}),
        ("POST", f"{path}/credentials/{agent.credential['id']}/rotate", {}),
        ("POST", f"{path}/launcher-keys", {}),
        ("POST", f"{path}/quarantine/lift", {}),
        ("PATCH", f"{path}/owner", {"owner_user_id": operator.id}),
        ("PATCH", f"{own.path}/owner", {"owner_user_id": remit.admin.id}),
        ("PUT", "/agents", {"agents": [spec(agent.key, tools=["crm_export"])]}),
        ("PUT", "/agents", {"agents": [spec(agent.key, delegation=["files:read"])]}),
    ):
        assert (await operator.present(method, target, body)).refusal == (403, "exceeds_own_role"), target
    assert (await operator.get(path)).ok() == before


@pytest.mark.parametrize("change", ["owner promoted", "owner's role widened", "operator demoted"])
async def test_what_an_operator_holds_stops_once_they_could_not_mint_it(remit, owner, owned, operator, change):
    held = await operator.mint(owned)
    launcher = operator.holding((await operator.present("POST", f"{owned.path}/launcher-keys")).ok()["token"])
    launched = await launcher.mint(owned, writes_enabled=False)
    (await remit.admin.patch(f"/roles/{owner.role}", {"permissions": ["crm:read"]})).ok()
    assert (await held.get(READ)).status == 200

    target, body = {
        "owner promoted": (f"/users/{owner.id}", {"role": "admin"}),
        "owner's role widened": (f"/roles/{owner.role}", {"permissions": ["crm:*"]}),
        "operator demoted": (f"/roles/{operator.role}", {"permissions": DELEGATION}),
    }[change]
    (await remit.admin.present("PATCH", target, body)).ok()

    assert [(await each.get(READ)).status for each in (held, launched, owned)] == [401, 401, 200]
    assert (await launcher.post(f"{owned.path}/credentials")).status in (403, 404)


async def test_a_former_owner_keeps_nothing(remit, owner, owned, operator):
    launcher = owner.holding((await owner.present("POST", f"{owned.path}/launcher-keys")).ok()["token"])
    rotation = f"{owned.path}/credentials/{owned.credential['id']}/rotate"
    rotated = (await owner.post(rotation, {"overlap_seconds": 300})).ok()["token"]
    pending, approved = [await owned.post("/crm/refunds", {"charge": charge}) for charge in ("ch_1", "ch_2")]
    await owner.approve(approved)

    record = (await operator.present("PATCH", f"{owned.path}/owner", {"owner_user_id": operator.id})).ok()

    assert (record["delegation"], record["delegator_user_id"]) == ([], operator.id)
    assert [item["status"] for item in (await remit.admin.get("/approvals")).ok()["items"]] == ["void", "void"]
    (await operator.present("PUT", f"{owned.path}/delegation", {"delegation": DELEGATION})).ok()
    assert (await (await operator.mint(owned)).post("/crm/refunds", {"charge": "ch_2"})).status == 428
    for secret in (owned.token, rotated):
        owned.token = secret
        assert (await owned.get(READ)).refusal == (401, "credential_revoked")
    assert (await launcher.post(f"{owned.path}/credentials")).status == 401
    for method, path in (
        ("GET", owned.path),
        ("POST", rotation),
        ("POST", f"{owned.path}/credentials"),
        ("GET", f"/approvals/{pending.json['approval']['id']}/body"),
        ("GET", f"/decisions/{pending.decision_id}"),
        ("GET", f"/events?agent={owned.key}"),
    ):
        assert (await owner.present(method, path)).status == 404, path
    for listing in ("/agents?all=true", "/approvals", "/decisions"):
        assert (await owner.get(listing)).ok()["items"] == []


async def test_an_owner_cannot_undo_an_operators_narrowing(owner, operator):
    tool = "/tools/crm_get_contact"
    disable, enable = (("PATCH", tool, {"disabled": disabled}) for disabled in (True, False))
    suspend, activate = (("PATCH", "", {"status": status}) for status in ("suspended", "active"))
    withdraw, declare = (("PUT", "/tools", {"tools": tools}) for tools in ([], TOOLS))
    take, delegate = (("PUT", "/delegation", {"delegation": given}) for given in ([], DELEGATION))
    quarantine, lift = ("POST", "/quarantine", {}), ("POST", "/quarantine/lift", {})
    take_back = ("PATCH", "/owner", {"owner_user_id": owner.id})

    for narrowing, undoing, detours in (
        (disable, enable, [disable, withdraw, enable, declare]),
        (withdraw, declare, [disable, enable, withdraw]),
        (take, delegate, [take]),
        (suspend, activate, [suspend]),
        (quarantine, lift, [quarantine, suspend, activate]),
    ):
        agent = await owner.agent()
        (await operator.request(narrowing[0], agent.path + narrowing[1], narrowing[2])).ok()
        for method, path, body in [*detours, take_back]:
            await owner.present(method, agent.path + path, body)
        await owner.present("PUT", "/agents", {"agents": [spec(agent.key)]})

        method, path, body = undoing
        assert (await owner.present(method, agent.path + path, body)).status == 403, narrowing
        assert (await agent.get(READ)).status == 403, narrowing
        (await operator.present(method, agent.path + path, body)).ok()


async def test_an_owner_undoes_their_own_narrowing(owner, owned):
    (await owner.put(f"{owned.path}/delegation", {"delegation": []})).ok()
    assert (await owned.get(READ)).refusal == (403, "not_delegated")

    (await owner.present("PUT", f"{owned.path}/delegation", {"delegation": ["crm:read"]})).ok()
    assert (await owned.get(READ)).status == 200


async def test_another_organization_has_its_own_keys_and_cannot_name_our_tools_or_people(remit, agent):
    other = await remit.found("other")
    await remit.reload(CRM)

    assert (await other.get("/tools")).ok()["items"] == []
    for name in ("crm_refund", "crm_refnud"):
        reply = await other.present("POST", "/agents", spec("bot", tools=[name]))
        assert reply.refusal == (422, "unknown_tool") and "Did you mean" not in reply.json["error"]
    namesake = await other.agent(tools=[], key=agent.key)
    assert (await namesake.get(READ)).refusal == (404, "unknown_upstream")
    given_away = await other.present("PATCH", f"{namesake.path}/owner", {"owner_user_id": remit.admin.id})
    assert given_away.refusal == (422, "unknown_person")
    (await other.delete(namesake.path)).ok()
    assert (await agent.get(READ)).status == 200
