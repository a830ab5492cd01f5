"""Adds a credential for the conformance suite, which has no option for one."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

from yarl import URL


@asynccontextmanager
async def with_bearer(url, token):
    """A URL that stands for `url`. It works on bytes, so odd spacing and case in headers arrive as they were sent."""
    target, connections = URL(url), set()

    async def add_credential(source, sink):
        while True:
            head = await source.readuntil(b"\r\n\r\n")
            sink.write(head[:-2] + f"Authorization: Bearer {token}\r\n\r\n".encode())
            if length := re.search(rb"(?im)^content-length: *(\d+)", head):
                sink.write(await source.readexactly(int(length[1])))
            elif re.search(rb"(?im)^transfer-encoding: *chunked", head):
                await _copy_chunks(source, sink)

    async def serve(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(target.host, target.port)
        connections.add(to_client)
        await asyncio.gather(_relay(add_credential, from_client, to_server), _relay(_copy, from_server, to_client))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as shim:
        try:
            yield str(target.with_host("127.0.0.1").with_port(shim.sockets[0].getsockname()[1]))
        finally:
            for connection in connections:
                connection.close()


async def _relay(copy, source, sink):
    """A hang-up is passed on too: in the modern era it cancels the call."""
    try:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await copy(source, sink)
    finally:
        sink.close()


async def _copy(source, sink):
    while data := await source.read(65536):
        sink.write(data)
        await sink.drain()


async def _copy_chunks(source, sink):
    size = None
    while size != 0:
        line = await source.readuntil(b"\r\n")
        size = int(line, 16)
        sink.write(line + await source.readexactly(size + 2))
