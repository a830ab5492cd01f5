"""What a supervisor and its worker say to each other, over a pair of sockets that nobody else holds.

The supervisor sends a `Briefing`, and from then on a `Catalogue` or None. The worker answers each with None
once it has acted on it.
"""

import asyncio
import pickle
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from gateway.catalogue.model import Catalogue, Settings
from gateway.store.database import Login

CLOSED = (asyncio.IncompleteReadError, ConnectionError)
_LENGTH = struct.Struct("!Q")


@dataclass(frozen=True, slots=True)
class Briefing:
    """All that a worker needs. It never reads the file, which may have changed since it was loaded."""

    settings: Settings
    login: Login
    catalogue: Catalogue
    descriptors: dict[str, int]  # of the listening sockets that it inherits


class Channel:
    """Both methods raise one of CLOSED once the other end is gone."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def send(self, message: Briefing | Catalogue | None) -> None:
        content = pickle.dumps(message)
        if self._writer.is_closing():
            raise BrokenPipeError
        self._writer.write(_LENGTH.pack(len(content)) + content)
        await self._writer.drain()

    async def receive(self) -> Any:
        (length,) = _LENGTH.unpack(await self._reader.readexactly(_LENGTH.size))
        return pickle.loads(await self._reader.readexactly(length))  # noqa: S301


@asynccontextmanager
async def open_channel(end: socket.socket) -> AsyncIterator[Channel]:
    reader, writer = await asyncio.open_unix_connection(sock=end)
    try:
        yield Channel(reader, writer)
    finally:
        writer.transport.abort()
