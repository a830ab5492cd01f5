"""Keeps one organization's flood from slowing another's calls.

Each step of a call waits for a turn of the event loop, and a turn that forwards a whole batch is long. So while a quiet
organization shares the worker, a crowded one's calls go on one at a time. Nobody is made to idle.
"""

import asyncio
import math
import time
from uuid import UUID

CROWD = 3  # calls in one batch
LEAST_BESIDE_ANOTHER = 128  # calls that go on one at a time come back so, and must not get a commit each

TURNS_OF_A_CALL = 8  # about

_MOST_SECONDS_A_CALL = 0.001  # of the worker's own CPU time, so that a busy machine does not count against it
_PRESENT_SECONDS = 60
_CROWDED_SECONDS = 1


class Neighbours:
    def __init__(self) -> None:
        self._quiet_at: dict[UUID, float] = {}  # the longest ago first
        self._crowded_at: dict[UUID, float] = {}

    def must_make_way(self, organization: UUID, calls: int) -> bool:
        """Asked for each batch."""
        now = time.monotonic()
        self._quiet_at.pop(organization, None)
        if calls >= CROWD:
            self._crowded_at[organization] = now
            return now - next(reversed(self._quiet_at.values()), -math.inf) < _PRESENT_SECONDS
        if now - self._crowded_at.get(organization, -math.inf) > _CROWDED_SECONDS:
            self._quiet_at[organization] = now
        return False


class Way:
    """Turns given up after each of a batch's calls.

    When other work makes the turns long, they would add up to seconds, so a batch that has fallen behind gives none.
    """

    def __init__(self, turns: int) -> None:
        self._turns, self._due = turns, time.thread_time()

    async def make(self) -> None:
        self._due += _MOST_SECONDS_A_CALL
        for _ in range(self._turns):
            if time.thread_time() < self._due:
                await asyncio.sleep(0)
