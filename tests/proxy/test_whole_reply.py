"""A reply that is written in one go is framed as each kind of client expects."""

import asyncio
from contextlib import closing

from aiohttp import web

# The request's version and Connection header, the reply's Connection header, and whether the connection stays open.
CLIENTS = [
    ("1.1", None, None, True),
    ("1.1", "close", "close", False),
    ("1.0", None, None, False),
    ("1.0", "keep-alive", "keep-alive", True),
]
REQUESTS = [("GET", "/crm/contacts/7", "299"), ("GET", "/nowhere", "404"), ("HEAD", "/nowhere", "404")]


async def test_length_status_and_connection_are_right_for_every_client(remit, agent, upstream):
    async def respond(request):
        return web.Response(status=299, body=b"hello")

    upstream.respond = respond
    for version, asked, answered, stays_open in CLIENTS:
        for method, path, status in REQUESTS:
            lines = [f"{method} {path} HTTP/{version}", "Host: gateway", f"Authorization: Bearer {agent.token}"]
            lines += [f"Connection: {asked}"] if asked else []
            reader, writer = await asyncio.open_connection("127.0.0.1", remit.gateway.ports["agents"])
            async with asyncio.timeout(15):
                with closing(writer):
                    for _ in range(2 if stays_open else 1):
                        writer.write("\r\n".join([*lines, "", ""]).encode())
                        first, *rest = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                        headers = [line.lower().split(": ", 1) for line in rest]
                        (length,) = [int(value) for name, value in headers if name == "content-length"]
                        body = await reader.readexactly(0 if method == "HEAD" else length)

                        assert first.split()[:2] == [f"HTTP/{version}", status]
                        assert dict(headers).get("connection") == answered
                        assert status != "299" or body == b"hello"
                    assert stays_open or await reader.read() == b""
