"""What calls may hold in a worker: places, bytes, and turns at the gate and the parser."""

import asyncio
import re
import tempfile
import threading

import pytest
from aiohttp import web

from gateway.admin import bodies
from gateway.gate import lane
from gateway.limits import descriptors, parser, shares
from gateway.limits.shares import Caps
from gateway.proxy import reading
from tests.mcp_wire.conftest import serve, stage
from tests.support.clients import eventually
from tests.support.mcp_wire import ERAS, RawClient
from tests.support.processes import until
from tests.support.wire import connect, exchange, head

__all__ = ["serve", "stage"]

OVERLOADED = (503, "overloaded")
JSON = "Content-Type: application/json"
MB = 2**20
WRITES_BLOCKED = """
    SELECT count(*) = $1 FROM pg_locks WHERE NOT granted AND locktype = 'advisory' AND mode = 'ShareLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


@pytest.fixture
async def held(upstream):
    """`await held(call)` starts a call that stays at the upstream, and `await held.release()` gives the statuses."""
    released, calls = asyncio.Event(), []

    async def respond(request):
        if request.path.endswith("held"):
            await released.wait()
        return web.json_response({})

    async def hold(call):
        before = len(upstream.seen)
        calls.append(asyncio.ensure_future(call))
        await until(lambda: calls[-1].done() or (upstream.seen[before:] and upstream.seen[-1].body is not None))

    async def release():
        released.set()
        return {reply.status for reply in await asyncio.gather(*calls)}

    upstream.respond, hold.release = respond, release
    yield hold
    await release()


async def decisions(remit):
    return (await remit.sql("SELECT count(*) FROM trail WHERE kind = 'decision'"))[0][0]


async def test_an_agent_and_an_organization_each_have_a_share_of_calls(start_remit, held, counted, monkeypatch):
    monkeypatch.setattr(descriptors, "MOST_AGENT_CONNECTIONS", 10)  # so 3 calls for an agent, 6 for an organization
    remit = await start_remit()
    first, second, third = [await remit.admin.agent() for _ in range(3)]
    outsider = await (await remit.found("other")).agent([], [])
    clients = [await RawClient.connected(first, era) for era in ERAS]
    for _ in range(3):
        await held(first.get("/crm/contacts/held"))

    shed = await first.get("/crm/contacts")
    assert (shed.refusal, shed.headers["Retry-After"]) == (OVERLOADED, "1")
    assert "3 calls of this agent" in shed.json["message"]
    for client in clients:
        told = await client.call("crm_list_contacts")
        assert (told.status, told.result["isError"], told.reason) == (200, True, "overloaded")
    for _ in range(3):
        await held(second.get("/crm/contacts/held"))
    assert "6 calls of this organization" in (await third.get("/crm/contacts")).json["message"]
    (await outsider.get("/_remit/whoami")).ok()

    assert (counted("calls"), await decisions(remit)) == (4, 6)
    assert await held.release() == {200}
    (await first.get("/crm/contacts")).ok()


async def test_a_stopped_agent_cannot_keep_its_share_with_bodies_that_never_come(remit, agent, monkeypatch):
    monkeypatch.setattr(reading, "_MANY_CALLS", 0)
    (await remit.admin.delete(agent.path)).ok()

    for line in ("PATCH /crm/contacts/7", "POST /_remit/sessions", "POST /mcp"):
        reply = await exchange(remit.agents_url, head(line, JSON, "Content-Length: 9", token=agent.token))
        assert reply.status == 401


@pytest.mark.parametrize(("limit", "size"), [("memory", MB // 2), ("disk", 2 * MB)])
async def test_bodies_are_shed_past_a_share_of_bytes(remit, agent, held, counted, monkeypatch, limit, size):
    monkeypatch.setattr(shares, limit.upper(), Caps(size * 3 // 2, size * 5 // 2, 100 * MB))
    second, third = await remit.admin.agent(), await remit.admin.agent()
    body = {"name": "x", "notes": "x" * size}

    async def in_chunks():
        yield b'{"notes": "%b"}' % (b"x" * size)

    await held(agent.patch("/crm/contacts/held", body))
    unsent = head("PATCH /crm/contacts/7", JSON, f"Content-Length: {size}", token=agent.token)
    assert "this agent" in (await exchange(remit.agents_url, unsent)).json["message"]
    chunked = await agent.patch("/crm/contacts/7", data=in_chunks(), headers={"Content-Type": "application/json"})
    assert chunked.refusal == OVERLOADED
    await held(second.patch("/crm/contacts/held", body))
    assert "this organization" in (await third.patch("/crm/contacts/7", body)).json["message"]
    (await agent.patch("/crm/contacts/7", {"name": "small"})).ok()

    assert (counted(limit), await decisions(remit)) == (3, 3)
    assert await held.release() == {200}
    (await agent.patch("/crm/contacts/7", {"notes": "x" * (2 * size - 100)})).ok()  # over the share, but alone


async def test_mcp_messages_and_replies_count(remit, agent, upstream, held, monkeypatch):
    monkeypatch.setattr(shares, "MEMORY", Caps(MB, 100 * MB, 100 * MB))
    client, respond = RawClient(agent), upstream.respond
    await held(agent.patch("/crm/contacts/held", {"notes": "x" * (MB // 2)}))

    async def at_length(request):
        return web.Response(text="x" * (MB // 4))

    assert (await client.call("crm_list_contacts", {"a": "x" * (MB // 4)})).refusal == OVERLOADED
    assert (await client.call("crm_list_contacts", {"a": [{}] * 10_000})).refusal == OVERLOADED
    upstream.respond = at_length
    read = await client.call("crm_list_contacts")
    write = await client.call("crm_update_contact", {"id": "7"})
    upstream.respond = respond

    assert (read.status, read.reason, "Nothing was sent" in read.text) == (200, "overloaded", False)
    assert write.reason == "outcome_unknown"
    assert (await remit.admin.outcome(read))["cause"] == "overloaded"


@pytest.mark.parametrize("as_events", [False, True])
async def test_an_mcp_upstreams_reply_counts(stage, monkeypatch, as_events):
    scene = await stage()
    client = await scene.client()

    async def at_length(received):
        if as_events:
            await received.log("soon")
        return {"content": [{"type": "text", "text": "x" * MB}]}

    scene.server.respond = at_length
    assert len((await client.call("files_read")).text) == MB
    monkeypatch.setattr(shares, "MEMORY", Caps(10 * MB, 10 * MB, MB))

    assert (await client.call("files_read")).reason == "overloaded"


async def test_a_full_temporary_disk_is_a_503(agent, counted, monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: open("/dev/full", "w+b", buffering=0))  # noqa: PTH123, SIM115

    assert (await agent.patch("/crm/contacts/7", {"notes": "x" * 2 * MB})).refusal == OVERLOADED
    assert counted("disk") == 1


async def test_a_body_that_there_is_no_memory_to_parse_is_a_503(agent, counted, monkeypatch):
    monkeypatch.setattr(reading, "describe", lambda *arguments: bytearray(2**60))

    assert (await agent.patch("/crm/contacts/7", {"notes": "x" * MB})).refusal == OVERLOADED
    assert counted("memory") == 1


async def test_a_body_does_not_wait_long_for_the_parser(agent, counted, monkeypatch):
    monkeypatch.setattr(parser, "WAIT_SECONDS", 0.05)
    free = threading.Event()
    parser._thread.submit(free.wait, 30)
    calls = [asyncio.ensure_future(agent.patch("/crm/contacts/7", {"notes": "x" * MB})) for _ in range(2)]
    try:
        assert (await next(asyncio.as_completed(calls))).refusal == OVERLOADED
    finally:
        free.set()

    assert sorted(reply.status for reply in await asyncio.gather(*calls)) == [200, 503]
    assert counted("parser") == 1


async def test_a_call_does_not_wait_long_for_the_gate(remit, agent, upstream, counted, monkeypatch):
    monkeypatch.setattr(lane, "QUEUED_SECONDS", 0.5)
    (await agent.get("/_remit/whoami")).ok()
    calls = []
    async with remit.as_owner() as owner, owner.transaction():
        await owner.execute("SELECT set_config('remit.organization', id::text, true) FROM organizations")
        await owner.execute("SELECT lock_organization(true)")
        for count in (1, 2):
            calls.append(asyncio.ensure_future(agent.get("/crm/contacts")))
            await eventually(lambda count=count: owner.fetchval(WRITES_BLOCKED, count))
        calls.append(asyncio.ensure_future(agent.get("/crm/contacts")))
        await asyncio.sleep(1.5)

    assert [reply.status for reply in await asyncio.gather(*calls)] == [200, 200, 503]
    assert (counted("decisions"), len(upstream.seen), await decisions(remit)) == (1, 2, 2)


async def test_strangers_large_bodies_are_shed_at_the_admin_listener_and_others_pass(remit, counted, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_HELD", MB)
    padded = {"data": b"{}" + b" " * (MB // 2)}
    async with connect(remit.admin_url) as wire:
        wire.send(head("POST /api/v1/tokens", f"Content-Length: {2 * MB}") + b" " * MB)
        await until(lambda: bodies._held[False] == MB)

        shed = await remit.admin.holding(None).post("/tokens", **padded)
        assert (shed.refusal, shed.headers["Retry-After"]) == (OVERLOADED, "1")
        assert (await remit.admin.post("/roles", **padded)).status == 422
        await remit.admin.add_person()
    await until(lambda: bodies._held[False] == 0)
    assert counted("admin_bodies") == 1


async def test_the_admin_listener_limits_size_and_nesting(remit):
    directory = (await remit.admin.present("POST", "/directory-tokens")).ok()["token"]
    deep = b'{"a":' + b"[" * 250 + b"]" * 250 + b"}"
    for line, token, refused in [
        ("POST /api/v1/roles", remit.admin.token, 422),
        ("POST /scim/v2/Groups", directory, 400),
        ("POST /scim/v2/Users", directory, 400),
        ("POST /sign-in", None, None),
    ]:
        large = await exchange(remit.admin_url, head(line, f"Content-Length: {2 * MB + 1}", token=token))
        assert (large.status, b"bytes at most" in large.body) == (413, True)
        if refused:
            nested = await exchange(remit.admin_url, head(line, f"Content-Length: {len(deep)}", token=token) + deep)
            assert (nested.status, bool(re.search(rb"recursion|100 deep", nested.body))) == (refused, True)
