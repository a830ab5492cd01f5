"""P7: an agent's credential can neither approve, widen, lift nor quarantine anything."""

import re

from gateway.admin.api.app import ENDPOINTS
from gateway.admin.pages.visit import COOKIE
from tests.support.clients import PASSWORD, PRESENCE, Client
from tests.support.refunds import ASKS, INVALID, approval_id, approve_ahead, refund, status_of


async def human_actions(remit):
    return await remit.sql("SELECT id FROM trail WHERE kind = 'event' ORDER BY seq")


async def test_no_endpoint_of_the_api_takes_what_an_agent_holds_even_with_the_password(remit, agent):
    asked = approval_id(await refund(agent))
    held = [(await remit.admin.mint(agent, kind=kind)).token for kind in ("workload", "api", "mcp")]
    held.append((await approve_ahead(remit.admin, agent, "ch_2"))["token"])
    before = await human_actions(remit)
    guarded = [endpoint for endpoint in ENDPOINTS if endpoint.keys]
    assert {endpoint.path for endpoint in ENDPOINTS if not endpoint.keys} == {"/tokens", "/tokens/exchange"}

    for token in held:
        for endpoint in guarded:
            path = re.sub(r"\{\w+\}", asked, endpoint.path.replace("{agent}", agent.key))
            reply = await remit.admin.holding(token).present(endpoint.method, path)
            assert reply.refusal == (401, "unauthenticated"), (endpoint.method, path)

    assert await human_actions(remit) == before


async def test_a_credential_is_no_sign_in_to_the_approval_page(remit, agent):
    asked = approval_id(await refund(agent))
    browser = Client(remit.http, remit.admin_url, agent.token)
    cookie = {"Cookie": f"{COOKIE}={agent.token}"}

    reply = await browser.post(f"/approvals/{asked}", data={"answer": "approve", "password": PASSWORD}, headers=cookie)

    assert (reply.status, reply.headers.get("Location", "").partition("?")[0]) == (303, "/sign-in")
    assert await status_of(remit.admin, asked) == "pending"


async def test_the_agents_listener_has_no_way_to_govern(remit, agent):
    other = await remit.admin.agent()
    asked = approval_id(await refund(agent))
    before = await human_actions(remit)

    for prefix in ("/_remit", "/api/v1"):
        for path in (f"/approvals/{asked}", f"/approvals/{asked}/approve", f"{other.path}/quarantine"):
            assert (await agent.post(prefix + path, {"presence": PRESENCE})).status == 404, path

    assert await human_actions(remit) == before


async def test_an_agent_cannot_claim_that_a_human_is_present(agent, upstream):
    asked = approval_id(await refund(agent))

    assert (await refund(agent, headers={"Remit-Approval": asked})).refusal == INVALID
    assert (await refund(agent, headers={"Remit-Human-Present": "true"})).refusal == ASKS
    assert (await agent.post("/crm/refunds", {"charge": "ch_1", "human_present": True})).refusal == ASKS
    assert upstream.seen == []


async def test_an_agent_cannot_stop_another_by_using_its_session(remit, agent):
    other = await remit.admin.agent()
    session = other.credential["session"]["id"]

    assert (await agent.delete(f"/_remit/sessions/{session}")).status == 404
    assert (await agent.get("/crm/export", headers={"Remit-Session": session})).json["verdict"] == "quarantine"

    assert (await other.get("/crm/contacts/7")).status == 200
