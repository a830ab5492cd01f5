"""What a session asks of the wire beneath it."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from msgspec import Struct

from gateway.core.http.headers import Headers
from gateway.core.mcp.wire import Envelope, Members
from gateway.core.model import Effect
from gateway.limits.shedding import Overloaded
from gateway.upstream.http import Broken

# While a caller reads slowly, notifications past this many bytes are dropped: others may share the wire.
_MOST_UNREAD = 16 * 2**20


class Forgotten(Broken):
    """The upstream no longer knows the session, and so has not taken the request."""


class Request(Struct):
    method: str
    params: Members = {}
    meta: Members = {}
    effect: Effect = Effect.READ
    identity: Headers = []
    mirrors: Headers = []  # for a modern upstream over HTTP
    tracing: Headers = []
    elicits: tuple[str, ...] = ()
    wants_progress: bool = False
    log_level: str | None = None
    on_sent: Callable[[], None] = lambda: None
    hold_reply: Callable[[int], None] = lambda size: None  # told what is kept for it so far; may raise Overloaded


class Pending:
    """A request that waits for its answer, and what has come for it so far."""

    __slots__ = ("_arrived", "_unread", "_waiter", "id", "is_answered", "reading", "request")

    def __init__(self, request_id: int, request: Request) -> None:
        self.id, self.request = request_id, request
        self.is_answered = False
        self.reading: asyncio.Task[None] | None = None
        self._arrived: deque[tuple[Envelope | BaseException, int]] = deque()
        self._waiter: asyncio.Future[None] | None = None  # most answers are here before anyone waits
        self._unread = 0

    def put(self, message: Envelope, size: int) -> None:
        if message.method is None:
            self.is_answered = True
        elif self._unread > _MOST_UNREAD:
            return
        try:
            self.request.hold_reply(self._unread + size)
        except Overloaded as overload:
            if message.id is not None or message.method is None:  # a notification can be spared
                self.fail(overload)
            return
        self._unread += size
        self._arrive(message, size)

    def read_by(self, reading: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """In a task that ends with the request."""

        def pass_failure_on(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (failure := task.exception()):
                self.fail(failure)

        self.reading = asyncio.create_task(reading)
        self.reading.add_done_callback(pass_failure_on)
        return self.reading

    def fail(self, failure: BaseException) -> None:
        self._arrive(failure, 0)

    async def next(self) -> Envelope:
        """Raises Broken."""
        if not self._arrived:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        message, size = self._arrived.popleft()
        if isinstance(message, BaseException):
            raise message
        self._unread -= size
        return message

    def _arrive(self, message: Envelope | BaseException, size: int) -> None:
        self._arrived.append((message, size))
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)


class Receiver(Protocol):
    is_lost: bool  # it takes no further request

    def receive(self, data: bytes, through: Pending | None) -> None:
        """`through` is the request in whose reply it came, where the wire says so."""

    def lost(self) -> None: ...


class Transport(Protocol):
    version: str | None

    async def send(self, message: Envelope, pending: Pending) -> None:
        """What comes of it goes to the receiver. Raises Broken, or tells `pending` later."""

    async def tell(self, message: Envelope) -> None:
        """A notification or an answer. Raises Broken."""

    def listen(self) -> None:
        """From now on, for what a legacy upstream says outside any reply."""

    async def close(self) -> None: ...
