"""Clients that send too much, or send or read too slowly."""

import asyncio
import logging

import pytest
from aiohttp import web

from gateway import logs, metrics
from gateway.limits import connection, door
from tests.support.clients import eventually
from tests.support.wire import chunk, connect, exchange, head

JSON, CHUNKED = "Content-Type: application/json", "Transfer-Encoding: chunked"
FORM = "Content-Type: application/x-www-form-urlencoded"


async def drip(wire):
    while not wire.writer.is_closing():
        wire.send(b"a")
        await asyncio.sleep(0.01)


async def reply_to_a_drip(url, opening):
    async with connect(url) as wire:
        wire.send(opening)
        dripping = asyncio.create_task(drip(wire))
        try:
            return await wire.reply()
        finally:
            dripping.cancel()


async def test_a_head_past_a_limit_is_refused_by_name_on_both_listeners(remit):
    large = [f"X-{number}: {'s3cret' * 1000}" for number in range(12)]
    for url in (remit.agents_url, remit.admin_url):
        for request, limit in [
            (head("GET /", *(f"X-{number}: 1" for number in range(128))), b"128 headers"),
            (head("GET /", f"X: {'s3cret' * 1400}"), b"8,190 bytes"),
            (head(f"GET /{'s3cret' * 1400}"), b"8,190 bytes"),
            (head("GET /", *large), b"65,536 bytes in all"),
            (head("GET /", *large)[:-4], b"65,536 bytes in all"),
        ]:
            reply = await exchange(url, request)
            assert (reply.status, limit in reply.body, b"s3cret" in reply.body) == (400, True, False), limit
        assert (await exchange(url, head("GET /api/v1/me", *large[:10]))).status == 401


async def test_a_head_has_a_deadline_but_a_connection_between_requests_has_none(quick_sweeps, remit, counted):
    for url in (remit.agents_url, remit.admin_url):
        async with connect(url) as kept:
            kept.send(head("GET /api/v1/me"))
            await kept.reply()

            async with connect(url) as silent:
                assert await silent.rest() == b""
            reply = await reply_to_a_drip(url, b"GET / HTTP/1.1\r\nX: ")
            assert (reply.status, b"within 10 seconds" in reply.body) == (408, True)

            kept.send(head("GET /api/v1/me") + b"GET / HT")
            assert (await kept.reply()).status == 401
            kept.send(b"TP/1.1\r\n")
            assert (await kept.reply()).status == 408
    assert counted("slow_head") == 6


async def test_a_body_that_is_read_first_must_keep_coming(quick_sweeps, remit, agent, upstream):
    long = "Content-Length: 30000"
    reply = await reply_to_a_drip(remit.agents_url, head("PATCH /crm/contacts/7", JSON, long, token=agent.token))

    assert reply.refusal == (408, "too_slow")
    assert (await remit.admin.decision(reply))["reason"] == "too_slow"
    assert upstream.seen == []
    assert (await reply_to_a_drip(remit.admin_url, head("POST /api/v1/tokens", long))).refusal == (408, "too_slow")
    assert (await reply_to_a_drip(remit.admin_url, head("POST /sign-in", FORM, long))).status == 408


async def test_a_body_that_keeps_its_pace_may_take_long(remit, agent, monkeypatch):
    async with connect(remit.agents_url) as wire:
        wire.send(head("PATCH /crm/contacts/7", JSON, CHUNKED, "Expect: 100-continue", token=agent.token))
        await wire.until(b"100 Continue\r\n\r\n")
        swept, sweep = asyncio.Event(), connection.Connection.sweep
        monkeypatch.setattr(connection, "PACE_SECONDS", 3)
        monkeypatch.setattr(door, "SWEEP_SECONDS", 0.02)
        monkeypatch.setattr(connection.Connection, "sweep", lambda self: (sweep(self), self.agent and swept.set()))
        for _ in range(8):
            wire.send(chunk(b" " * connection.PACE_BYTES))
            swept.clear()
            await swept.wait()
        wire.send(chunk(b"{}") + chunk(b""))

        assert (await wire.reply()).status == 200


@pytest.mark.parametrize(("kind", "status"), [(JSON, 400), ("Content-Type: image/png", 424)])
async def test_a_malformed_chunk_in_mid_upload_is_answered_at_once(remit, agent, upstream, kind, status):
    async with connect(remit.agents_url) as wire:
        wire.send(head("PUT /crm/files/a", kind, CHUNKED, "Expect: 100-continue", token=agent.token))
        await wire.until(b"100 Continue\r\n\r\n")
        wire.send(b"2\r\n{}")
        await agent.get("/_remit/whoami")  # by when that much has been read
        wire.send(b"\r\nnot a size\r\n")
        reply = await wire.reply()

        assert (reply.status, await wire.rest()) == (status, b"")
    assert [seen.body for seen in upstream.seen if seen.body is not None] == []


@pytest.mark.parametrize("limit", ["connection.UNREAD_SECONDS", "door.MOST_BACKED_UP"])
async def test_a_client_that_does_not_read_is_dropped(
    quick_sweeps, remit, agent, upstream, counted, monkeypatch, limit
):
    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(2**18))

    async def outcome():
        return (await remit.admin.get("/decisions")).ok()["items"][0]["outcome"]

    upstream.respond = endless
    monkeypatch.setattr(connection, "UNREAD_SECONDS", 10**6)
    monkeypatch.setattr(f"gateway.limits.{limit}", 0)
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /crm/contacts", token=agent.token))
        await wire.reply(with_body=False)

        assert (await eventually(outcome))["state"] == "cut_short"
    assert counted("slow_reader") == 1


async def test_pipelined_requests_are_all_answered(remit):
    async with connect(remit.agents_url) as wire:
        wire.send((head("POST /crm/files", "Content-Length: 2") + b"ok") * 100)

        assert [(await wire.reply()).status for _ in range(100)] == [401] * 100


async def test_a_flood_of_strangers_is_counted_in_full_and_logged_in_part(remit, caplog, monkeypatch):
    monkeypatch.setattr(logs, "MOST_A_SECOND", 2)
    monkeypatch.setattr(logs, "_rations", {})
    caplog.set_level(logging.INFO, "remit")
    before, sent = metrics.unauthenticated._value.get(), 0

    def lines():
        return [record.fields for record in caplog.records if record.getMessage() == "refusal"]

    async def some_were_left_out():
        nonlocal sent
        sent += 1
        await remit.stranger.get("/crm/contacts")
        return "left_out" in lines()[-1]

    await eventually(some_were_left_out)

    assert sum(1 + line.get("left_out", 0) for line in lines()) == sent > len(lines())
    assert metrics.unauthenticated._value.get() - before == sent
