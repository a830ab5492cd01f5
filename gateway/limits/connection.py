"""One client's connection, and the limits on how much and how slowly it sends and reads.

Time is counted in sweeps. So a request needs no timer, and a pause of the worker's own is held against nobody.
"""

import asyncio
import fcntl
import termios
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import count
from typing import Any, cast

from aiohttp import StreamReader, web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError, RawRequestMessage, StreamWriter
from aiohttp.http_exceptions import LineTooLong
from aiohttp.streams import EMPTY_PAYLOAD
from aiohttp.web_protocol import _ErrInfo

from gateway import logs, metrics
from gateway.core.reasons import Reason, Refusal

MAX_LINE = 8190
MAX_HEADERS = 128
MAX_HEAD = 2**16
HEAD_SECONDS = 10
IDLE_SECONDS = 75
PACE_SECONDS = 15
PACE_BYTES = 2**14
UNREAD_SECONDS = 60
LARGE_WRITE = 2**18

_READ_AHEAD = 2**16  # aiohttp buffers twice this of a body that is not being read
_MOST_PIPELINED = 2
_NOT_READING_AFTER = 2  # sweeps

_numbers = count()
_DROPPED = {cause: metrics.dropped.labels(cause) for cause in ("idle", "slow_head", "slow_body", "slow_reader")}


class BrokenBody(web.RequestPayloadError):
    """What reading a request's body raises once the rest of it will not be taken."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail


class _BadHead(HttpProcessingError):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(message=detail)
        self.reason = reason


class Connection(web.RequestHandler):
    def __init__(self, server: web.Server, others: set[Connection]) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]  # it would hold queries
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            max_line_size=MAX_LINE,
            max_field_size=MAX_LINE,
            max_headers=MAX_HEADERS,
            read_bufsize=_READ_AHEAD,
        )
        self._max_msg_queue_size, self._msg_queue_resume_size = _MOST_PIPELINED, _MOST_PIPELINED // 2
        self.agent: object = None  # stands for the agent whose call it last carried; None is a stranger
        self.opening: asyncio.Task[None] | None = None
        self.number = next(_numbers)
        self.age = self.idle_for = self.unread_for = 0
        self._others = others
        self._wire: asyncio.Transport | None = None  # aiohttp forgets its own while that is still closing
        self._body: StreamReader = EMPTY_PAYLOAD  # the newest request's
        self._paced: StreamReader | None = None
        self._pipelines = self._is_draining = False
        self._with_kernel = b""
        self._head_size = self._head_for = self._paced_for = self._paced_size = self._unsent = self._requests_seen = 0

    @property
    def is_working(self) -> bool:
        """Whether closing it would end a call. A stranger whom the gateway is waiting for has none."""
        if self.agent:
            return self._request_in_progress or bool(self._messages or self._unsent)
        if self._paused or self._pipelines:
            return False
        return (self._request_in_progress or bool(self._messages)) and self._body.is_eof()

    @property
    def is_backed_up(self) -> bool:
        """Whether it keeps buffers full that no share counts: of a reply, or of a stranger's further requests."""
        return self.unread_for >= _NOT_READING_AFTER or (self._pipelines and not self.agent and bool(self._messages))

    def keep_pace(self, body: StreamReader) -> None:
        """From now on this body must keep coming, or reading it raises BrokenBody."""
        self._paced, self._paced_for, self._paced_size = body, 0, body.total_bytes

    def drop(self, cause: str) -> None:
        _DROPPED[cause].inc()
        self._others.discard(self)
        if self._wire:
            self._wire.abort()
        elif self.opening:
            self.opening.cancel()

    def sweep(self) -> None:
        """Once a second."""
        self.age += 1
        is_idle = self._request_count == self._requests_seen and not self._request_in_progress
        self.idle_for, self._requests_seen = self.idle_for + 1 if is_idle else 0, self._request_count
        if self._wire is None or self.opening:
            return
        if is_idle and (self._head_size or not self._request_count):
            self._sweep_head()
        if self._paced is not None:
            self._sweep_body(self._paced)
        unsent = self._wire.get_write_buffer_size()
        is_stuck = (unsent or self._paused) and unsent >= self._unsent and not self._kernel_has_sent(self._wire)
        self.unread_for, self._unsent = self.unread_for + 1 if is_stuck else 0, unsent
        if self.unread_for > UNREAD_SECONDS:
            self.drop("slow_reader")

    def refusal(self, refusal: Refusal) -> web.StreamResponse:
        return web.Response(status=refusal.reason.status, text=f"{refusal.detail}\n")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._wire = cast(asyncio.Transport, transport)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._others.discard(self)
        self._stop_skipping()
        super().connection_lost(exc)

    def close(self) -> None:
        self._stop_skipping()
        self._is_draining |= not self._close
        super().close()

    async def shutdown(self, timeout: float | None = None) -> None:
        """aiohttp's own gives a call that does not end all of `timeout` twice."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await super().shutdown(None)
        if self._task_handler:
            self._task_handler.cancel()
        self.force_close()

    def resume_writing(self) -> None:
        self.unread_for = 0
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        before, body = self._request_count, self._body
        body_size = None if body.is_eof() else body.total_bytes
        if self._is_draining and body_size is not None and self.transport:
            self._receive_though_closing(data)
        else:
            web.RequestHandler.data_received(self, data)
        if self._request_count != before:
            if len(self._messages) > 1 and not self._pipelines and self._request_handler:
                self._pipelines, self._request_handler = True, partial(self._after_others, self._request_handler)
            message, self._body = self._messages[-1]
            if type(message) is _ErrInfo:
                self._close = True  # nothing after it can be read
                self._break(body, Reason.MALFORMED_REQUEST, "The body's chunks are malformed.")
            elif self._head_size + len(data) > MAX_HEAD:
                self._refuse_large_heads(self._request_count - before)
            self._head_size = self._head_for = 0
        elif body_size is not None and (body.is_eof() or body.total_bytes != body_size):
            self._head_size = 0
        elif not self._close:
            self._head_size += len(data)  # or a trailer's
            if self._head_size > MAX_HEAD:
                self._refuse(_head_too_large())

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status != HTTPStatus.BAD_REQUEST:
            return super().handle_error(request, status, exc, message)
        refusal = _in_own_words(exc)
        logs.sparingly("refusal", reason=refusal.reason, source=request.remote)
        response = self.refusal(refusal)
        response.force_close()
        return response

    def log_exception(self, *args: Any, **kw: Any) -> None:
        """aiohttp meets a broken body again when it tries to skip the rest."""
        if not isinstance(kw.get("exc_info"), BrokenBody):
            super().log_exception(*args, **kw)

    def _receive_though_closing(self, data: bytes) -> None:
        """aiohttp throws away whatever comes during a drain, even the body of a call that it is waiting for."""
        closing, self._close, self._force_close = (self._close, self._force_close), False, False
        try:
            super().data_received(data)
        finally:
            self._close, self._force_close = closing

    async def _after_others(
        self, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], request: web.BaseRequest
    ) -> web.StreamResponse:
        """Handlers start eagerly, so thousands of pipelined refusals would otherwise run with no pause between."""
        await asyncio.sleep(0)
        self.agent = None
        return await handle(request)

    def _kernel_has_sent(self, wire: asyncio.Transport) -> bool:
        """It asks for more only when megabytes have gone, which a slow reader may take minutes over."""
        before = self._with_kernel
        with suppress(OSError, ValueError, AttributeError):  # not every system tells, nor a socket that is closing
            self._with_kernel = fcntl.ioctl(wire.get_extra_info("socket").fileno(), termios.TIOCOUTQ, bytes(4))
        return self._with_kernel != before

    def _sweep_head(self) -> None:
        self._head_for += 1
        if self._head_for <= HEAD_SECONDS or self._close:
            return
        if not self._head_size:
            self.drop("slow_head")
            return
        _DROPPED["slow_head"].inc()
        self._refuse(_BadHead(Reason.TOO_SLOW, f"A request's head must arrive within {HEAD_SECONDS} seconds."))

    def _sweep_body(self, body: StreamReader) -> None:
        self._paced_for += 1
        if body.is_eof() or body.exception():
            self._paced = None
        elif body.total_bytes - self._paced_size >= PACE_BYTES:
            self.keep_pace(body)
        elif self._paced_for > PACE_SECONDS:
            _DROPPED["slow_body"].inc()
            self._break(body, Reason.TOO_SLOW, f"A body must bring {PACE_BYTES:,} bytes every {PACE_SECONDS} seconds.")

    def _refuse_large_heads(self, newest: int) -> None:
        for place in range(-newest, 0):
            message = self._messages[place][0]
            if isinstance(message, RawRequestMessage) and _size(message) > MAX_HEAD:
                self._messages[place] = (_ErrInfo(400, _head_too_large(), ""), self._messages[place][1])

    def _refuse(self, why: _BadHead) -> None:
        """As if aiohttp's parser had."""
        self._close = True
        self._break(self._body, why.reason, why.message)
        self._messages.append((_ErrInfo(400, why, ""), EMPTY_PAYLOAD))
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _stop_skipping(self) -> None:
        """aiohttp would wait ten seconds for the rest of a body that it has answered, though none can come."""
        if not (self._request_in_progress or self._messages):
            self._break(self._body, Reason.MALFORMED_REQUEST, "The body did not arrive whole.")

    def _break(self, body: StreamReader, reason: Reason, detail: str) -> None:
        if not body.is_eof():
            # Not at once: a reader that has just been woken would miss it, and go back to waiting.
            self._loop.call_soon(body.set_exception, BrokenBody(reason, detail))


def of(request: web.BaseRequest) -> Connection:
    return cast(Connection, request.protocol)


async def write_large(writer: AbstractStreamWriter, data: bytes) -> None:
    """Returns when the client has taken all but its end, so that a claim on it lasts as long as it is kept.

    TLS would take a single write of any size at once, report an empty buffer, and keep the room for good.
    """
    rest, stream = memoryview(data), cast(StreamWriter, writer)
    try:
        while rest:
            piece, rest = rest[:LARGE_WRITE], rest[LARGE_WRITE:]
            await stream.write(piece)
    except asyncio.CancelledError:
        with suppress(ConnectionError):
            await stream.write(rest, drain=False)  # or what is written next would land in its midst
        raise


def _size(head: RawRequestMessage) -> int:
    return len(head.path) + sum(len(name) + len(value) + len(": \r\n") for name, value in head.raw_headers)


def _head_too_large() -> _BadHead:
    return _BadHead(Reason.MALFORMED_REQUEST, f"A request's headers may be {MAX_HEAD:,} bytes in all.")


def _in_own_words(error: BaseException | None) -> Refusal:
    """aiohttp's quote the line that it choked on, which may hold a credential."""
    if isinstance(error, _BadHead):
        return Refusal(error.reason, error.message)
    if isinstance(error, LineTooLong):
        return Refusal(Reason.MALFORMED_REQUEST, f"A request's URL, and each header, may be {MAX_LINE:,} bytes long.")
    if isinstance(error, HttpProcessingError) and error.message.startswith("Too many headers"):
        return Refusal(Reason.MALFORMED_REQUEST, f"A request may have {MAX_HEADERS} headers.")
    return Refusal(Reason.MALFORMED_REQUEST, "It is not valid HTTP.")
