"""The identity check: dead credentials, quarantine, suspension, the kill switch, and a delegator who is gone."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from gateway.gate import watch
from tests.support.refunds import ASKS, approval_id, approve_ahead, refund, status_of

CONTACT = "/crm/contacts/7"
STOPS = {
    "agent_quarantined": ("POST", "/quarantine", {"note": "odd calls"}),
    "agent_suspended": ("PATCH", "", {"status": "suspended"}),
    "agent_revoked": ("DELETE", "", None),
}


async def stop(person, agent, reason):
    method, path, body = STOPS[reason]
    (await person.request(method, agent.path + path, body)).ok()


async def test_a_credential_that_is_not_alive_here_is_denied_and_cannot_get_its_agent_quarantined(remit, agent):
    expired, revoked = await remit.admin.mint(agent), await remit.admin.mint(agent)
    for_mcp = await remit.admin.mint(agent, kind="mcp")
    await remit.sql("UPDATE credentials SET expires_at = now() WHERE id = $1", expired.credential["id"])
    (await remit.admin.delete(f"{agent.path}/credentials/{revoked.credential['id']}")).ok()

    assert (await expired.get("/crm/export")).refusal == (401, "credential_expired")
    assert (await revoked.get("/crm/export")).refusal == (401, "credential_revoked")
    assert (await for_mcp.get("/crm/export")).refusal == (403, "wrong_surface")
    assert (await agent.get(CONTACT)).status == 200


@pytest.mark.parametrize("reason", STOPS)
async def test_a_stopped_agent_can_do_nothing_and_loses_its_open_approvals(remit, agent, upstream, reason):
    pending, granted = approval_id(await refund(agent)), (await approve_ahead(remit.admin, agent, "ch_2"))["id"]

    await stop(remit.admin, agent, reason)

    for request in (agent.get(CONTACT), agent.get("/_remit/whoami"), agent.post("/_remit/sessions", {"purpose": "x"})):
        assert (await request).json["reason"] == reason
    assert (await remit.admin.post(f"{agent.path}/credentials")).status == 409
    assert [await status_of(remit.admin, approval) for approval in (pending, granted)] == ["void", "void"]
    assert upstream.seen == []


@pytest.mark.parametrize(("reason", "crowd"), [*((reason, watch.CROWD) for reason in STOPS), ("agent_revoked", 1)])
async def test_stopping_an_agent_cuts_its_open_stream(remit, agent, upstream, monkeypatch, reason, crowd):
    monkeypatch.setattr(watch, "CROWD", crowd)
    over = asyncio.Event()

    async def endless(request):
        stream = web.StreamResponse()
        await stream.prepare(request)
        await stream.write(b"first")
        await over.wait()
        return stream

    upstream.respond = endless
    async with agent.open("GET", CONTACT) as reply:
        await reply.content.readexactly(5)
        await stop(remit.admin, agent, reason)
        with pytest.raises(aiohttp.ClientError):
            await reply.read()
    over.set()

    outcome = await remit.admin.outcome(reply)
    assert (outcome["state"], outcome["cause"]) == ("cut_short", reason)


async def test_an_approval_from_before_an_automatic_quarantine_does_not_come_back_with_the_lift(remit, agent):
    await approve_ahead(remit.admin, agent)
    await agent.get("/crm/export")

    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()

    assert (await refund(agent)).refusal == ASKS


async def test_only_an_operators_lift_ends_a_quarantine(remit):
    owner = await remit.admin.add_person("crm:read")
    agent = await owner.agent()
    await stop(owner, agent, "agent_quarantined")
    await stop(owner, agent, "agent_suspended")

    (await owner.present("PATCH", agent.path, {"status": "active"})).ok()
    assert (await owner.present("POST", f"{agent.path}/quarantine/lift")).status == 403
    assert (await remit.admin.post(f"{agent.path}/quarantine/lift")).refusal == (403, "presence_required")
    assert (await agent.get(CONTACT)).refusal == (403, "agent_quarantined")

    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()
    assert (await agent.get(CONTACT)).status == 200


async def test_nothing_undoes_the_kill_switch(remit, agent):
    await stop(remit.admin, agent, "agent_revoked")

    assert (await remit.admin.present("PATCH", agent.path, {"status": "active"})).status == 409
    assert (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).status == 409
    assert (await remit.admin.present("POST", "/agents", {"agent_key": agent.key})).status == 409
    assert (await agent.get(CONTACT)).refusal == (401, "agent_revoked")


async def test_an_agent_whose_delegator_was_removed_in_plain_sql_is_revoked_for_good(remit, upstream):
    owner = await remit.admin.add_person("crm:read")
    agent = await owner.agent()
    await remit.sql("UPDATE people SET offboarded_at = now() WHERE id = $1", owner.id)

    reply = await agent.get(CONTACT)

    assert (reply.refusal, reply.json["verdict"]) == ((401, "delegator_gone"), "revoke")
    await remit.sql("UPDATE people SET offboarded_at = NULL")
    assert (await agent.get(CONTACT)).refusal == (401, "agent_revoked")
    assert upstream.seen == []
