"""Request bodies: read first, spooled, or streamed."""

import io
import json
import random

import aiohttp
from blake3 import blake3

from gateway.proxy.uploads import MAX_IN_MEMORY
from tests.support.clients import eventually
from tests.support.wire import LAST_CHUNK, OK, chunk, connect, exchange, head

JSON = "Content-Type: application/json"
OPAQUE = "Content-Type: application/octet-stream"
CHUNKED = "Transfer-Encoding: chunked"
LARGE = random.Random(0).randbytes(3 * MAX_IN_MEMORY)


def upload(agent, *headers):
    return head("PUT /crm/files/a", *headers, token=agent.token)


async def only_outcome(remit):
    async def look():
        decisions = (await remit.admin.get("/decisions")).ok()["items"]
        return decisions and decisions[0]["outcome"]

    return await eventually(look)


async def test_json_arrives_byte_for_byte_however_it_is_framed(remit, agent, upstream):
    small = b'{ "order":9007199254740995,\n"price": 1.10 }'
    spooled = json.dumps({"text": LARGE.hex()}).encode()

    for body in (small, spooled):
        for framing, framed in ((f"Content-Length: {len(body)}", body), (CHUNKED, chunk(body) + LAST_CHUNK)):
            assert (await exchange(remit.agents_url, upload(agent, JSON, framing) + framed)).status == 200
            assert upstream.seen[-1].body == body


async def test_a_multipart_upload_keeps_its_boundary_and_its_approval_ignores_it(remit, agent, upstream):
    def form(boundary):
        body = aiohttp.MultipartWriter("form-data", boundary)
        body.append("ch_1").set_content_disposition("form-data", name="charge")
        body.append(io.BytesIO(LARGE)).set_content_disposition("form-data", name="receipt", filename="receipt.bin")
        return body

    await remit.admin.approve(await agent.post("/crm/refunds", data=form("first-try")))
    (await agent.post("/crm/refunds", data=form("second-try"))).ok()

    (seen,) = upstream.seen
    assert seen.headers["Content-Type"] == "multipart/form-data; boundary=second-try"
    assert seen.body.endswith(LARGE + b"\r\n--second-try--\r\n")


async def test_any_other_body_streams_past_max_body_and_its_hash_is_in_the_outcome(start_with, raw):
    remit, agent = await start_with("max_body: 100", url=raw.url)
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, OPAQUE, f"Content-Length: {len(LARGE)}") + LARGE[:10])
        sink = await raw.call(with_body=False)
        assert await sink.exactly(10) == LARGE[:10]
        wire.send(LARGE[10:])
        assert await sink.exactly(len(LARGE) - 10) == LARGE[10:]
        sink.send(OK)
        reply = await wire.reply()

    assert b"chunked" not in sink.head
    assert (await remit.admin.outcome(reply))["body_blake3"] == blake3(LARGE).hexdigest()


async def test_a_body_that_must_be_read_is_a_413_past_max_body(start_with, upstream):
    remit, agent = await start_with("max_body: 100")
    fits = b'"%s"' % (b"x" * 98)

    for request in (upload(agent, JSON, "Content-Length: 101"), upload(agent, JSON, CHUNKED) + chunk(fits + b" ")):
        reply = await exchange(remit.agents_url, request)
        assert reply.refusal == (413, "too_large")
        assert (await remit.admin.decision(reply))["reason"] == "too_large"
    assert upstream.seen == []
    assert (await exchange(remit.agents_url, upload(agent, JSON, "Content-Length: 100") + fits)).status == 200


async def test_leave_to_send_is_given_when_the_body_is_wanted(remit, agent, upstream):
    async with connect(remit.agents_url) as wire:
        for content_type in (JSON, OPAQUE):
            wire.send(upload(agent, content_type, "Content-Length: 2", "Expect: 100-continue"))
            assert (await wire.reply()).status == 100
            wire.send(b"{}")
            assert (await wire.reply()).status == 200
            assert (upstream.seen[-1].body, upstream.seen[-1].headers.get("Expect")) == (b"{}", None)


async def test_a_refused_caller_gets_no_leave_to_send_and_is_told_not_to_reuse_the_connection(remit, agent):
    """Its next request would be taken for the body that it never sent."""
    reader = await remit.admin.agent(writes_enabled=False)
    waiting = ("Content-Length: 99999999", "Expect: 100-continue")

    for request, status in [
        (head("PUT /crm/files/a", JSON, *waiting), 401),
        (upload(reader, OPAQUE, *waiting), 403),
        (upload(agent, JSON, *waiting), 413),
    ]:
        reply = await exchange(remit.agents_url, request)
        assert (reply.status, reply.headers.get("Connection")) == (status, "close")


async def test_a_streamed_upload_cut_short_is_not_completed_upstream(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, OPAQUE, CHUNKED) + chunk(b"half"))
        sink = await raw.call()
        await sink.until(chunk(b"half"))

    assert await sink.rest() == b""
    outcome = await only_outcome(remit)
    assert (outcome["state"], outcome["cause"], outcome["body_blake3"]) == ("unknown", "caller_hung_up", None)


async def test_a_body_cut_short_before_it_is_judged_is_denied(remit, agent, upstream):
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, JSON, "Content-Length: 9", "Expect: 100-continue"))
        await wire.reply()
        wire.send(b"{}")

    (denied,) = await eventually(lambda: remit.sql("SELECT reason FROM trail WHERE verdict IS NOT NULL"))
    assert (denied["reason"], upstream.seen) == ("malformed_request", [])


async def test_an_answer_that_comes_before_the_upload_ends_is_passed_on(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, OPAQUE, f"Content-Length: {len(LARGE)}") + b"first")
        sink = await raw.call(with_body=False)
        sink.send(b"HTTP/1.1 507 Full\r\nContent-Length: 4\r\n\r\nfull")
        reply = await wire.reply()

    assert (reply.status, reply.body) == (507, b"full")
    assert (await remit.admin.outcome(reply))["body_blake3"] is None
    assert await sink.rest() == b"first"  # closed, not pooled with half a request in it


async def test_an_upstream_may_answer_while_it_reads(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, OPAQUE, "Content-Length: 2") + b"1")
        sink = await raw.call(with_body=False)
        sink.send(OK[:-1])
        await wire.reply(with_body=False)
        wire.send(b"2")
        assert await sink.exactly(2) == b"12"
        sink.send(OK[-1:])
        assert await wire.exactly(2) == b"ok"


async def test_an_upstream_that_answers_and_hangs_up_on_a_large_upload_is_no_server_error(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(upload(agent, OPAQUE, f"Content-Length: {len(LARGE) * 4}") + LARGE * 4)
        sink = await raw.call(with_body=False)

        sink.send(b"HTTP/1.1 507 Full\r\nContent-Length: 0\r\n\r\n")
        sink.close()

        assert (await wire.reply()).status in (507, 424)  # the reset may overtake the answer
        wire.send(head("GET /_remit/whoami", token=agent.token))
        assert (await wire.reply()).status == 200
