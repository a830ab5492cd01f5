"""The reply to one POST: JSON if the answer is all that comes, and a stream of events if anything comes before."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from gateway.core.mcp import wire
from gateway.core.mcp.wire import Code, Envelope, Members
from gateway.limits.connection import LARGE_WRITE, write_large
from gateway.mcp.refusals import WithStatus
from gateway.mcp.visit import Visit
from gateway.proxy.whole import WholeReply

# Some clients give up on a reply that has not begun within a minute, and load balancers on a silent one.
KEEP_ALIVE_SECONDS = 15

_NO_STORE = {"Cache-Control": "no-store"}
_EVENTS = "text/event-stream"
_CACHEABLE = ("server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list")
_PRIVATE = wire.written(cacheScope="private")
_NOT_CACHED = wire.written(ttlMs=0)
_COMPLETE = wire.written(resultType="complete")
_MODERN_STATUS: dict[int | None, int] = {Code.CAPABILITY_MISSING: 400, Code.METHOD_NOT_FOUND: 404}
_MODERN_CODES: dict[int | None, int] = {
    Code.RESOURCE_MISSING: Code.INVALID_PARAMS,
    Code.URL_ELICITATION_REQUIRED: Code.INTERNAL_ERROR,
    # From an upstream these are about what the gateway sent, and a client would answer them by sending again.
    Code.HEADER_MISMATCH: Code.INTERNAL_ERROR,
    Code.VERSION_UNSUPPORTED: Code.INTERNAL_ERROR,
}

Challenge = Callable[[], str]  # the `WWW-Authenticate` of a 401


class Reply:
    def __init__(self, visit: Visit, challenge: Challenge) -> None:
        self.headers = dict(_NO_STORE)
        self.sent: web.StreamResponse | None = None  # once it has begun
        self.is_last_on_connection = False
        self._visit = visit
        self._challenge = challenge
        self._timer: asyncio.TimerHandle | None = None
        self._keeping_alive: asyncio.Task[None] | None = None
        self._writing: asyncio.Lock | None = None

    @property
    def can_stream(self) -> bool:
        accepted = self._visit.incoming.request.headers.get("Accept", "*/*")
        return _EVENTS in accepted or "*/*" in accepted

    def keep_alive(self) -> None:
        async def beat() -> None:
            with suppress(ConnectionError):
                while self.can_stream:
                    await self._write(b":\n\n")
                    await asyncio.sleep(KEEP_ALIVE_SECONDS)

        def start() -> None:
            self._keeping_alive = asyncio.create_task(beat())

        self._timer = asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, start)

    def stop_keeping_alive(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._keeping_alive:
            self._keeping_alive.cancel()

    async def send(self, message: Envelope) -> None:
        """Raises ConnectionError."""
        await self._write(b"event: message\ndata: %b\n\n" % wire.one_line(message))

    async def finish(self, answer: Envelope, *, at_once: bool = False) -> web.StreamResponse:
        """`at_once` is for a handler that will not return yet."""
        self.stop_keeping_alive()
        status = _status(answer, is_modern=self._visit.client.is_modern)
        answer = self._in_clients_terms(answer)
        with suppress(ConnectionError):
            if self.sent is not None:
                await self.send(answer)
            else:
                self.sent = _as_json(answer, status, self.headers, self._challenge)
                if not at_once:
                    return self.sent
                await self._begin(self.sent)
            await self.sent.write_eof()
        return self.sent if self.sent is not None else web.Response()

    def _in_clients_terms(self, answer: Envelope) -> Envelope:
        visit, result, error = self._visit, answer.result, answer.error
        if result is not None:
            result, error = self._result(result), None
        elif error and visit.client.is_modern and not isinstance(answer, WithStatus):
            error = error | wire.written(code=_MODERN_CODES.get(answer.error_code, answer.error_code))
        return Envelope("2.0", visit.message.id, result=result, error=error)

    def _result(self, result: Members) -> Members:
        if not self._visit.client.is_modern:
            return {key: value for key, value in result.items() if key != "resultType"}
        if self._visit.message.method in (*_CACHEABLE, wire.READ_RESOURCE):
            # Whatever the upstream said: what one agent may see is not for a shared cache, and each read is judged.
            result = result | _NOT_CACHED | _PRIVATE
        return result if "resultType" in result else result | _COMPLETE

    async def _write(self, data: bytes) -> None:
        if self.sent is None:
            self.sent = web.StreamResponse(headers=self.headers | {"Content-Type": _EVENTS, "X-Accel-Buffering": "no"})
            await self._begin(self.sent)
        self._writing = self._writing or asyncio.Lock()
        async with self._writing:
            if len(data) > LARGE_WRITE:
                await write_large(self._visit.incoming.request.writer, data)
            else:
                await self.sent.write(data)

    async def _begin(self, response: web.StreamResponse) -> None:
        if self.is_last_on_connection:
            response.force_close()
        await response.prepare(self._visit.incoming.request)


def without_a_message(answer: Envelope, challenge: Challenge) -> web.StreamResponse:
    return _as_json(Envelope("2.0", error=answer.error), _status(answer, is_modern=False), dict(_NO_STORE), challenge)


def _status(answer: Envelope, *, is_modern: bool) -> int:
    if isinstance(answer, WithStatus):
        return answer.status
    return _MODERN_STATUS.get(answer.error_code, 200) if is_modern and answer.error else 200


def _as_json(answer: Envelope, status: int, headers: dict[str, str], challenge: Challenge) -> web.StreamResponse:
    if status == 401:
        headers = headers | {"WWW-Authenticate": challenge()}
    body = wire.encode(answer)
    if answer.id is None:
        body = b'{"id":null,' + body[1:]
    return WholeReply(status, None, [*headers.items(), ("Content-Type", "application/json")], body)
