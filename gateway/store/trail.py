"""Records of what humans did, and reading the trail. Decisions are written in `gate.py`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from gateway.core.explanation import Repeated
from gateway.core.model import DecisionRecord, Outcome, OutcomeState
from gateway.core.reasons import Verdict
from gateway.core.text import storable_tree
from gateway.store import repeats, rows, trail_search
from gateway.store.database import Connection


class Author(msgspec.Struct, frozen=True, omit_defaults=True):
    """Who did a thing: a person, an agent with its credential, or whoever runs `remit` on the host."""

    kind: str
    id: UUID | None = None
    name: str | None = None
    role: str | None = None
    permissions: list[str] | None = None
    key_prefix: str | None = None
    proof: str | None = None
    source: str | None = None
    assertion: Any = None  # a passkey's signature, with all that it takes to check it


HOST = Author("host")


@dataclass(frozen=True, slots=True)
class Event:
    id: UUID
    at: datetime
    action: str
    agent_id: UUID | None
    detail: dict[str, Any]


@dataclass(frozen=True, slots=True)
class CallOutcome:
    state: OutcomeState
    status: int | None
    seconds: float | None
    cause: str | None
    body_blake3: str | None
    is_error: bool


@dataclass(frozen=True, slots=True)
class Decision:
    id: UUID
    at: datetime
    agent_id: UUID
    agent_key: str
    tool: str | None
    resource: str
    verdict: Verdict
    reason: str
    detail: str
    checks: dict[str, str]
    human_present: bool
    approval_id: str | None
    outcome: CallOutcome | None
    repeats: Repeated | None
    # All that the decision was made from, as it was written.
    call: Any
    facts: Any


@dataclass(frozen=True, slots=True)
class DecisionFilter:
    agent_id: UUID | None = None
    delegator_id: UUID | None = None
    tool: str | None = None
    verdict: Verdict | None = None
    since: datetime | None = None
    until: datetime | None = None


async def record_event(tx: Connection, action: str, by: Author, agent_id: UUID | None, **detail: object) -> UUID:
    query = """
        INSERT INTO trail (id, at, kind, reason, agent_id, detail)
        SELECT new_id(at), at, 'event', $1, $2, $3 FROM clock_timestamp() at RETURNING id
    """
    written = msgspec.json.encode(storable_tree(msgspec.to_builtins({"by": by, **detail}, enc_hook=str)))
    created: UUID = await tx.fetchval(query, action, agent_id, written.decode())
    return created


_SELECT_EVENTS = "SELECT id, at, reason AS action, agent_id, detail FROM (SELECT * FROM trail WHERE kind = 'event') it"


async def find_event(tx: Connection, event_id: UUID) -> Event | None:
    return await rows.find(tx, _event, f"{_SELECT_EVENTS} WHERE id = $1", event_id)


async def events(tx: Connection, window: rows.Window, agent_id: UUID | None) -> rows.Page[Event]:
    return await rows.page(tx, _event, _SELECT_EVENTS, window, {"agent_id = ?": agent_id})


def _event(detail: str, **columns: Any) -> Event:
    return Event(detail=msgspec.json.decode(detail), **columns)


_COLUMNS = f"""
    it.id, at, agent_id, tool, detail, (SELECT detail FROM trail WHERE id = outcome_id(it.id)) AS outcome,
    {repeats.OF_DECISION} AS counts
"""
_SELECT_DECISIONS = f"SELECT {_COLUMNS} FROM (SELECT * FROM trail WHERE kind = 'decision') it"


async def find_decision(tx: Connection, decision_id: UUID) -> Decision | None:
    return await rows.find(tx, _decision, f"{_SELECT_DECISIONS} WHERE id = $1", decision_id)


async def decisions(tx: Connection, window: rows.Window, only: DecisionFilter) -> rows.Page[Decision]:
    agent_ids = await _agents_meant(tx, only)
    if agent_ids is None and only.tool is None:
        return await _everyones_decisions(tx, window, only)
    search = trail_search.Search(agent_ids, only.tool, only.verdict, only.since, only.until)
    ids = await trail_search.newest_ids(tx, search, window.cursor, window.limit + 1)
    shown = ids[: window.limit]
    query = f"""
        SELECT {_COLUMNS} FROM unnest($1::uuid[]) WITH ORDINALITY AS wanted (id, place)
        CROSS JOIN LATERAL (SELECT * FROM trail WHERE id = wanted.id LIMIT 1) it ORDER BY place
    """
    return rows.Page(await rows.every(tx, _decision, query, shown), shown[-1] if len(ids) > len(shown) else None)


async def _agents_meant(tx: Connection, only: DecisionFilter) -> list[UUID] | None:
    if only.delegator_id is None:
        return [only.agent_id] if only.agent_id else None
    owned = await tx.fetch("SELECT id FROM workloads WHERE delegator_id = $1", only.delegator_id)
    return [agent_id for (agent_id,) in owned if only.agent_id in (None, agent_id)]


async def _everyones_decisions(tx: Connection, window: rows.Window, only: DecisionFilter) -> rows.Page[Decision]:
    # Spelled so that the index of refusals, which are few, serves any verdict but allow.
    by_verdict = "verdict = ?" if only.verdict is Verdict.ALLOW else "verdict = ? AND verdict <> 'allow'"
    filters = {
        by_verdict: only.verdict,
        "at >= ? AND id >= first_id(?)": only.since,
        "at <= ? AND id < first_id(?::timestamptz + interval '1 ms')": only.until,
    }
    return await rows.page(tx, _decision, _SELECT_DECISIONS, window, filters)


def _decision(detail: str, outcome: str | None, counts: list[str] | None, **columns: Any) -> Decision:
    record = msgspec.json.decode(detail, type=DecisionRecord)
    as_written = msgspec.json.decode(detail, type=dict[str, msgspec.Raw])
    decision = record.decision
    ending = msgspec.json.decode(outcome, type=Outcome) if outcome else None
    return Decision(
        agent_key=record.facts.agent.key,
        resource=record.call.resource,
        verdict=decision.verdict,
        reason=decision.reason,
        detail=decision.detail,
        checks=decision.checks,
        human_present=decision.human_present,
        approval_id=decision.approval.id if decision.approval else None,
        outcome=CallOutcome(**msgspec.structs.asdict(ending)) if ending else None,
        repeats=repeats.summed(counts),
        call=as_written["call"],
        facts=as_written["facts"],
        **columns,
    )
