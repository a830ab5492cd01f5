"""Just enough HTTP/1.1 for the load and the upstream, which must leave the cores to the gateways.

Unlike a library's client, it never sends a request again by itself.
"""

import asyncio
from typing import NamedTuple

import msgspec

BROKEN = (OSError, asyncio.IncompleteReadError)


class Message(NamedTuple):
    head: str  # in lower case
    body: bytes

    @property
    def status(self):
        return int(self.head[9:12])

    @property
    def json(self):
        return msgspec.json.decode(self.body)

    def header(self, name):
        return self.head.partition(f"\r\n{name}: ")[2].partition("\r\n")[0] or None


async def read(reader):
    message = Message((await reader.readuntil(b"\r\n\r\n")).decode("latin-1").lower(), b"")
    if length := message.header("content-length"):
        return Message(message.head, await reader.readexactly(int(length)))
    body, is_chunked = b"", message.header("transfer-encoding")
    while is_chunked:
        is_chunked = size = int(await reader.readuntil(b"\r\n"), 16)
        body += (await reader.readexactly(size + 2))[:-2]
    return Message(message.head, body)


def request(line, token, body=None, headers=""):
    content = b"" if body is None else msgspec.json.encode(body)
    if content:
        headers += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n"
    return f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n{headers}\r\n".encode() + content


class Connection:
    """To one listener of a node, wherever that is now. It is opened when needed."""

    def __init__(self, node, listener="agents_url"):
        self.node, self._listener, self._writer = node, listener, None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    async def exchange(self, data):
        """None if the node is down or the connection broke."""
        try:
            if self._writer is None or self._writer.is_closing():
                if self.node.serving is None:
                    return None
                port = int(getattr(self.node.serving, self._listener).rpartition(":")[2])
                self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
            self._writer.write(data)
            return await read(self._reader)
        except BROKEN:
            self.close()
            return None

    def close(self):
        if self._writer:
            self._writer.close()
        self._writer = None
