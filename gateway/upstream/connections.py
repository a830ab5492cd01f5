"""Connections to one upstream. aiohttp's connector opens them; which may be used again is decided here."""

import asyncio
import time
from collections import deque
from functools import partial

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection

from gateway.limits.descriptors import unreserved_socket
from gateway.upstream.errors import Broken

_TIME_TO_CONNECT = aiohttp.ClientTimeout(sock_connect=10)


class _Handler(ResponseHandler):
    def connection_lost(self, exc: BaseException | None) -> None:
        """aiohttp would take a reset for the end of a body with no length, and wait for ever after a bad chunk."""
        if self._payload is not None and not self._payload.is_eof() and (exc or self.exception()):
            self._payload.set_exception(aiohttp.ClientPayloadError())
        super().connection_lost(exc)


def new_connector() -> aiohttp.TCPConnector:
    """Closing it closes every connection that it opened."""
    connector = aiohttp.TCPConnector(limit=0, force_close=True, socket_factory=unreserved_socket)
    handler: type[ResponseHandler] = _Handler
    connector._factory = partial(handler, loop=asyncio.get_running_loop())
    return connector


class Pool:
    """`place` is a request that is never sent, which is how a connector is told where to connect, and as whom."""

    def __init__(self, connector: aiohttp.TCPConnector, place: aiohttp.ClientRequest, idle_seconds: float) -> None:
        self._connector, self._place, self._idle_seconds = connector, place, idle_seconds
        self._idle: deque[tuple[Connection, float]] = deque()  # each with its deadline, the soonest first
        self._sweep: asyncio.TimerHandle | None = None

    def take(self) -> Connection | None:
        while self._idle:
            connection, deadline = self._idle.pop()
            if time.monotonic() < deadline and _is_clean(connection):
                return connection
            connection.close()
        return None

    async def open(self) -> Connection:
        """Raises Broken."""
        try:
            connection = await self._connector.connect(self._place, [], _TIME_TO_CONNECT)
        except (aiohttp.ClientError, OSError) as error:
            raise Broken from error
        if not _is_clean(connection):
            connection.close()
            raise Broken
        return connection

    def keep(self, connection: Connection) -> None:
        if not (self._idle_seconds and _is_clean(connection)):
            connection.close()
            return
        self._idle.append((connection, time.monotonic() + self._idle_seconds))
        if self._sweep is None:
            self._close_overdue()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def _close_overdue(self) -> None:
        while self._idle and self._idle[0][1] <= time.monotonic():
            self._idle.popleft()[0].close()
        loop = asyncio.get_running_loop()
        self._sweep = loop.call_later(self._idle_seconds / 2, self._close_overdue) if self._idle else None


def _is_clean(connection: Connection) -> bool:
    """Whatever the upstream sent unasked must not pass for the next caller's reply."""
    protocol = connection.protocol
    return protocol is not None and protocol.is_connected() and not protocol.should_close
