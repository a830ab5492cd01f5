"""Nobody keeps others out with requests that get no call."""

import asyncio
from itertools import groupby

from aiohttp import web

from gateway.limits import connection, descriptors, door
from gateway.mcp import server as mcp
from gateway.proxy import server as proxy
from tests.support.processes import until
from tests.support.wire import connect, exchange, head


async def test_connections_that_pipeline_take_turns(remit, monkeypatch):
    served = []
    monkeypatch.setattr(proxy, "report_undecided", lambda refusal, incoming, caller: served.append(incoming.name))
    async with connect(remit.agents_url) as first, connect(remit.agents_url) as second:
        for wire in (first, second):
            wire.send(head("GET /opened"))
            await wire.reply()
        first.send(head("GET /first") * 50)
        second.send(head("GET /second") * 50)
        await until(lambda: len(served) == 102)

    assert max(len(list(run)) for _, run in groupby(served)) < 10


async def test_strangers_who_pipeline_make_way_for_an_agent(start_remit, monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 4)
    remit = await start_remit()
    agent = await remit.admin.agent()
    async with asyncio.TaskGroup() as strangers:

        async def pipeline(has_begun):
            async with connect(remit.agents_url) as wire:
                wire.send(head("GET /_remit/whoami", token=agent.token) + head("GET /") * 1000)
                for _ in range(3):
                    await wire.reply()
                has_begun.set()
                await wire.rest()

        begun = [asyncio.Event() for _ in range(4)]
        pipelines = [strangers.create_task(pipeline(event)) for event in begun]
        for event in begun:
            await event.wait()

        assert (await exchange(remit.agents_url, head("GET /crm/contacts", token=agent.token))).status == 200
        for task in pipelines:
            task.cancel()


async def test_few_strangers_may_keep_a_backlog(quick_sweeps, remit, counted, monkeypatch):
    monkeypatch.setattr(door, "MOST_BACKED_UP", 0)
    monkeypatch.setattr(connection, "_NOT_READING_AFTER", 10**6)
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /") * 10_000)

        assert (await wire.rest()).count(b"HTTP/1.1 401") < 10_000
    assert counted("slow_reader") == 1


async def test_messages_that_are_shed_and_never_finished_keep_no_connection(start_remit, counted, monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 2)  # so no agent may have a call
    monkeypatch.setattr(mcp, "_SECONDS_TO_READ_A_SHED_MESSAGE", 60)
    remit = await start_remit()
    unfinished = head("POST /mcp", "Content-Length: 9", token=(await remit.admin.agent()).token)
    async with connect(remit.agents_url) as first, connect(remit.agents_url) as second:
        first.send(unfinished)
        second.send(unfinished)
        await until(lambda: counted("calls") == 2)

        assert (await exchange(remit.agents_url, head("GET /crm/contacts"))).status == 401


async def test_the_agent_with_the_most_stalled_replies_loses_its_own(remit, agent, upstream, counted, monkeypatch):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(2**18))

    hog, sweep, seen = await remit.admin.agent(), connection.Connection.sweep, set()
    upstream.respond = endless
    monkeypatch.setattr(connection, "UNREAD_SECONDS", 10**6)
    monkeypatch.setattr(connection.Connection, "sweep", lambda self: (sweep(self), seen.add(self)))
    monkeypatch.setattr(door, "SWEEP_SECONDS", 0.02)
    monkeypatch.setattr(door, "MOST_BACKED_UP", 2)
    monkeypatch.setattr(connection, "HEAD_SECONDS", 10**6)
    async with connect(remit.agents_url) as paused, connect(remit.agents_url) as one, connect(remit.agents_url) as two:
        paused.send(head("GET /crm/contacts", token=agent.token))
        await until(lambda: any(each.unread_for > 25 for each in seen))
        for wire in (one, two):
            wire.send(head("GET /crm/contacts", token=hog.token))
        await until(lambda: counted("slow_reader"))

        await paused.exactly(2**25)
