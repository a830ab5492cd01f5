"""P1 and P3 over MCP: nothing is sent before an allow is committed, and a stop cuts what is open."""

import asyncio

import pytest
from yarl import URL

from tests.support.interleaving import change_in_progress
from tests.support.mcp_wire import ERAS, LEGACY, text


async def test_not_even_a_greeting_is_sent_before_the_allow_is_in_the_trail(stage):
    scene = await stage(LEGACY)

    async def look_it_up(call):
        (row,) = await scene.remit.sql("SELECT verdict FROM trail WHERE id = $1", call.headers["Remit-Decision"])
        return text(row["verdict"])

    scene.server.respond = look_it_up
    client = await scene.client()
    async with change_in_progress(scene.remit) as change:
        call = await change.run_into(client.call("files_write"))
        await asyncio.wait([call], timeout=0.2)
        assert (call.done(), scene.server.seen) == (False, [])

    assert (await call).text == "allow"


async def test_without_a_database_nothing_is_sent(stage, postgres):
    scene = await stage()
    client, database = await scene.client(), URL(scene.remit.database_url.replace("@/", "@host/")).name
    await scene.admin.outcome(await client.call("files_read"))
    scene.server.seen.clear()

    await postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")
    await postgres.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'")
    answers = await asyncio.gather(
        client.call("files_read"),
        client.call("files_write", requestState="any"),
        client.request("resources/read", {"uri": "file:///docs/a"}),
        client.request("tools/list"),
    )
    await postgres.execute(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")

    assert {(answer.status, answer.reason) for answer in answers} == {(200, "cannot_decide")}
    assert scene.server.seen == []


@pytest.mark.parametrize("era", ERAS)
async def test_a_stop_cuts_an_open_stream_at_both_ends(stage, era):
    scene = await stage(era)

    async def respond(call):
        await call.log("begun")
        await call.abandoned()

    scene.server.respond = respond
    client = await scene.client(LEGACY)
    async with client.calling("files_read") as read, client.calling("files_write") as write:
        await asyncio.gather(read.next(), write.next())
        (await scene.admin.delete(scene.agent.path)).ok()

        assert [(await stream.rest()).reason for stream in (read, write)] == ["agent_revoked", "outcome_unknown"]
    await asyncio.gather(*(call.abandoned() for call in scene.server.calls))
    outcome = await scene.admin.outcome(read)
    assert (outcome["state"], outcome["cause"]) == ("cut_short", "agent_revoked")
    if era == LEGACY:
        await scene.server.awaited("notifications/cancelled", 2)


async def test_a_stop_ends_a_call_that_waits_for_its_users_answer(stage):
    scene = await stage(LEGACY)
    scene.server.respond = lambda call: call.ask()
    client = await scene.client(LEGACY)

    async with client.calling("files_read") as stream:
        question = await stream.next()
        (await scene.admin.post(f"{scene.agent.path}/quarantine", {"note": "Looks odd."})).ok()

        assert (await client.answer(question)).reason == "agent_quarantined"
        assert (await stream.rest()).reason == "agent_quarantined"
    assert not any("result" in seen.message for seen in scene.server.seen)
