"""One conversation with an MCP upstream. Requests get ids of its own, so callers who share it cannot collide."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import count
from typing import Any

from gateway.core.mcp import client, mirrors, wire
from gateway.core.mcp.wire import Code, Envelope
from gateway.upstream.http import Broken
from gateway.upstream.mcp.transport import Pending, Request, Transport

# Takes what comes before the answer. What it returns to a request is that request's answer.
Listener = Callable[[Envelope], Awaitable[Envelope | None]]

REMIT = {"name": "remit", "version": version("remit-gateway")}

_RELAYED = (wire.PROGRESS, wire.LOG, wire.ELICIT, "notifications/elicitation/complete")
_OLDEST_VERSION = "2024-11-05"  # many stdio servers still answer with it, and nothing that is used here differs
_MOST_ERRANDS = 100
_ERRAND_SECONDS = 10


class WrongEra(Broken):
    pass


class Session:
    transport: Transport

    def __init__(self, *, is_modern: bool, is_process: bool) -> None:
        self.is_modern, self.is_process = is_modern, is_process
        self.is_lost = False
        self.variables: dict[str, str] = {}  # that its process was started with
        self.used_at = time.monotonic()
        self._ids = count(1)
        self._pending: dict[int | str | None, Pending] = {}
        self._users: set[tuple[str, str]] = set()  # only whether there are several matters
        self._errands: set[asyncio.Task[None]] = set()

    @property
    def is_idle(self) -> bool:
        return not self._pending

    async def greet(self, elicits: tuple[str, ...]) -> None:
        """Raises WrongEra, or Broken."""
        if self.is_modern:
            self.transport.version = wire.MODERN_VERSION
            answer = await self.request(Request("server/discover"))
            if wire.MODERN_VERSION not in (wire.member(answer.result, "supportedVersions", list[str]) or ()):
                raise WrongEra(f"it does not speak revision {wire.MODERN_VERSION}")
            return
        capabilities = client.capabilities(elicits)
        hello = wire.written(protocolVersion=wire.LEGACY_VERSIONS[0], capabilities=capabilities, clientInfo=REMIT)
        agreed = wire.member((await self.request(Request("initialize", hello))).result, "protocolVersion", str)
        if agreed not in (*wire.LEGACY_VERSIONS, _OLDEST_VERSION):
            raise WrongEra("it agreed on no revision of MCP that is spoken here")
        self.transport.version = agreed
        await self.transport.tell(wire.request("notifications/initialized"))
        self.transport.listen()

    async def request(
        self, request: Request, listener: Listener | None = None, is_cancelled: Callable[[], bool] = lambda: True
    ) -> Envelope:
        """The answer. Raises Broken. If this is interrupted, `is_cancelled` says whether the upstream is to stop."""
        if self.is_lost:
            raise Broken("its session has ended")
        pending = Pending(next(self._ids), request)
        self._pending[pending.id] = pending
        if request.identity and len(self._users) < 2:
            self._users.add(request.identity[0])
        try:
            if self.is_modern and not request.mirrors:
                request.mirrors = mirrors.rebuilt(request.method, None, {}, None)
            await self.transport.send(self._as_message(pending), pending)
            while (message := await pending.next()).method is not None:
                answer = await listener(message) if listener else None
                if message.id is not None:
                    await self._answer(message, answer or _not_offered())
            return message
        except asyncio.CancelledError, ConnectionError:
            # Over modern HTTP, closing the reply is what cancels.
            if is_cancelled() and request.method != "initialize" and (self.is_process or not self.is_modern):
                self._run_errand(self.transport.tell(wire.request(wire.CANCELLED, wire.written(requestId=pending.id))))
            raise
        finally:
            del self._pending[pending.id]
            self.used_at = time.monotonic()
            if pending.reading:
                pending.reading.cancel()

    def check_pulse(self) -> None:
        """After a call has timed out. A process that answers nothing at all is replaced."""

        async def check() -> None:
            try:
                await self.request(Request("server/discover" if self.is_modern else "ping"))
            except asyncio.CancelledError:
                self.lost()
                raise

        if self.is_process:
            self._run_errand(check())

    def receive(self, data: bytes, through: Pending | None) -> None:
        for message in wire.envelopes_in(data):
            if pending := self._addressee(message, through):
                pending.put(message, len(data))
            elif message.method is not None and message.id is not None:
                self._run_errand(self._answer(message, wire.result() if message.method == "ping" else _not_offered()))

    def lost(self) -> None:
        self.is_lost = True
        for pending in self._pending.values():
            pending.fail(Broken("its process ended"))

    async def close(self) -> None:
        self.lost()
        if self._errands:
            await asyncio.wait(self._errands, timeout=1)
        await self.transport.close()

    def _addressee(self, message: Envelope, through: Pending | None) -> Pending | None:
        if message.method is None:
            if message.result is None and message.error is None:
                return None
            if through:
                return through if message.id == through.id or (message.error and message.id is None) else None
            return self._pending.get(message.id)
        if message.method not in _RELAYED:
            return None
        if through:
            return through
        if message.method == wire.PROGRESS:
            return self._pending.get(wire.member(message.params, "progressToken", int))
        # Nothing says which call it is about. It goes to the newest, unless it could be another agent's.
        calls = [pending for pending in self._pending.values() if pending.request.identity]
        return calls[-1] if calls and len(self._users) == 1 else None

    def _as_message(self, pending: Pending) -> Envelope:
        request = pending.request
        meta = dict(request.meta)
        if request.wants_progress:
            meta["progressToken"] = wire.raw(pending.id)
        if self.is_modern:
            meta |= _modern_meta(request.elicits)
            if request.log_level:
                meta[wire.META_LOG_LEVEL] = wire.raw(request.log_level)
        if self.is_process and request.identity:  # it has no headers
            meta["remit/caller"] = wire.raw({name.removeprefix("remit-"): value for name, value in request.identity})
            meta |= {name: wire.raw(value) for name, value in request.tracing}
        return wire.request(request.method, request.params | ({"_meta": wire.raw(meta)} if meta else {}), pending.id)

    async def _answer(self, request: Envelope, answer: Envelope) -> None:
        await self.transport.tell(Envelope("2.0", request.id, result=answer.result, error=answer.error))

    def _run_errand(self, errand: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            with suppress(Broken, TimeoutError):
                await asyncio.wait_for(errand, _ERRAND_SECONDS)

        if len(self._errands) >= _MOST_ERRANDS:
            errand.close()
            return
        self._errands.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._errands.discard)


@cache
def _modern_meta(elicits: tuple[str, ...]) -> wire.Members:
    capabilities = client.capabilities(elicits)
    return wire.written(
        **{wire.META_VERSION: wire.MODERN_VERSION, wire.META_CLIENT: REMIT, wire.META_CAPABILITIES: capabilities}
    )


def _not_offered() -> Envelope:
    return wire.error(Code.METHOD_NOT_FOUND, "Remit does not relay this request to an agent.")
