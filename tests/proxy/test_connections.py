"""A connection to an upstream is the right one, carries one call at a time, and never hides that it failed."""

import asyncio
import socket
import ssl
import struct
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.processes import Host
from tests.support.stack import CRM, UPSTREAM_SECRET
from tests.support.wire import CHUNKED_OK, LAST_CHUNK, OK, PATIENCE, chunk, connect, head

STRAY = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"
UNTIL_CLOSED = b"HTTP/1.1 200 OK\r\n\r\n"


@pytest.mark.parametrize(("method", "path"), [("GET", "/crm/contacts"), ("PUT", "/crm/files/a")])
async def test_what_comes_on_an_idle_connection_never_reaches_the_next_caller(before_raw, raw, method, path):
    remit, agent = before_raw

    for stray in (STRAY, STRAY[:-2], b"HTTP/1.1 100 Continue\r\n\r\n", b"not HTTP"):
        first = asyncio.ensure_future(agent.request(method, path))
        pooled = await raw.call()
        pooled.send(OK)
        await first
        pooled.send(stray)
        await remit.metrics()  # by its end, the gateway has read what was sent before it

        assert (await raw.answer(agent.request(method, path), UNTIL_CLOSED + b"own")).body == b"own", stray
        assert await pooled.rest() == b""


def reset(wire):
    wire.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wire.writer.transport.abort()


async def test_a_reply_without_a_length_is_cut_short_if_its_connection_is_reset(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /crm/contacts", token=agent.token))
        called = await raw.call()
        called.send(UNTIL_CLOSED + b"half")
        reply = await wire.reply(with_body=False)
        await wire.until(b"half\r\n")

        reset(called)

        assert (await remit.admin.outcome(reply))["state"] == "cut_short"
        assert LAST_CHUNK not in await wire.rest()


async def test_a_reply_without_a_length_is_cut_short_if_the_upload_beside_it_fails(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        framing = ("Content-Type: application/octet-stream", "Transfer-Encoding: chunked")
        wire.send(head("PUT /crm/files/a", *framing, token=agent.token) + chunk(b"some"))
        (await raw.call()).send(UNTIL_CLOSED + b"half")
        reply = await wire.reply(with_body=False)

        wire.writer.write_eof()

        assert LAST_CHUNK not in await wire.rest()
    assert (await remit.admin.outcome(reply))["state"] == "cut_short"


async def test_a_reply_whose_chunks_go_wrong_is_cut_short(before_raw, raw):
    remit, agent = before_raw
    async with connect(remit.agents_url) as wire:
        wire.send(head("GET /crm/contacts", token=agent.token))
        called = await raw.call()
        called.send(CHUNKED_OK + chunk(b"half"))
        reply = await wire.reply(with_body=False)

        called.send(b"no size\r\n")

        assert LAST_CHUNK not in await wire.rest()
    assert (await remit.admin.outcome(reply))["state"] == "cut_short"


@pytest.mark.parametrize("method", ["GET", "DELETE", "PATCH"])
async def test_a_body_that_an_upstream_leaves_unread_is_not_taken_for_a_request(start_with, method):
    paths = []

    class IgnoresBodies(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            paths.append(self.path)
            self.close_connection |= len(paths) > 1
            self.wfile.write(OK)

        do_DELETE = do_PATCH = do_GET

    with HTTPServer(("127.0.0.1", 0), IgnoresBodies) as server:
        server.timeout = PATIENCE
        remit, agent = await start_with(url=f"http://127.0.0.1:{server.server_port}")
        body = head("GET /v1/export")
        if method == "DELETE":
            await remit.admin.approve(await agent.delete("/crm/contacts/7", data=body))
        asked = agent.request(method, "/crm/contacts/7", data=body)
        reply, _ = await asyncio.gather(asked, asyncio.to_thread(server.handle_request))

    assert (reply.body, paths) == (b"ok", ["/v1/contacts/7"])


def self_signed(file, name):
    """A server's TLS context and its certificate, which is trusted only where it is listed."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, file.stem)])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(
        subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    certificate = signed.public_bytes(pem)
    file.write_bytes(
        certificate + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context, certificate


async def test_an_https_upstream_gets_a_call_only_with_a_trusted_certificate_for_its_name(
    aiohttp_raw_server, upstream, database_url, tmp_path
):
    untrusted, _ = self_signed(tmp_path / "untrusted.pem", "localhost")
    misnamed, misnamed_certificate = self_signed(tmp_path / "misnamed.pem", "other.example.com")
    genuine, genuine_certificate = self_signed(tmp_path / "genuine.pem", "localhost")
    (tmp_path / "trusted.pem").write_bytes(misnamed_certificate + genuine_certificate)
    turns, names_asked = [untrusted, misnamed, genuine], []

    def present_next(connection, name, _):
        names_asked.append(name)
        connection.context = turns[0]

    listening = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    listening.sni_callback = present_next
    address = f"localhost:{(await aiohttp_raw_server(upstream.handle, ssl=listening)).port}"

    async with Host.opened(tmp_path) as host:  # aiohttp reads the trusted certificates once, as it is imported
        host.environment["SSL_CERT_FILE"] = str(tmp_path / "trusted.pem")
        host.write(CRM.replace("UPSTREAM", f"https://{address}"), database_url)
        token = await host.found()
        agent = await (await host.serve()).person(token).agent()

        while turns[0] is not genuine:
            for reply in (await agent.get("/crm/contacts"), await agent.put("/crm/files/a", {})):
                assert (reply.refusal, upstream.seen) == ((502, "upstream_unreachable"), [])
            turns.pop(0)
        assert (await agent.get("/crm/contacts")).ok() == {"ok": True}

    [seen] = upstream.seen
    assert (seen.headers["Host"], seen.headers["Authorization"]) == (address, f"Bearer {UPSTREAM_SECRET}")
    assert names_asked == ["localhost"] * 5
