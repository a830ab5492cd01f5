"""One organization's queue. Calls that arrive together share one read of facts and one durable write."""

import asyncio
import time

from msgspec import Struct, field

from gateway import logs, metrics
from gateway.catalogue.model import LiveCatalogue
from gateway.core.model import Decision, DecisionRecord, Outcome, OutcomeState
from gateway.core.reasons import Reason, Verdict
from gateway.gate.batch import Batch
from gateway.gate.batching import Batcher, answer, cannot_decide
from gateway.gate.late import LateEntries
from gateway.gate.memory import Memory, is_plain
from gateway.gate.neighbours import LEAST_BESIDE_ANOTHER, TURNS_OF_A_CALL, Neighbours, Way
from gateway.gate.repeats import RepeatCounter, may_be_counted
from gateway.gate.tally import count_decisions
from gateway.gate.ticket import Ruling, Ticket
from gateway.limits.shedding import Limit, shed
from gateway.store import gate as store
from gateway.store.database import Connection, Database, Unavailable
from gateway.store.gate import Caller, Reading

MAX_TRIES = 8
QUEUED_SECONDS = 5
_BATCHES_AT_ONCE = 2  # one is decided while the other waits for the disk
_LATE_FOR_EACH = 4  # entries that ride along for each call but the first: a lone call does not wait for them


class _Waiting(Struct):
    ticket: Ticket
    result: asyncio.Future[Ruling | None]
    ruling: Ruling | None = None
    since: float = field(default_factory=time.monotonic)


def _shed_overdue(calls: list[_Waiting]) -> list[_Waiting]:
    """Returns the others."""
    due = time.monotonic() - QUEUED_SECONDS
    for waiting in calls:
        if waiting.since < due and not waiting.result.done():
            waiting.result.set_exception(shed(Limit.DECISIONS, f"It waited {QUEUED_SECONDS} seconds for its turn."))
    return [waiting for waiting in calls if waiting.since >= due]


class Lane:
    def __init__(self, database: Database, catalogue: LiveCatalogue, first: Caller, neighbours: Neighbours) -> None:
        self._database = database
        self._catalogue = catalogue
        self._organization_id, self._organization = first.organization_id, first.organization
        self._neighbours = neighbours
        self._batcher = Batcher(self._run, _BATCHES_AT_ONCE)
        self._memory = Memory()
        self._late = LateEntries(database, self._organization_id, self._organization)
        self._repeats = RepeatCounter(self._organization, self._late.add)

    def submit(self, ticket: Ticket) -> asyncio.Future[Ruling | None]:
        """Gives None if the ticket's request must be stored first. Raises Refusal if nothing can be committed."""
        waiting = _Waiting(ticket, asyncio.get_running_loop().create_future())
        self._batcher.add(waiting)
        return waiting.result

    def record_outcome(self, ruling: Ruling, outcome: Outcome) -> None:
        self._late.add(store.outcome_entry(ruling.id, ruling.caller.agent_id, ruling.facts.now, outcome))

    async def close(self) -> None:
        await self._batcher.idle()
        self._repeats.flush()
        await self._late.close()

    async def _run(self, calls: list[_Waiting]) -> None:
        if time.monotonic() - calls[0].since > QUEUED_SECONDS and not (calls := _shed_overdue(calls)):
            return
        metrics.batch_size.observe(len(calls))
        try:
            for attempt in range(MAX_TRIES):
                if not (calls := await self._attempt(calls, may_recall=attempt == 0)):
                    return
            logs.warning("facts_kept_changing", organization=self._organization, calls=len(calls))
            self._settle(calls)
        except Unavailable as outage:
            # Those behind would only wait out the same time limit.
            calls += self._batcher.take_queued()
            logs.warning("database_unavailable", cause=str(outage), calls=len(calls))
        except Exception:
            logs.exception("batch_failed", organization=self._organization, calls=len(calls))
        for waiting in calls:
            cannot_decide(waiting.result)

    async def _attempt(self, calls: list[_Waiting], *, may_recall: bool) -> list[_Waiting]:
        """Reads, decides and commits. Returns the calls that need a fresh read."""
        stale: set[str] = set()
        makes_way = self._neighbours.must_make_way(self._organization_id, len(calls))
        self._batcher.least_beside_another = LEAST_BESIDE_ANOTHER if makes_way else 1
        async with self._database.connection(self._organization_id) as connection:
            readings = await self._read(connection, [waiting.ticket for waiting in calls], may_recall)
            batch = Batch(self._catalogue.current.tools(self._organization), self._repeats.draft())
            way = Way(turns=1) if makes_way else None
            for waiting, reading in zip(calls, readings, strict=True):
                waiting.ruling = batch.rule(waiting.ticket, reading)
                if way:
                    await way.make()
            if batch.entries:
                try:
                    with self._late.taken(_LATE_FOR_EACH * (len(calls) - 1)) as late:
                        stale = await store.write(
                            connection,
                            self._organization_id,
                            batch.premises,
                            batch.entries,
                            batch.consequences,
                            late,
                            batch.uses,
                        )
                except Exception:
                    self._settle(calls)
                    raise

        again, recorded = [], []
        way = Way(TURNS_OF_A_CALL) if makes_way else None
        for waiting, reading in zip(calls, readings, strict=True):
            ruling, agent_id = waiting.ruling, reading.facts.agent.id
            if agent_id in stale or (ruling is None and agent_id in batch.put_off):
                self._memory.forget(waiting.ticket)
                again.append(waiting)
                continue
            if ruling and not reading.is_remembered and is_plain(waiting.ticket, ruling.decision):
                self._memory.keep(waiting.ticket, reading)
            if ruling and may_be_counted(ruling.decision):
                self._repeats.note(ruling)
            if ruling and ruling.is_recorded:
                recorded.append(ruling)
            answer(waiting.result, ruling)
            if way:
                await way.make()
        # Here and not by the callers, who may have stopped waiting; but they go first.
        asyncio.get_running_loop().call_soon(count_decisions, self._organization, recorded)
        return again

    async def _read(self, connection: Connection, tickets: list[Ticket], may_recall: bool) -> list[Reading]:
        recalled = self._memory.recall(tickets) if may_recall else [None] * len(tickets)
        queries = [ticket.facts_query() for ticket, known in zip(tickets, recalled, strict=True) if known is None]
        fresh = await store.read(connection, self._organization_id, queries) if queries else []
        if fresh:
            self._memory.set_clock(fresh[0].facts.now)
        unread = iter(fresh)
        return [known or next(unread) for known in recalled]

    def _settle(self, calls: list[_Waiting]) -> None:
        """For decisions that are not known to be committed. Either way, nothing was forwarded.

        A refusal goes in under each decision's own id. If the decision is there after all, it stays.
        """
        for ruling in (waiting.ruling for waiting in calls if waiting.ruling and waiting.ruling.is_recorded):
            refusal = Decision(Verdict.DENY, Reason.CANNOT_DECIDE, ruling.decision.checks)
            record = DecisionRecord(ruling.call, ruling.facts, refusal)
            self._late.add(store.decision_entry(ruling.id, ruling.caller.agent_id, record))
            if ruling.decision.verdict is Verdict.ALLOW:
                self.record_outcome(ruling, Outcome(OutcomeState.NOT_FORWARDED, cause=Reason.CANNOT_DECIDE))
