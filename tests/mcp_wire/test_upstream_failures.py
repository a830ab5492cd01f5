"""An upstream that forgets, hangs up or changes. A write is sent again only if the upstream did not take it."""

import asyncio

import pytest
from aiohttp import web

from tests.support.clients import eventually
from tests.support.mcp_wire import ERAS, LEGACY, MODERN, text


@pytest.mark.parametrize("status", [404, 400])
async def test_a_forgotten_session_is_opened_anew_and_the_call_runs_once(stage, status):
    scene, ran = await stage(LEGACY), []
    server, client = scene.server, await scene.client()

    async def intercept(seen):
        if status == 400 and seen.session and seen.session not in server.sessions:
            return seen.fail(-32000, "Bad Request: No valid session ID provided", 400)
        return None

    async def respond(call):
        ran.append(call.session)
        return text("done")

    server.intercept, server.respond = intercept, respond
    await client.call("files_write")
    server.sessions.clear()

    assert (await client.call("files_write")).text == "done"
    assert len(ran) == len(set(ran)) == 2


async def test_a_tools_own_complaint_about_a_session_is_an_answer_and_no_cause_to_repeat_a_write(stage):
    scene = await stage(LEGACY)

    async def respond(call):
        return call.fail(-32603, "Booked the first session, but the second was not found.", **call.params["arguments"])

    scene.server.respond = respond
    for count, status in enumerate((400, 404), start=1):
        answer = await (await scene.client()).call("files_write", {"status": status})
        assert (len(scene.server.calls), answer.error["code"]) == (count, -32603)


@pytest.mark.parametrize("ending", ["clean", "abrupt"])
async def test_a_legacy_stream_is_resumed_by_its_last_event_id(stage, ending):
    scene, heard = await stage(LEGACY), asyncio.Queue()

    async def hang_up(seen, event_id):
        await seen.write(b"retry: 1\nid: %b\n" % event_id)
        await seen.log(event_id.decode())
        await seen.write(b'id: unfinished\ndata: {"jsonrpc"')
        await heard.get()
        return seen.stream if ending == "clean" else seen.drop()

    async def intercept(seen):
        match seen.method, seen.headers.get("Last-Event-ID"):
            case "tools/call", _:
                return await hang_up(seen, b"first")
            case "GET", "first":
                return await hang_up(seen, b"second")
            case "GET", "second":
                await seen.send(id=scene.server.calls[0].id, result=text("done"))
                return seen.stream
        return None

    scene.server.intercept = intercept
    async with (await scene.client(LEGACY)).calling("files_write") as stream:
        for event_id in ("first", "second"):
            assert (await stream.next())["params"]["data"] == event_id
            heard.put_nowait(True)
        assert (await stream.rest()).text == "done"
    assert len(scene.server.calls) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_call_that_gets_no_answer_is_not_repeated_and_a_write_is_said_to_be_in_doubt(stage, era):
    scene = await stage(era)

    async def respond(call):
        match call.params["arguments"]["how"]:
            case "drop":
                return call.drop()
            case "page":
                return web.Response(status=502, text="<h1>Bad Gateway</h1>")
            case "another id":
                await call.send(id=call.id + 1, result=text("someone else's"))
            case "cannot resume":
                await call.write(b"retry: 1\nid: 1\ndata:\n\n")
        return call.stream

    scene.server.respond = respond
    client = await scene.client()
    for how in ("drop", "page", "another id", "cannot resume"):
        read, write = [await client.call(name, {"how": how}) for name in ("files_read", "files_write")]
        assert (read.reason, write.reason) == ("upstream_failed", "outcome_unknown"), how
        assert (await scene.admin.outcome(write))["state"] == "unknown"
    assert len(scene.server.calls) == 8


async def test_a_silent_upstream_is_given_up_and_told_to_stop(stage):
    scene = await stage(LEGACY, keys=["timeout: 0.5s"])
    scene.server.respond = lambda call: call.abandoned()
    client = await scene.client()

    async def timed_out():
        """On a busy machine the time may run out before the session is open."""
        return (await client.call("files_read")).reason == "upstream_timeout"

    await eventually(timed_out)

    (cancellation,) = await scene.server.awaited("notifications/cancelled")
    assert cancellation.params["requestId"] == scene.server.calls[0].id


async def test_an_upstream_that_is_replaced_by_one_of_the_other_era_is_found_again(stage):
    scene = await stage()
    client = await scene.client()

    for era in (MODERN, LEGACY, MODERN):
        scene.server.eras = [era]
        await client.call("files_read")
        assert (await client.call("files_read")).text == "done"
        assert scene.server.calls[-1].headers["MCP-Protocol-Version"] == era
