"""Two agents share nothing at an upstream, and cannot reach into each other's calls."""

import asyncio

from aiohttp import web

from tests.support.clients import eventually
from tests.support.mcp_wire import ERAS, LEGACY, META, MODERN, YES, text


async def sessions_of(scene, *agents):
    for agent in agents:
        assert (await (await scene.client(agent=agent, elicits=())).call("files_read")).text == "done"
    return [call.session for call in scene.server.calls[-len(agents) :]]


async def test_each_agent_has_an_upstream_session_of_its_own_that_it_never_sees(stage):
    scene = await stage(LEGACY)
    client = await scene.client(LEGACY)
    await client.tools()

    first, second, first_again = await sessions_of(scene, scene.agent, await scene.new_agent(), scene.agent)

    assert len({first, second, scene.server.received("tools/list")[0].session}) == 3
    assert first_again == first
    answer = await client.call("files_read")
    assert not any(session in f"{answer.headers}{answer.body}{client.session}" for session in scene.server.sessions)


async def test_agents_share_a_session_if_the_file_says_so(stage):
    scene = await stage(LEGACY, keys=["shared: true"])

    assert {*await sessions_of(scene, scene.agent, await scene.new_agent())} == scene.server.sessions
    assert len(scene.server.sessions) == 1


async def test_agents_share_no_session_after_an_upstream_was_taken_for_both_eras_at_once(stage):
    scene, listed = await stage(*ERAS), asyncio.Event()

    async def intercept(seen):
        if seen.method == "server/discover" and not listed.is_set():
            if "Remit-Agent" not in seen.headers:
                return web.Response(status=503)
            await listed.wait()
        return None

    scene.server.intercept = intercept
    client = await scene.client()
    first_call = asyncio.create_task(client.call("files_read"))
    await scene.server.awaited("server/discover")
    await client.tools()
    listed.set()
    await first_call

    first, second = await sessions_of(scene, scene.agent, await scene.new_agent())
    assert first is None or first != second


async def test_what_an_upstream_says_outside_a_reply_goes_only_to_that_sessions_agent(stage):
    scene, listening, ended = await stage(LEGACY), {}, asyncio.Event()

    async def intercept(seen):
        if seen.method == "GET":
            await seen.write(b":\n\n")
            listening[seen.session] = seen
            await seen.abandoned()

    async def respond(call):
        await call.log("begun")
        await ended.wait()
        return text("done")

    async def both_listen():
        return len(listening) == 2

    scene.server.intercept, scene.server.respond = intercept, respond
    one, other = [await scene.client(LEGACY, agent) for agent in (scene.agent, await scene.new_agent())]
    async with one.calling("files_read") as mine, other.calling("files_read") as theirs:
        await asyncio.gather(mine.next(), theirs.next(), eventually(both_listen))
        aside = listening[scene.server.calls[0].session]
        await aside.log("private")
        asking = asyncio.create_task(aside.ask())

        assert (await mine.next())["params"]["data"] == "private"
        await one.answer(await mine.next())
        assert (await asking)["result"] == YES
        ended.set()
        assert len((await theirs.rest()).messages) == 1


async def test_only_the_credential_that_made_a_call_can_answer_or_cancel_it(stage, start_remit):
    scene = await stage(LEGACY, keys=["shared: true"])

    async def respond(call):
        await call.log((await call.ask())["result"])
        await call.abandoned()

    scene.server.respond = respond
    second_node = await start_remit(scene.catalogue)
    owner, stranger = await scene.client(LEGACY), await scene.new_agent()
    strangers = [stranger, stranger.through(second_node), await scene.admin.mint(scene.agent)]
    *others, owner_elsewhere = [
        await scene.client(LEGACY, agent) for agent in (*strangers, scene.agent.through(second_node))
    ]
    for client in (*others, owner_elsewhere):
        client.session = owner.session

    async with owner.calling("files_read") as stream:
        question = await stream.next()
        for other in others:
            await other.answer(question, {"action": "decline"})
            await other.cancel()
        await owner_elsewhere.answer(question)
        assert (await stream.next())["params"]["data"] == YES
        assert scene.server.received("notifications/cancelled") == []

        await owner_elsewhere.cancel()
        (cancellation,) = await scene.server.awaited("notifications/cancelled")
        assert cancellation.params["requestId"] == scene.server.calls[0].id
        assert (await scene.admin.outcome(stream))["cause"] == "cancelled"


async def test_a_modern_client_cancels_by_hanging_up_and_a_legacy_one_does_not(stage):
    scene = await stage(LEGACY)

    async def respond(call):
        await call.log("begun")
        await call.abandoned()

    scene.server.respond = respond
    for era in (LEGACY, MODERN):
        async with (await scene.client(era)).calling("files_read", _meta={f"{META}logLevel": "info"}) as stream:
            await stream.next()
        await scene.admin.outcome(stream)

    (cancellation,) = await scene.server.awaited("notifications/cancelled")
    assert cancellation.params["requestId"] == scene.server.calls[1].id
