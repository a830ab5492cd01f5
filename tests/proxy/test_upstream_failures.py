"""When no answer comes, the agent learns whether the call may have run, and a write is never sent again."""

import asyncio

from aiohttp import web

from tests.support.wire import CHUNKED_OK, LAST_CHUNK, OK, connect, free_port, head


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def test_a_write_whose_connection_drops_is_sent_once_and_answered_424(remit, agent, upstream):
    for method, path, body, needs_approval in [
        ("PUT", "/crm/files/a", None, False),
        ("PUT", "/crm/files/a", {"a": 1}, False),
        ("POST", "/crm/files", {"a": 1}, False),
        ("DELETE", "/crm/contacts/7", None, True),
    ]:
        upstream.seen, upstream.respond = [], hang_up
        if needs_approval:
            await remit.admin.approve(await agent.request(method, path, body))

        reply = await agent.request(method, path, body)

        assert (reply.refusal, len(upstream.seen)) == ((424, "outcome_unknown"), 1), method
        assert reply.headers["X-Should-Retry"] == "false"
        assert (await remit.admin.outcome(reply))["state"] == "unknown"


async def test_a_read_whose_connection_drops_is_a_502(agent, upstream):
    upstream.respond = hang_up

    assert (await agent.get("/crm/contacts")).refusal == (502, "upstream_failed")


async def test_an_unreachable_upstream_is_a_502_even_for_a_write(start_with):
    port = free_port()
    remit, agent = await start_with(url=f"http://127.0.0.1:{port}")

    for reply in (await agent.get("/crm/contacts"), await agent.put("/crm/files/a", {})):
        assert reply.refusal == (502, "upstream_unreachable")
        assert f":{port}" not in reply.body.decode()
        assert (await remit.admin.outcome(reply))["state"] == "not_forwarded"


async def test_silence_is_a_504_for_a_read_and_a_424_for_a_write(start_with, raw):
    remit, agent = await start_with("timeout: 0.2", url=raw.url)

    read, write = await asyncio.gather(agent.get("/crm/contacts"), agent.put("/crm/files/a", {}))

    assert (read.refusal, write.refusal) == ((504, "upstream_timeout"), (424, "outcome_unknown"))
    assert (await remit.admin.outcome(write))["cause"] == "timed_out"


async def test_a_reply_that_falls_silent_is_cut_short(start_with, raw):
    remit, agent = await start_with("timeout: 1", url=raw.url)
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /crm/contacts", token=agent.token))
        (await raw.call()).send(CHUNKED_OK)
        reply = await wire.reply(with_body=False)

        assert LAST_CHUNK not in await wire.rest()
    outcome = await remit.admin.outcome(reply)
    assert (outcome["state"], outcome["cause"]) == ("cut_short", "timed_out")


async def test_a_pooled_connection_that_the_upstream_has_closed_costs_no_call(before_raw, raw):
    _, agent = before_raw

    for method, path in [("GET", "/crm/contacts"), ("PUT", "/crm/files/a")] * 2:
        asked = asyncio.ensure_future(agent.request(method, path))
        pooled = await raw.call()
        pooled.send(OK)
        assert (await asked).body == b"ok"
        pooled.writer.write_eof()
        assert await pooled.rest() == b""


async def test_a_read_survives_a_pooled_connection_that_closes_just_as_it_is_reused(before_raw, raw):
    _, agent = before_raw
    first = asyncio.ensure_future(agent.get("/crm/contacts"))
    pooled = await raw.call()
    pooled.send(OK)
    await first

    second = asyncio.ensure_future(agent.get("/crm/contacts"))
    (await raw.call(pooled)).close()

    assert (await raw.answer(second, OK)).body == b"ok"
