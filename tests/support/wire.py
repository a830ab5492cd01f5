"""Both ends of HTTP as bare bytes, for what a library would tidy or refuse to send."""

import asyncio
import re
import socket
from contextlib import asynccontextmanager, suppress

from multidict import CIMultiDict
from yarl import URL

from tests.support.clients import Reply, eventually

PATIENCE = 15
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
CHUNKED_OK = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def head(line, *headers, token=None, version="1.1"):
    """A request's head. Each character stands for the byte of the same number."""
    lines = [f"{line} HTTP/{version}", "Host: localhost", *([f"Authorization: Bearer {token}"] if token else [])]
    return "\r\n".join([*lines, *headers, "", ""]).encode("latin-1")


async def listening(port):
    async def look():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    await eventually(look, 60)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


class Wire:
    """One end of a connection."""

    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.send, self.close = writer.write, writer.close

    async def until(self, ending):
        return await asyncio.wait_for(self.reader.readuntil(ending), PATIENCE)

    async def exactly(self, size):
        return await asyncio.wait_for(self.reader.readexactly(size), PATIENCE)

    async def rest(self):
        """All that comes before the other end closes or resets the connection."""
        received = b""
        with suppress(ConnectionError):
            while piece := await asyncio.wait_for(self.reader.read(2**16), PATIENCE):
                received += piece
        return received

    async def reply(self, *, with_body=True):
        first, *lines = (await self.until(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        _, status, phrase = first.split(" ", 2)
        headers = CIMultiDict((name, value.strip(" ")) for name, value in (line.split(":", 1) for line in lines))
        return Reply(int(status), phrase, headers, await self._body(headers) if with_body else b"")

    async def _body(self, headers):
        if "Transfer-Encoding" not in headers:
            return await self.exactly(int(headers.get("Content-Length", 0)))
        body = b""
        while size := int(await self.until(b"\r\n"), 16):
            body += (await self.exactly(size + 2))[:-2]
        await self.exactly(2)
        return body


@asynccontextmanager
async def connect(url):
    wire = Wire(*await asyncio.open_connection(URL(url).host, URL(url).port))
    try:
        yield wire
    finally:
        wire.writer.transport.abort()


async def exchange(url, request):
    async with connect(url) as wire:
        wire.send(request)
        return await wire.reply()


class RawUpstream:
    """Reads each request's head and leaves the rest to the test: `await upstream.call()`."""

    def __init__(self):
        self.url = ""
        self.wires = []
        self._calls = asyncio.Queue()

    @classmethod
    @asynccontextmanager
    async def started(cls):
        self = cls()
        async with await asyncio.start_server(self._accept, "127.0.0.1", 0) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for wire in self.wires:
                    wire.writer.transport.abort()

    def _accept(self, reader, writer):
        self.wires.append(Wire(reader, writer))
        self._calls.put_nowait(self.wires[-1])

    async def call(self, wire=None, *, with_body=True):
        """The next new connection, or `wire`, once a request has come by it."""
        wire = wire or await asyncio.wait_for(self._calls.get(), PATIENCE)
        wire.head = await wire.until(b"\r\n\r\n")
        if with_body and (size := re.search(rb"(?i)\ncontent-length: (\d+)", wire.head)):
            await wire.exactly(int(size[1]))
        return wire

    async def answer(self, request, reply):
        """Gives the coroutine `request` these bytes for an answer, hangs up, and returns its result."""
        asked = asyncio.ensure_future(request)
        wire = await self.call()
        wire.send(reply)
        wire.close()
        return await asked
