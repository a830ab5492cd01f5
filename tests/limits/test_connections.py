"""The cap on connections, and the descriptors behind it."""

import asyncio
import resource
import socket
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
import uvloop
from aiohttp import web

from gateway.limits import descriptors
from gateway.limits.connection import Connection
from gateway.limits.door import Door, Terms
from gateway.limits.shedding import Limit
from tests.support.certificates import issue
from tests.support.clients import eventually
from tests.support.processes import REMIT, Host
from tests.support.stack import CRM
from tests.support.wire import connect, exchange, head


@pytest.fixture
async def crowd():
    async with AsyncExitStack() as stack:

        async def join(url, count):
            return [await stack.enter_async_context(connect(url)) for _ in range(count)]

        yield join


async def test_strangers_make_way_oldest_first_and_before_an_idle_agent(start_remit, crowd, monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 8)
    remit = await start_remit()
    call = head("GET /crm/contacts", token=(await remit.admin.agent()).token)
    (kept,) = await crowd(remit.agents_url, 1)
    kept.send(call)
    await kept.reply()
    strangers, sweep, aged = await crowd(remit.agents_url, 7), Connection.sweep, set()
    monkeypatch.setattr(Connection, "sweep", lambda self: (sweep(self), self.age > 2 and aged.add(self)))

    async def all_have_aged():
        return (
            sum(each.sockname is not None and each.sockname[1] == remit.gateway.ports["agents"] for each in aged) == 8
        )

    await eventually(all_have_aged)

    assert (await exchange(remit.agents_url, call)).status == 200
    assert await strangers[0].rest() == b""
    for wire in (kept, strangers[1]):
        wire.send(call)
        assert (await wire.reply()).status == 200


async def test_connections_that_never_shake_hands_count_too(start_remit, crowd, counted, tmp_path, monkeypatch):
    issue(tmp_path, "localhost", issue(tmp_path, "ca"))
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 4)
    remit = await start_remit("tls: {agents: {certificate: localhost.pem}}\n" + CRM)

    first, *_ = await crowd(remit.agents_url, 5)

    assert await first.rest() == b""
    assert counted("idle") == 1


async def test_when_every_connection_works_the_next_is_told_so(start_remit, crowd, counted, monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 2)
    remit = await start_remit()
    agent = await remit.admin.agent()
    async with remit.as_owner() as owner, owner.transaction():
        await owner.execute("LOCK credentials")
        for wire in await crowd(remit.agents_url, 2):
            wire.send(head("GET /crm/contacts", token=agent.token))
        await eventually(
            lambda: owner.fetchval(
                "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'credentials'::regclass"
            )
        )

        assert (await exchange(remit.agents_url, b"")).refusal == (503, "overloaded")
    assert counted("connections") == 1


async def test_an_upstream_gets_no_reserved_descriptor(agent, upstream, monkeypatch):
    monkeypatch.setattr(descriptors, "is_reserved", lambda descriptor: True)

    assert (await agent.patch("/crm/contacts/7", {})).refusal == (502, "upstream_unreachable")
    assert upstream.seen == []


async def test_crowds_past_the_descriptor_limit_keep_out_neither_an_agent_nor_the_kill_switch(
    tmp_path, database_url, upstream, crowd
):
    descriptors.raise_limit()
    async with Host.opened(tmp_path) as host:
        host.write(CRM.replace("UPSTREAM", upstream.url), database_url)
        token = await host.found()
        host.command = ("sh", "-c", 'ulimit -Sn 100 && ulimit -Hn 300 && exec "$@"', "sh", *REMIT)
        serving = await host.serve()
        agent = await serving.person(token).agent()
        worker = serving.process.events("worker_started")[0]["pid"]

        await asyncio.gather(crowd(serving.agents_url, 320), crowd(serving.admin_url, 320))

        assert (await exchange(serving.agents_url, head("GET /crm/contacts", token=agent.token))).status == 200
        assert (await exchange(serving.admin_url, head(f"DELETE /api/v1{agent.path}", token=token))).status == 200
        assert resource.prlimit(worker, resource.RLIMIT_NOFILE) == (300, 300)
        assert len(list(Path(f"/proc/{worker}/fd").iterdir())) < 200


def test_a_connection_that_is_given_up_as_it_opens_is_known_to_be_closed():
    """Or a reply would be written to a transport that uvloop has closed. Only uvloop behaves so."""

    class GivenUp(Connection):
        def connection_made(self, transport):
            super().connection_made(transport)
            self.opening.cancel()
            made.append(self)

    async def connect_once():
        with socket.create_server(("127.0.0.1", 0)) as bound, socket.create_connection(bound.getsockname()):
            async with Door(
                web.Server(pytest.fail), bound, Terms(8, Limit.CONNECTIONS, GivenUp), None
            ).opened() as door:
                while not made or made[0].opening:
                    await asyncio.sleep(0.01)
                door.close()

    made = []
    uvloop.run(connect_once())

    assert made[0].transport is None
