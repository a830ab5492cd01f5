"""Keeps an eye on what outlasts a decision: open streams, and callers who wait for a human.

It asks the database five times a second, in one go for each organization. So no waiter holds a connection,
and there is no notification that could be missed. About a crowd it asks less often, to leave time for other calls.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID

from msgspec import Struct

from gateway import logs
from gateway.core.decide import identity
from gateway.core.model import ApprovalStatus, Call, Effect
from gateway.gate.batching import answer
from gateway.store import approvals
from gateway.store import gate as store
from gateway.store.database import Database, Unavailable
from gateway.store.gate import Caller

TICK_SECONDS = 0.2
# How long a stream may run on while the database cannot say whether its agent is still alive.
UNCONFIRMED_SECONDS = 5.0
CROWD = 100  # of one organization
# Every third tick, so that a stopped agent's streams are still cut within a second.
_CROWDED_STREAM_SECONDS = 0.5
_CROWDED_WAITER_SECONDS = 0.9

TIMED_OUT = "timed_out"
BROKE_OFF = "upstream_broke_off"
HUNG_UP = "caller_hung_up"
CANCELLED = "cancelled"


class Exchange(Struct, eq=False):
    """A call that is being forwarded."""

    caller: Caller
    call: Call
    connected: Callable[[], bool]
    patience: float
    switch: asyncio.Timeout
    confirmed_at: float
    active_at: float
    cancelled: Callable[[], bool] | None = None
    begun: bool = False
    write_sent: bool = False
    answered: bool = False
    cut_because: str | None = None
    # For the outcome.
    status: int | None = None
    body_blake3: str | None = None
    is_error: bool = False
    remark: str | None = None

    def begin(self, *, whole: bool = True) -> None:
        """The call is going out, and `whole` once nothing is left to hold back."""
        self.begun = True
        self.write_sent = whole and self.call.tool is not None and self.call.tool.effect is not Effect.READ

    def cut(self, cause: str) -> None:
        if self.cut_because is None:
            self.cut_because = cause
            self.switch.reschedule(0)


@dataclass(slots=True, eq=False)
class _Waiter:
    organization_id: UUID
    approval_id: str
    still_wanted: Callable[[], bool]
    settled: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    confirmed_at: float = field(default_factory=time.monotonic)  # as pending


def _due[Watched: (Exchange, _Waiter)](watched: list[Watched], now: float, seconds_in_a_crowd: float) -> list[Watched]:
    """All of them or none, so that an agent with many streams is read once."""
    if len(watched) < CROWD or any(now - each.confirmed_at > seconds_in_a_crowd for each in watched):
        return watched
    return []


class Watch:
    def __init__(self, database: Database) -> None:
        self.exchanges: set[Exchange] = set()
        self._database = database
        self._waiters: set[_Waiter] = set()
        self._polls: dict[UUID, asyncio.Task[None]] = {}
        self._draining = False

    async def settled(self, caller: Caller, approval_id: str, seconds: float, still_wanted: Callable[[], bool]) -> bool:
        """Waits, and says whether the approval has ceased to be pending."""
        waiter = _Waiter(caller.organization_id, approval_id, still_wanted)
        self._waiters.add(waiter)
        try:
            with suppress(TimeoutError):
                return await asyncio.wait_for(waiter.settled, seconds)
            return False
        finally:
            self._waiters.discard(waiter)

    def release_waiters(self) -> None:
        self._draining = True

    async def until_all_have_ended(self) -> None:
        """Calls that were cut off at shutdown take a few turns to record their outcomes."""
        deadline = time.monotonic() + 1
        while self.exchanges and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._tick(time.monotonic())

    def _tick(self, now: float) -> None:
        streams: defaultdict[UUID, list[Exchange]] = defaultdict(list)
        for exchange in self.exchanges:
            if now - exchange.active_at > exchange.patience:
                exchange.cut(TIMED_OUT)
            elif exchange.cancelled and exchange.cancelled():
                exchange.cut(CANCELLED)
            elif exchange.write_sent and not exchange.answered:
                # Cutting it would not undo it, and the trail would never learn what happened.
                exchange.confirmed_at = now
            elif not exchange.connected():
                exchange.cut(HUNG_UP)
            elif now - exchange.confirmed_at > UNCONFIRMED_SECONDS:
                exchange.cut("authority_unconfirmed")
            elif now - exchange.confirmed_at > TICK_SECONDS:
                streams[exchange.caller.organization_id].append(exchange)

        waiters: defaultdict[UUID, list[_Waiter]] = defaultdict(list)
        for waiter in self._waiters:
            if self._draining or not waiter.still_wanted():
                answer(waiter.settled, False)
            else:
                waiters[waiter.organization_id].append(waiter)

        for organization in (streams.keys() | waiters.keys()) - self._polls.keys():
            due_streams = _due(streams[organization], now, _CROWDED_STREAM_SECONDS)
            due_waiters = _due(waiters[organization], now, _CROWDED_WAITER_SECONDS)
            if due_streams or due_waiters:
                self._polls[organization] = asyncio.create_task(self._poll(organization, due_streams, due_waiters, now))

    async def _poll(self, organization: UUID, streams: list[Exchange], waiters: list[_Waiter], now: float) -> None:
        try:
            if streams:
                await self._cut_the_stopped(organization, streams, now)
            if waiters:
                await self._wake_the_settled(organization, waiters, now)
        except Unavailable:
            pass
        except Exception:
            logs.exception("watch_failed")
        finally:
            del self._polls[organization]

    async def _cut_the_stopped(self, organization: UUID, streams: list[Exchange], now: float) -> None:
        """In one round trip, since on a busy worker each more would delay the cut by a long turn of the loop."""
        callers = list({exchange.caller for exchange in streams})
        queries = [store.FactsQuery(caller.credential_id, caller.secret_hash) for caller in callers]
        async with self._database.connection(organization) as connection:
            readings = dict(zip(callers, await store.read(connection, organization, queries), strict=True))
        for exchange in self.exchanges.intersection(streams):
            if finding := identity(exchange.call, readings[exchange.caller].facts):
                exchange.cut(finding.reason)
            exchange.confirmed_at = now

    async def _wake_the_settled(self, organization: UUID, waiters: list[_Waiter], now: float) -> None:
        async with self._database.transaction(organization) as tx:
            statuses = await approvals.statuses(tx, {waiter.approval_id for waiter in waiters})
        for waiter in waiters:
            if statuses.get(waiter.approval_id) is not ApprovalStatus.PENDING:
                answer(waiter.settled, True)
            waiter.confirmed_at = now
