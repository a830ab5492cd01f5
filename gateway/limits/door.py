"""Lets connections in up to a cap, and then makes room by closing those that do nothing.

It accepts for itself because the event loop's server shows a connection only after its TLS handshake.
"""

import asyncio
import heapq
import socket
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import msgspec
from aiohttp import web

from gateway import logs
from gateway.limits.connection import Connection
from gateway.limits.shedding import Limit, shed

SWEEP_SECONDS = 1.0
HANDSHAKE_SECONDS = 10.0
MOST_BACKED_UP = 250  # each may hold a megabyte or two of a stream

_ACCEPTED_AT_ONCE = 16
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Terms:
    most: int
    limit: Limit
    connection: type[Connection] = Connection
    is_reserved: Callable[[int], bool] = lambda descriptor: False


class Door:
    def __init__(self, server: web.Server, bound: socket.socket, terms: Terms, tls: ssl.SSLContext | None) -> None:
        self._server, self._bound, self._terms, self._tls = server, bound, terms, tls
        self._loop = asyncio.get_running_loop()
        self._connections: set[Connection] = set()
        self._next_to_go: list[Connection] = []
        self._pause: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Door]:
        """The connections are swept for as long as this lasts, also after `close`."""
        self._bound.setblocking(False)
        self._listen()
        sweeping = asyncio.create_task(self._sweep())
        try:
            yield self
        finally:
            sweeping.cancel()

    def close(self) -> None:
        if self._pause:
            self._pause.cancel()
        self._loop.remove_reader(self._bound.fileno())
        self._bound.close()
        for connection in self._connections:
            if connection.opening and not connection.is_working:
                connection.opening.cancel()

    def _listen(self) -> None:
        self._loop.add_reader(self._bound.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(_ACCEPTED_AT_ONCE):
            try:
                accepted, _peer = self._bound.accept()
            except BlockingIOError, ConnectionAbortedError:
                return
            except OSError as error:
                logs.sparingly("cannot_accept", cause=error.strerror)
                self._loop.remove_reader(self._bound.fileno())
                self._pause = self._loop.call_later(_PAUSE_SECONDS, self._listen)
                return
            accepted.setblocking(False)
            is_full = len(self._connections) >= self._terms.most or self._terms.is_reserved(accepted.fileno())
            if is_full and not self._make_room():
                self._turn_away(accepted)
            else:
                self._let_in(accepted)

    def _let_in(self, accepted: socket.socket) -> None:
        connection = self._terms.connection(self._server, self._connections)
        self._connections.add(connection)

        async def open_it() -> None:
            patience = HANDSHAKE_SECONDS if self._tls else None
            try:
                await self._loop.connect_accepted_socket(
                    lambda: connection, accepted, ssl=self._tls, ssl_handshake_timeout=patience
                )
            except asyncio.CancelledError:
                if connection.transport:  # uvloop has just closed it, and tells neither it nor the protocol
                    connection.force_close()
                    self._loop.call_soon(connection.connection_lost, None)  # after a request that has just come
                raise

        def opened(opening: asyncio.Task[None]) -> None:
            connection.opening = None
            if opening.cancelled() or opening.exception():
                self._connections.discard(connection)
                # Later than the transport, if there is one: its number must not be used again while it is watched.
                self._loop.call_soon(accepted.close)

        connection.opening = self._loop.create_task(open_it())
        connection.opening.add_done_callback(opened)

    def _make_room(self) -> bool:
        for _ in range(2):
            while self._next_to_go:
                if (connection := self._next_to_go.pop()) in self._connections and not connection.is_working:
                    connection.drop("idle")
                    return True
            idle = (connection for connection in self._connections if not connection.is_working)
            self._next_to_go = heapq.nlargest(self._terms.most // 16 + 1, idle, key=_dispensability)[::-1]
        return False

    def _turn_away(self, accepted: socket.socket) -> None:
        refusal = shed(self._terms.limit, f"All of its {len(self._connections):,} connections are in use.")
        with accepted, suppress(OSError):
            if self._tls is None:
                body = msgspec.json.encode(
                    {"error": f"{refusal.reason.error}. {refusal.detail}", "reason": refusal.reason}
                )
                head = "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
                accepted.send(f"{head}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
                accepted.recv(2**16)  # closing on unread bytes sends a reset, which may overtake the answer

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self._next_to_go.clear()
            for connection in list(self._connections):
                connection.sweep()
            backed_up = [connection for connection in self._connections if connection.is_backed_up]
            for connection in _by_claim_to_stay(backed_up)[MOST_BACKED_UP:]:
                connection.drop("slow_reader")


def _by_claim_to_stay(connections: list[Connection]) -> list[Connection]:
    """Each agent's first, then each agent's second and so on, the longest stalled last. Strangers' come after all."""
    counts, places = Counter[object](), {}
    for connection in sorted(connections, key=lambda connection: connection.unread_for):
        counts[connection.agent] += 1
        places[connection] = connection.agent is None, counts[connection.agent]
    return sorted(places, key=places.__getitem__)


def _dispensability(connection: Connection) -> tuple[int, float]:
    """Strangers go first, but for those so new that they may be about to show a credential, which go last."""
    if connection.agent:
        return 1, connection.idle_for
    return 2 if connection.age > 1 else 0, -connection.number
