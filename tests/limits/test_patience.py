"""Slow clients that do their part are not cut, and are told the truth when they are shed."""

import asyncio
import socket
import ssl

import pytest
from aiohttp import web

from gateway.gate.gate import Gate
from gateway.limits import connection, shares
from gateway.limits.shares import Caps
from gateway.limits.shedding import Limit, shed
from gateway.mcp import reply as mcp_reply
from tests.mcp_wire.conftest import serve, stage
from tests.support.certificates import issue
from tests.support.clients import eventually
from tests.support.mcp_wire import LEGACY, RawClient, encode, input_required
from tests.support.processes import until
from tests.support.stack import CRM, Stack
from tests.support.wire import Wire, connect, head

__all__ = ["serve", "stage"]

JSON = "Content-Type: application/json"
MB = 2**20


@pytest.mark.parametrize("kind", [JSON, "Content-Type: image/png"])
async def test_an_upload_may_finish_while_the_gateway_drains(remit, agent, upstream, database_url, tmp_path, kind):
    body, node = b'"%b"' % (b"x" * MB), Stack.started(tmp_path, database_url, CRM, upstream.url)
    url = (await node.__aenter__()).agents_url
    async with connect(url) as idle, connect(url) as wire:
        wire.send(
            head("PUT /crm/files/a", kind, f"Content-Length: {len(body)}", "Expect: 100-continue", token=agent.token)
        )
        await wire.until(b"100 Continue\r\n\r\n")
        draining = asyncio.create_task(node.__aexit__(None, None, None))
        try:
            await idle.rest()
            wire.send(body)

            assert (await wire.reply()).status == 200
        finally:
            await draining
    assert upstream.seen[0].body == body


async def test_a_client_that_reads_little_at_a_time_is_not_dropped(remit, agent, upstream, counted, monkeypatch):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(2**18))

    loop, sweep, stalls = asyncio.get_running_loop(), connection.Connection.sweep, []
    upstream.respond = endless
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**12)
        client.setblocking(False)
        await loop.sock_connect(client, ("127.0.0.1", remit.gateway.ports["agents"]))
        await loop.sock_sendall(client, head("GET /crm/contacts", token=agent.token))
        monkeypatch.setattr(connection.Connection, "sweep", lambda self: (sweep(self), stalls.append(self)))
        await until(lambda: any(each.unread_for for each in stalls))
        (stalled,) = {each for each in stalls if each.unread_for}

        async def is_seen_to_read():
            await loop.sock_recv(client, 2**10)
            return stalled.unread_for == 0

        await eventually(is_seen_to_read, 10)  # far too little for the kernel to ask for more


@pytest.mark.parametrize("as_events", [False, True])
async def test_a_reply_over_tls_counts_until_it_is_taken(start_remit, upstream, tmp_path, monkeypatch, as_events):
    async def at_length(request):
        await asyncio.sleep(0.05)
        return web.Response(text="x" * 15 * MB)

    issue(tmp_path, "localhost", issue(tmp_path, "ca"))
    monkeypatch.setattr(shares, "MEMORY", Caps(60 * MB, 100 * MB, 100 * MB))
    monkeypatch.setattr(mcp_reply, "KEEP_ALIVE_SECONDS", 0.01 if as_events else 60)
    remit = await start_remit("tls: {agents: {certificate: localhost.pem}}\n" + CRM)
    agent, trust = await remit.admin.agent(), ssl.create_default_context(cafile=tmp_path / "ca.crt")
    upstream.respond = at_length
    message = encode(RawClient(agent, LEGACY).message("tools/call", {"name": "crm_list_contacts"}))
    first, second = [
        Wire(*await asyncio.open_connection("localhost", remit.gateway.ports["agents"], ssl=trust)) for _ in range(2)
    ]
    call = head("POST /mcp", JSON, f"Content-Length: {len(message)}", token=agent.token) + message
    try:
        first.send(call)
        await first.until(b"xxxx")
        second.send(call)

        assert b'"overloaded"' in (await second.reply()).body[-1000:]
    finally:
        for wire in (first, second):
            wire.writer.transport.abort()


async def test_a_call_that_is_shed_in_a_later_round_is_not_said_to_be_unsent(stage, monkeypatch):
    async def asks(received):
        return input_required("state")

    async def no_room(gate, ticket):
        if ticket.call.tool:
            raise shed(Limit.DECISIONS, "It waited.")
        return await judge(gate, ticket)

    scene, judge = await stage(), Gate.judge
    scene.server.respond = asks
    client = await scene.client(LEGACY)
    async with client.calling("files_write") as stream:
        question = await stream.next()
        monkeypatch.setattr(Gate, "judge", no_room)
        await client.answer(question)
        told = (await stream.next())["result"]["content"][0]["text"]

    assert ("no room" in told, "Nothing was sent" in told, len(scene.server.calls)) == (True, False, 1)
