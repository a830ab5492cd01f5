"""Work that arrives together is done together. A lone item does not wait for company."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from gateway.core.reasons import Reason, Refusal
from gateway.limits.shedding import Limit, shed

MAX_BATCH = 256
MAX_QUEUED = 10_000


class Batcher[T]:
    """Runs `work`, which must not raise, on up to `width` batches at a time."""

    def __init__(self, work: Callable[[list[T]], Awaitable[None]], width: int) -> None:
        self._work = work
        self._width = width
        self.least_beside_another = 1  # items for a batch that would run while another does
        self._queue: deque[T] = deque()
        self._runners: set[asyncio.Task[None]] = set()

    def add(self, item: T) -> None:
        if len(self._queue) >= MAX_QUEUED:
            raise shed(Limit.DECISIONS, f"{MAX_QUEUED:,} calls are waiting for a decision.")
        self._queue.append(item)
        # If more are queued, a runner is about to take them or all of them are busy.
        if len(self._runners) < self._width and (not self._runners or len(self._queue) == self.least_beside_another):
            self._runners.add(asyncio.create_task(self._run()))

    def take_queued(self) -> list[T]:
        queued = list(self._queue)
        self._queue.clear()
        return queued

    async def idle(self) -> None:
        while self._runners:
            await asyncio.wait(self._runners)

    async def _run(self) -> None:
        try:
            while len(self._queue) >= (self.least_beside_another if len(self._runners) > 1 else 1):
                await self._work([self._queue.popleft() for _ in range(min(len(self._queue), MAX_BATCH))])
        finally:
            self._runners.discard(asyncio.current_task())


def answer[T](future: asyncio.Future[T], result: T) -> None:
    if not future.done():
        future.set_result(result)


def cannot_decide[T](future: asyncio.Future[T]) -> None:
    if not future.done():
        future.set_exception(Refusal(Reason.CANNOT_DECIDE))
