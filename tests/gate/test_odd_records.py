"""Values that a JSON library or PostgreSQL would mangle or refuse, on their way to a human and the trail."""

import json

from tests.support.clients import PASSWORD, Client
from tests.support.interleaving import commits_of, together
from tests.support.refunds import approval_id, refund

BEYOND_A_DOUBLE = 9007199254740995
SPELLED_OUT = {"a\0b": "a\\u0000b", "a\ud800b": "a\\ud800b"}


async def approval_page(remit, approval):
    browser = Client(remit.http, remit.admin_url, None)
    signed_in = await browser.post("/sign-in", data={"email": remit.admin.email, "password": PASSWORD})
    cookie = signed_in.headers["Set-Cookie"].partition(";")[0]
    page = await browser.get(f"/approvals/{approval}", headers={"Cookie": cookie})
    assert page.status == 200
    return page.body.decode()


async def recorded_fields(remit, reply):
    ((detail,),) = await remit.sql("SELECT detail FROM trail WHERE id = $1", reply.decision_id)
    return json.loads(detail)["call"]["fields"]


async def test_a_large_number_keeps_its_digits_on_the_page_upstream_and_in_the_trail(remit, agent, upstream):
    asked = await refund(agent, amount=BEYOND_A_DOUBLE)
    assert str(BEYOND_A_DOUBLE) in await approval_page(remit, approval_id(asked))
    await remit.admin.approve(asked)

    same_as_a_double = await refund(agent, amount=BEYOND_A_DOUBLE + 1)
    allowed = await refund(agent, amount=BEYOND_A_DOUBLE)

    assert approval_id(same_as_a_double) != approval_id(asked)
    assert [json.loads(seen.body)["amount"] for seen in upstream.seen] == [BEYOND_A_DOUBLE]
    assert (await recorded_fields(remit, allowed))["amount"] == BEYOND_A_DOUBLE
    assert (await remit.admin.decision(allowed))["call"]["fields"]["amount"] == BEYOND_A_DOUBLE


async def test_a_nul_or_lone_surrogate_is_stored_with_its_neighbours_in_the_batch(remit, agent, upstream):
    names = ["before", *SPELLED_OUT, "after"] * 3

    replies = await together(agent, (agent.patch("/crm/contacts/7", {"name": name}) for name in names))

    assert {reply.status for reply in replies} == {200}
    assert await commits_of(remit, replies) <= 3
    stored = [(await recorded_fields(remit, reply))["name"] for reply in replies]
    assert stored == [SPELLED_OUT.get(name, name) for name in names]
    assert sorted(json.loads(seen.body)["name"] for seen in upstream.seen) == sorted(names)


async def test_a_call_with_odd_text_in_its_resource_can_be_read_and_approved(remit, agent):
    for charge in SPELLED_OUT:
        asked = await refund(agent, charge=charge)
        assert "crm_refund" in await approval_page(remit, approval_id(asked))

        await remit.admin.approve(asked)

        assert (await refund(agent, charge=charge)).status == 200


async def test_odd_bytes_in_a_path_or_a_purpose_are_recorded(remit, agent):
    (await agent.post("/_remit/sessions", {"purpose": "".join(SPELLED_OUT)})).ok()

    for path in ("/crm/contacts/a%00b", "/crm/contacts/%ED%A0%80", "/crm/contacts/%FF", "/%00/%FF", "/crm/%00/.."):
        decision = await remit.admin.decision(await agent.get(path))
        assert decision["facts"]["session"]["purpose"] == "".join(SPELLED_OUT.values()), path
