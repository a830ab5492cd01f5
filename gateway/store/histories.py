"""All that the trail holds about a decision. No other table is read, so no later change can alter it."""

from uuid import UUID

import msgspec

from gateway.core.explanation import ApprovalEvent, Decided, History
from gateway.core.model import DecisionRecord, Outcome
from gateway.store import repeats, rows
from gateway.store.database import Connection

_MOST_ROUNDS = 100


async def find(tx: Connection, decision_id: UUID) -> History | None:
    if (decided := await _find_decided(tx, str(decision_id))) is None:
        return None
    rounds = [decided]
    while (before := rounds[0].record.call.continues) and len(rounds) <= _MOST_ROUNDS:
        if (earlier := await _find_decided(tx, before)) is None:  # its month was archived
            break
        rounds.insert(0, earlier)
    first = rounds[0].record
    approval = first.decision.approval
    events = await _approval_events(tx, approval.id, first) if approval else []
    counts = await tx.fetchval(f"SELECT {repeats.OF_DECISION} FROM trail it WHERE id = $1", decision_id)
    return History(decided, rounds[:-1], approval, events, repeats.summed(counts))


async def records(tx: Connection, decision_ids: list[str]) -> list[DecisionRecord]:
    found = await tx.fetch("SELECT detail FROM trail WHERE id = ANY ($1) AND kind = 'decision'", decision_ids)
    return [msgspec.json.decode(row["detail"], type=DecisionRecord) for row in found]


async def _find_decided(tx: Connection, decision_id: str) -> Decided | None:
    query = """
        SELECT id::text, detail, (SELECT detail FROM trail WHERE id = outcome_id($1)) AS outcome
        FROM trail WHERE id = $1 AND kind = 'decision'
    """
    return await rows.find(tx, _decided, query, decision_id)


def _decided(id: str, detail: str, outcome: str | None) -> Decided:
    ending = msgspec.json.decode(outcome, type=Outcome) if outcome else None
    return Decided(id, msgspec.json.decode(detail, type=DecisionRecord), ending)


async def _approval_events(tx: Connection, approval_id: str, record: DecisionRecord) -> list[ApprovalEvent]:
    # A request waits a day at most, so every answer lies within two days of any decision that met it.
    query = """
        SELECT id::text, at, reason = 'approval_granted' AS granted,
               detail #>> '{by,name}' AS email, detail #>> '{by,role}' AS role, detail #>> '{by,proof}' AS proof,
               coalesce(detail ->> 'note', detail #>> '{approval,note}') AS note
        FROM trail
        WHERE kind = 'event' AND agent_id = $1 AND reason IN ('approval_granted', 'approval_denied')
          AND id > first_id($3::timestamptz - interval '2 days') AND id < first_id($3::timestamptz + interval '2 days')
          AND detail #>> '{approval,id}' = $2
        ORDER BY seq
    """
    return await rows.every(tx, ApprovalEvent, query, record.facts.agent.id, approval_id, record.facts.now)
