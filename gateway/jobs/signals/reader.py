"""Follows one organization's trail, for as long as this gateway holds the lease on its cursor.

A chunk's signals and counts are committed together with the cursor, so each call counts once whatever fails. The
windows are only in memory, and are filled again from the trail whenever they may not match the cursor.
"""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from gateway import logs
from gateway.catalogue.expectations import Expectations
from gateway.core.schedule import Schedule, parse_schedule
from gateway.core.signals import Episode
from gateway.jobs.signals.detector import LONGEST_WINDOW, Detector
from gateway.jobs.signals.episodes import LONGEST_EPISODE, Pending, merge
from gateway.store import outbox, trail_order, workloads
from gateway.store.database import Connection, Database
from gateway.store.signals import cursor, history, raised
from gateway.store.signals.cursor import Chunk, Position

LEASE = timedelta(seconds=6)
CHUNK = 4000  # records; an allowed call has two
MOST_TO_WARM_UP = 400_000  # records, so that a busy gateway's successor is not late for long

_BASELINE = timedelta(days=7)
_NOT_YET_USUAL = timedelta(hours=1)  # or a shift would be its own baseline
HISTORIES_A_STEP = 25  # other organizations wait while they are read


@dataclass(slots=True)
class _Progress:
    detector: Detector
    cursor: int  # as this gateway last saw or left it
    read: int  # behind the cursor while warming up
    settled: int
    pending: Pending = field(default_factory=Pending)
    chunk: Chunk | None = None  # read, and waiting for its agents' histories


class Reader:
    def __init__(self, database: Database, organization: UUID) -> None:
        self._database, self._organization = database, organization
        self.holder = uuid4()
        self._progress: _Progress | None = None

    async def step(self, expected: Expectations) -> bool:
        """Reads at most one chunk and a few histories. True if there is more."""
        # Put back only at the end, so that no failure leaves windows that are ahead of the cursor.
        progress, self._progress = self._progress, None
        async with self._database.transaction(self._organization) as tx:
            position, now = await cursor.claim(tx, self.holder, LEASE), await trail_order.now(tx)
            if position is None:
                return False
            if not progress or (progress.cursor, progress.detector.thresholds) != (position.seq, expected.thresholds):
                start = await _start_of_warm_up(tx, position)
                progress = _Progress(Detector(expected.thresholds), position.seq, start, position.seq)

        chunk = progress.chunk or await self._next(progress)
        progress.chunk = chunk if chunk and not await self._introduce(progress.detector, chunk) else None
        if progress.chunk:
            self._progress = progress
            return True
        if progress.read < progress.cursor:
            progress.detector.warm_up(chunk.calls if chunk else ())
            progress.read = chunk.end.seq if chunk else progress.cursor
            self._progress = progress
            return True
        if chunk:
            if not await self._observe(progress, position, chunk, expected, now):
                return False
        elif due := progress.pending.take_due(now):
            async with self._database.transaction(self._organization) as tx:
                if not await cursor.advance(tx, position, position):
                    return False
                await _raise(tx, due)
        self._progress = progress
        return bool(chunk) and progress.cursor < progress.settled

    async def _observe(
        self, progress: _Progress, start: Position, chunk: Chunk, expected: Expectations, now: datetime
    ) -> bool:
        async with self._database.transaction(self._organization) as tx:
            schedules = await _schedules(tx, chunk)
        seen = progress.detector.observe(chunk.calls, schedules, expected.schedules, progress.pending)
        progress.detector.forget_idle(chunk.end.at)
        async with self._database.transaction(self._organization) as tx:
            if not await cursor.advance(tx, start, chunk.end):
                return False
            await history.add_activity(tx, seen.calls)
            await history.note_networks(tx, seen.networks)
            await _raise(tx, progress.pending.take_due(now))
        progress.cursor = progress.read = chunk.end.seq
        return True

    async def _next(self, progress: _Progress) -> Chunk | None:
        is_warm = progress.read >= progress.cursor
        if is_warm and progress.settled <= progress.cursor:
            settled = await trail_order.settled_seq(self._database, self._organization, progress.cursor)
            progress.settled = settled or progress.cursor
        through = progress.settled if is_warm else progress.cursor
        if through <= progress.read:
            return None
        async with self._database.transaction(self._organization) as tx:
            return await cursor.read(tx, progress.read, through, CHUNK)

    async def _introduce(self, detector: Detector, chunk: Chunk) -> bool:
        """True once the detector has a history, fresh or not, of every agent in the chunk."""
        if not chunk.calls:
            return True
        agent_ids, at = {call.agent_id for call in chunk.calls}, chunk.calls[-1].at
        strangers = detector.strangers(agent_ids)
        if some := [*strangers, *detector.stale(agent_ids, at)][:HISTORIES_A_STEP]:
            until, known_by = at - _NOT_YET_USUAL, at - timedelta(seconds=detector.thresholds.baseline_history)
            async with self._database.transaction(self._organization) as tx:
                usual = await history.usual_peaks(tx, some, until - _BASELINE, until, known_by)
                networks = await history.networks_of(tx, some)
            for agent_id in some:
                detector.learn(agent_id, at, usual.get(agent_id), networks[agent_id])
        return len(strangers) <= HISTORIES_A_STEP


async def _start_of_warm_up(tx: Connection, position: Position) -> int:
    start = await trail_order.seq_before(tx, position.at - LONGEST_WINDOW)
    return position.seq if start is None else min(max(start, position.seq - MOST_TO_WARM_UP), position.seq)


async def _schedules(tx: Connection, chunk: Chunk) -> dict[UUID, Schedule]:
    schedules = {}
    for agent_id, text in (await workloads.schedules_of(tx, {call.agent_id for call in chunk.calls})).items():
        try:
            schedules[agent_id] = parse_schedule(text)
        except ValueError:  # a time zone that only a newer gateway knows must not hold up all other signals
            logs.warning("schedule_unreadable", agent_id=str(agent_id))
    return schedules


async def _raise(tx: Connection, found: list[Episode]) -> None:
    if not found:
        return
    since = min(episode.at for episode in found) - LONGEST_EPISODE
    changes = merge(found, await raised.episodes(tx, {episode.agent_id for episode in found}, since))
    await raised.add(tx, changes.new)
    await raised.extend(tx, changes.longer.values())
    await outbox.announce_signals(tx, [(episode.agent_id, episode.kind) for episode in changes.to_announce])
