"""Stopping an agent cuts what it has open."""

import asyncio

import aiohttp
import pytest

from tests.support.clients import DELEGATION
from tests.support.wire import CHUNKED_OK, LAST_CHUNK, OK, chunk, connect, head

STOPS = {
    "quarantine": lambda admin, owner, agent: admin.post(f"{agent.path}/quarantine", {"note": "stop"}),
    "suspension": lambda admin, owner, agent: admin.patch(agent.path, {"status": "suspended"}),
    "revocation": lambda admin, owner, agent: admin.delete(agent.path),
    "offboarding": lambda admin, owner, agent: admin.delete(f"/users/{owner.id}"),
}


async def open_stream(agent, raw):
    asked = asyncio.ensure_future(agent.open("GET", "/crm/contacts"))
    source = await raw.call()
    source.send(CHUNKED_OK)
    return await asked, source


@pytest.mark.parametrize("stop", STOPS)
async def test_a_stop_cuts_the_agents_streams_but_not_a_write_already_sent(before_raw, raw, stop):
    remit, bystander = before_raw
    owner = await remit.admin.add_person(*DELEGATION)
    agent = await owner.agent()
    others_stream, others_source = await open_stream(bystander, raw)
    stream, source = await open_stream(agent, raw)
    unanswered = asyncio.ensure_future(agent.get("/crm/contacts"))
    await raw.call()
    write = asyncio.ensure_future(agent.patch("/crm/contacts/7", {"name": "n"}))
    writing = await raw.call()
    async with connect(remit.agents_url) as wire:
        headers = ("Content-Type: text/plain", "Transfer-Encoding: chunked")
        wire.send(head("PUT /crm/files/a", *headers, token=agent.token) + chunk(b"half"))
        sink = await raw.call()

        assert (await STOPS[stop](remit.admin, owner, agent)).status < 300

        assert await sink.rest() == chunk(b"half")
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    assert await source.rest() == b""
    reason = (await agent.get("/crm/contacts")).json["reason"]
    outcome = await remit.admin.outcome(stream)
    assert (outcome["state"], outcome["cause"], (await unanswered).json["reason"]) == ("cut_short", reason, reason)

    writing.send(OK)
    others_source.send(chunk(b"still open") + LAST_CHUNK)
    assert ((await write).body, await others_stream.read()) == (b"ok", b"still open")


async def test_an_agent_that_hangs_up_frees_the_upstreams_connection(before_raw, raw):
    remit, agent = before_raw
    stream, source = await open_stream(agent, raw)

    stream.close()

    assert await source.rest() == b""
    assert (await remit.admin.outcome(stream))["cause"] == "caller_hung_up"
