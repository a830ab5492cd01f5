"""Approvals as humans see and answer them. Asking and spending are part of the gate's write."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from gateway import metrics
from gateway.core.model import APPROVAL_LIFE, DENIAL_LIFE, ApprovalStatus, OutcomeState, Tool
from gateway.core.permissions import DECIDE_APPROVALS, EVERYTHING, holds
from gateway.core.reasons import Verdict
from gateway.store import rows
from gateway.store.database import Connection
from gateway.store.people import User


@dataclass(frozen=True, slots=True)
class Approval:
    id: UUID
    status: ApprovalStatus
    agent_id: UUID
    agent_key: str
    delegator_user_id: UUID | None
    delegator_email: str | None
    reassigned: bool  # since then, so that it is neither owner's
    purpose: str | None
    tool: str
    permission: str | None
    resource: str
    digest: str | None
    created_at: datetime
    expires_at: datetime
    seconds_left: int
    first_approver_id: UUID | None
    first_approver: str | None
    answered_by: str | None
    answered_at: datetime | None
    proof: str | None
    note: str | None
    spent_by: UUID | None


@dataclass(frozen=True, slots=True)
class EarlierRun:
    """The same call, allowed before. With no `state`, nobody knows yet what became of it."""

    decision_id: UUID
    at: datetime
    state: OutcomeState | None
    status: int | None
    is_error: bool
    cause: str | None


@dataclass(frozen=True, slots=True)
class RecentCall:
    at: datetime
    tool: str | None
    resource: str
    verdict: Verdict


_STATUS = "status_now(it.status, it.expires_at)"
_SELECT = f"""
    SELECT it.id, {_STATUS} AS status, it.workload_id AS agent_id, w.agent_key,
           it.delegator_id AS delegator_user_id, it.delegator_id <> w.delegator_id AS reassigned,
           (SELECT email FROM people WHERE id = it.delegator_id) AS delegator_email,
           it.purpose, it.tool, it.permission, it.resource, it.digest, it.created_at, it.expires_at,
           greatest(extract(epoch FROM it.expires_at - now()), 0)::integer AS seconds_left,
           it.first_approver AS first_approver_id,
           (SELECT email FROM people WHERE id = it.first_approver) AS first_approver,
           (SELECT email FROM people WHERE id = it.answered_by) AS answered_by, it.answered_at, it.proof, it.note,
           it.spent_by
    FROM approvals it JOIN workloads w ON w.id = it.workload_id
"""


async def get(tx: Connection, approval_id: UUID) -> Approval:
    return await rows.one(tx, Approval, f"{_SELECT} WHERE it.id = $1", approval_id)


async def find(tx: Connection, approval_id: UUID) -> Approval | None:
    return await rows.find(tx, Approval, f"{_SELECT} WHERE it.id = $1", approval_id)


async def page(tx: Connection, window: rows.Window, reader: User, status: ApprovalStatus | None) -> rows.Page[Approval]:
    """Those of the reader's own agents, and those that the reader could answer."""
    filters: dict[str, object] = {f"{_STATUS} = ?": status}
    if status is ApprovalStatus.PENDING:
        filters["it.expires_at > now() AND it.status = ?"] = status  # the same, in a form that has an index
    own = "it.delegator_id = ? AND w.delegator_id = ?"
    if not holds(reader.permissions, DECIDE_APPROVALS):
        filters[own] = reader.id
    elif EVERYTHING not in reader.permissions:
        held = "(SELECT r.permissions FROM people p JOIN roles r ON r.name = p.role WHERE p.id = ?)"
        wanted = "ARRAY[it.permission, split_part(it.permission, ':', 1) || ':*']"
        filters[f"({own} OR it.permission IS NULL OR {held} && {wanted})"] = reader.id
    return await rows.page(tx, Approval, _SELECT, window, filters)


async def statuses(tx: Connection, approval_ids: Collection[str]) -> dict[str, ApprovalStatus]:
    query = f"SELECT id::text, {_STATUS} FROM approvals it WHERE id = ANY ($1)"
    return {row[0]: ApprovalStatus(row[1]) for row in await tx.fetch(query, list(approval_ids))}


async def approve(
    tx: Connection, approval_id: UUID, approver_id: UUID, proof: str, token_hash: bytes, note: str | None
) -> None:
    query = """
        UPDATE approvals
        SET status = 'approved', answered_by = $2, answered_at = now(), expires_at = now() + $3, proof = $4,
            token_hash = $5, note = $6
        WHERE id = $1
    """
    await _answer(tx, query, approval_id, approver_id, APPROVAL_LIFE, proof, token_hash, note)


async def approve_first(tx: Connection, approval_id: UUID, approver_id: UUID, proof: str) -> None:
    query = "UPDATE approvals SET first_approver = $2, first_proof = $3 WHERE id = $1"
    await tx.execute(query, approval_id, approver_id, proof)


async def deny(tx: Connection, approval_id: UUID, approver_id: UUID, note: str | None) -> None:
    query = """
        UPDATE approvals
        SET status = 'denied', answered_by = $2, answered_at = now(), expires_at = now() + $3, note = $4
        WHERE id = $1
    """
    await _answer(tx, query, approval_id, approver_id, DENIAL_LIFE, note)


async def _answer(tx: Connection, update: str, *arguments: object) -> None:
    returning = "RETURNING status, digest, greatest(answered_at - created_at, interval '0')"
    for status, digest, waited in await tx.fetch(f"{update} {returning}", *arguments):
        if digest:  # nobody waited for one that is issued ahead
            metrics.approval_answer_seconds.labels(status).observe(waited.total_seconds())


async def ask_ahead(tx: Connection, agent_id: UUID, tool: Tool, resource: str) -> UUID:
    """A request with no call behind it, to be approved in the same transaction."""
    query = """
        INSERT INTO approvals (workload_id, tool, permission, resource, status, expires_at)
        VALUES ($1, $2, $3, $4, 'pending', now() + $5 * interval '1 second') RETURNING id
    """
    created: UUID = await tx.fetchval(query, agent_id, tool.name, tool.permission, resource, tool.approval_wait)
    return created


async def earlier_runs(tx: Connection, approval: Approval) -> list[EarlierRun]:
    query = """
        SELECT d.id AS decision_id, d.at, o.detail->>'state' AS state, (o.detail->>'status')::integer AS status,
               coalesce((o.detail->>'is_error')::boolean, false) AS is_error, o.detail->>'cause' AS cause
        FROM approvals a
        CROSS JOIN LATERAL (SELECT id, at FROM trail WHERE id = a.spent_by LIMIT 1) d
        LEFT JOIN LATERAL (SELECT detail FROM trail WHERE id = outcome_id(a.spent_by) LIMIT 1) o ON true
        WHERE a.workload_id = $1 AND a.status = 'spent' AND a.spent_digest = $2 AND a.id <> $3
          AND o.detail->>'state' IS DISTINCT FROM 'not_forwarded'
        ORDER BY a.spent_by DESC LIMIT 10
    """
    return await rows.every(tx, EarlierRun, query, approval.agent_id, approval.digest, approval.id)


async def recent_calls(tx: Connection, approval: Approval) -> list[RecentCall]:
    """What the agent did in the same session just before it asked, newest first."""
    query = """
        SELECT d.at, d.tool, coalesce(d.detail #>> '{call,resource}', '') AS resource, d.verdict
        FROM (
            -- Spelled so that only the index by agent gives this order, however stale the statistics are.
            SELECT * FROM trail WHERE kind = 'decision' AND agent_id >= $1 AND (agent_id, id) < ($1, $2)
            ORDER BY agent_id DESC, id DESC LIMIT 100
        ) d
        WHERE d.detail #>> '{facts,session,id}' = (SELECT detail #>> '{facts,session,id}' FROM trail WHERE id = $2)
        ORDER BY d.id DESC LIMIT 8
    """
    return await rows.every(tx, RecentCall, query, approval.agent_id, approval.id)
