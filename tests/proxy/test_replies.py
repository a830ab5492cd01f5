"""A reply reaches the agent unchanged, and as it comes."""

import asyncio
import gzip

import aiohttp
import pytest

from tests.support.wire import CHUNKED_OK, LAST_CHUNK, OK, chunk, connect, exchange, head


async def test_a_compressed_reply_agrees_with_its_headers(before_raw, raw):
    _, agent = before_raw
    packed = gzip.compress(b"contact " * 1000)
    opening = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(packed)

    reply = await raw.answer(agent.get("/crm/contacts"), opening + packed)

    assert (reply.headers["Content-Encoding"], reply.body) == ("gzip", packed)


async def test_a_reply_without_a_body_leaves_the_connection_usable(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        for method, status, framing, length in [
            ("GET", 204, b"", None),
            ("GET", 304, b"Content-Length: 9\r\n", None),
            ("GET", 304, b"Transfer-Encoding: chunked\r\n", None),
            ("HEAD", 200, b"Content-Length: 9\r\n", "9"),
            ("HEAD", 200, b"Transfer-Encoding: chunked\r\n", None),
        ]:
            wire.send(head(f"{method} /crm/contacts", token=agent.token))
            answer = b"HTTP/1.1 %d X\r\nConnection: close\r\n%s\r\n" % (status, framing)
            reply = await raw.answer(wire.reply(with_body=False), answer)
            assert (reply.status, reply.headers.get("Content-Length")) == (status, length)

        wire.send(head("HEAD /nowhere", token=agent.token))
        assert (await wire.reply(with_body=False)).status == 404
        wire.send(head("GET /crm/contacts", token=agent.token))
        assert (await raw.answer(wire.reply(), OK)).body == b"ok"


async def test_a_reply_gets_no_content_type_that_the_upstream_did_not_give(before_raw, raw):
    _, agent = before_raw

    assert "Content-Type" not in (await raw.answer(agent.get("/crm/contacts"), OK)).headers


async def test_a_slow_reply_and_one_huge_line_are_passed_on_as_they_come(before_raw, raw):
    remit, agent = before_raw
    asked = asyncio.ensure_future(agent.open("GET", "/crm/contacts"))
    source = await raw.call()

    source.send(CHUNKED_OK)
    reply = await asked
    for piece in (b"\n", b"data: " + b"x" * 2**21, b"\n\n"):
        source.send(chunk(piece))
        assert await reply.content.readexactly(len(piece)) == piece
    source.send(LAST_CHUNK)

    assert await reply.read() == b""
    assert (await remit.admin.outcome(reply))["state"] == "complete"


async def test_a_reply_that_ends_with_its_connection_or_follows_an_interim_one_is_whole(before_raw, raw):
    _, agent = before_raw

    for answer in (b"HTTP/1.0 200 OK\r\n\r\nok", b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK):
        reply = await raw.answer(agent.get("/crm/contacts"), answer)
        assert (reply.status, reply.body) == (200, b"ok")


async def test_a_reply_cut_short_upstream_is_cut_short_for_the_agent_and_in_the_trail(before_raw, raw):
    remit, agent = before_raw

    for half in (CHUNKED_OK + chunk(b"half"), b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf"):
        reply = await raw.answer(agent.open("GET", "/crm/contacts"), half)
        with pytest.raises(aiohttp.ClientPayloadError):
            await reply.read()
        outcome = await remit.admin.outcome(reply)
        assert (outcome["state"], outcome["status"], outcome["cause"]) == ("cut_short", 200, "upstream_broke_off")


async def test_an_http_1_0_client_cannot_take_a_cut_reply_for_a_whole_one(before_raw, raw):
    """To it a closed connection is the end of a reply, and many load balancers are such clients."""
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /crm/contacts", token=agent.token, version="1.0"))
        source = await raw.call()
        source.send(CHUNKED_OK + chunk(b"half"))
        await wire.until(b"half")

        source.close()

        with pytest.raises(ConnectionResetError):
            await wire.exactly(1)


async def test_odd_bytes_in_a_replys_head_do_not_cost_the_agent_the_reply(before_raw, raw):
    remit, agent = before_raw
    request = head("GET /crm/contacts", token=agent.token)

    for phrase, header, shown in [
        (b"OK", b"X-Name: caf\xc3\xa9", "caf\xc3\xa9"),
        (b"Tr\xe8s bien", b"X-Name: caf\xe9", "caf\xc3\xa9"),
        (b"a\x01b", b"X-Name: a\x01\x7fb", "a  b"),
        (b"", b"X-Name: a\tb", "a\tb"),
        (b"OK", b"X-Name: " + b"x" * 20_000, "x" * 20_000),
        (b"OK", b"Location: /v1/\xff\x01", None),
        (b"OK", b"Location: //[", None),
        (b"OK", b"Link: <//\xff:x>, <", None),
        (b"OK", b"Set-Cookie: \xff=\x01; ;=", None),
    ]:
        answer = b"HTTP/1.1 302 %s\r\n%s\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok" % (phrase, header)
        reply = await raw.answer(exchange(remit.agents_url, request), answer)
        assert (reply.status, reply.body, reply.headers.get("X-Name")) == (302, b"ok", shown), header


async def test_an_answer_that_is_no_http_reply_is_a_502(before_raw, raw):
    _, agent = before_raw

    for answer in [
        b"hello\r\n\r\n",
        *(b"HTTP/1.1 200 OK\r\n%s: a\r\n\r\n" % name for name in (b"X Name", b"X-\xe9", b"X-\x01")),
        b"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n",
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
        b"HTTP/1.1 099 Low\r\nContent-Length: 0\r\n\r\n",
    ]:
        assert (await raw.answer(agent.get("/crm/contacts"), answer)).refusal == (502, "upstream_failed"), answer
