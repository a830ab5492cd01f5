"""Agents and CI jobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection

Kind = Literal["agent", "ci"]
Status = Literal["active", "suspended"]

_PERSONAL = "user:"  # which no key that a person chooses can begin with


@dataclass(frozen=True, slots=True)
class Agent:
    id: UUID
    agent_key: str
    kind: Kind
    display_name: str
    description: str
    status: Status
    delegator_user_id: UUID | None
    delegator_email: str | None
    delegation: list[str]
    tools: list[str]
    disabled_tools: list[str]
    withheld: list[str]
    schedule: str | None
    quarantined: bool
    quarantined_at: datetime | None
    quarantine_record: UUID | None
    revoked_at: datetime | None
    created_at: datetime

    @property
    def is_personal(self) -> bool:
        return self.agent_key.startswith(_PERSONAL)


_SELECT = """
    SELECT it.id, it.agent_key, it.kind, it.display_name, it.description, it.status, it.delegation, it.withheld,
           it.schedule, it.delegator_id AS delegator_user_id,
           (SELECT email FROM people WHERE id = it.delegator_id) AS delegator_email,
           ARRAY(SELECT tool FROM declared_tools WHERE workload_id = it.id AND withdrawn_at IS NULL ORDER BY 1)
               AS tools,
           ARRAY(SELECT tool FROM declared_tools WHERE workload_id = it.id AND disabled ORDER BY 1)
               AS disabled_tools,
           it.quarantined_at IS NOT NULL AS quarantined, it.quarantined_at, it.quarantine_record, it.revoked_at,
           it.created_at
    FROM workloads it
"""


def personal_key(person_id: UUID) -> str:
    return f"{_PERSONAL}{person_id}"


async def take_turn(tx: Connection, agent_key: str) -> None:
    """Waits for others that work on this key, whether or not it has an agent yet. The gate waits for none of them."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", agent_key)


async def create(
    tx: Connection,
    agent_key: str,
    kind: Kind,
    display_name: str,
    description: str,
    delegator_id: UUID | None,
    delegation: Iterable[str],
) -> UUID | None:
    """None if the key is taken, or ever was."""
    query = """
        INSERT INTO workloads (agent_key, kind, display_name, description, delegator_id, delegation)
        VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING id
    """
    values = (agent_key, kind, display_name, description, delegator_id, sorted(set(delegation)))
    created: UUID | None = await tx.fetchval(query, *values)
    return created


async def get(tx: Connection, agent_id: UUID) -> Agent:
    return await rows.one(tx, Agent, f"{_SELECT} WHERE it.id = $1", agent_id)


async def find(tx: Connection, id_or_key: UUID | str) -> Agent | None:
    column = "id" if isinstance(id_or_key, UUID) else "agent_key"
    return await rows.find(tx, Agent, f"{_SELECT} WHERE it.{column} = $1", id_or_key)


async def with_keys(tx: Connection, agent_keys: list[str]) -> list[Agent]:
    return await rows.every(tx, Agent, f"{_SELECT} WHERE it.agent_key = ANY ($1)", agent_keys)


async def keys_of(tx: Connection, agent_ids: Iterable[UUID]) -> dict[UUID, str]:
    found = await tx.fetch("SELECT id, agent_key FROM workloads WHERE id = ANY ($1)", list(agent_ids))
    return {row["id"]: row["agent_key"] for row in found}


async def schedules_of(tx: Connection, agent_ids: Iterable[UUID]) -> dict[UUID, str]:
    query = "SELECT id, schedule FROM workloads WHERE id = ANY ($1) AND schedule IS NOT NULL"
    return {row["id"]: row["schedule"] for row in await tx.fetch(query, list(agent_ids))}


async def page(
    tx: Connection, window: rows.Window, delegator_id: UUID | None, key_holds: str = "", quarantined: bool = False
) -> rows.Page[Agent]:
    filters = {
        "it.delegator_id = ?": delegator_id,
        "strpos(it.agent_key, ?) > 0": key_holds or None,
        "? AND it.quarantined_at IS NOT NULL AND it.revoked_at IS NULL": quarantined or None,
    }
    return await rows.page(tx, Agent, _SELECT, window, filters)


async def describe(tx: Connection, agent_id: UUID, display_name: str | None, description: str | None) -> None:
    query = """
        UPDATE workloads SET display_name = coalesce($2, display_name), description = coalesce($3, description)
        WHERE id = $1
    """
    await tx.execute(query, agent_id, display_name, description)


async def set_status(tx: Connection, agent_id: UUID, status: Status) -> None:
    await tx.execute("UPDATE workloads SET status = $2 WHERE id = $1", agent_id, status)
    if status == "suspended":
        await tx.execute("SELECT void_approvals($1)", agent_id)


async def set_delegation(tx: Connection, agent_id: UUID, delegation: Iterable[str]) -> None:
    await tx.execute("UPDATE workloads SET delegation = $2 WHERE id = $1", agent_id, sorted(set(delegation)))


async def set_schedule(tx: Connection, agent_id: UUID, schedule: str | None) -> None:
    await tx.execute("UPDATE workloads SET schedule = $2 WHERE id = $1", agent_id, schedule)


async def change_withheld(tx: Connection, agent_id: UUID, add: Iterable[str], remove: Iterable[str]) -> None:
    """From the row as it is by then: an urgent stop may run beside another change."""
    query = """
        UPDATE workloads SET withheld = ARRAY(SELECT unnest(withheld || $2) EXCEPT SELECT unnest($3::text[]) ORDER BY 1)
        WHERE id = $1
    """
    await tx.execute(query, agent_id, list(add), list(remove))


async def reassign(tx: Connection, agent_id: UUID, delegator_id: UUID) -> None:
    await tx.execute("SELECT disarm_workload($1)", agent_id)
    query = "UPDATE workloads SET delegator_id = $2, delegation = '{}' WHERE id = $1"
    await tx.execute(query, agent_id, delegator_id)


async def quarantine(tx: Connection, agent_id: UUID, cause: UUID) -> None:
    await tx.execute("SELECT quarantine_workload($1, $2)", agent_id, cause)


async def lift_quarantine(tx: Connection, agent_id: UUID) -> None:
    await tx.execute("UPDATE workloads SET quarantined_at = NULL, quarantine_record = NULL WHERE id = $1", agent_id)


async def revoke(tx: Connection, agent_id: UUID) -> None:
    await tx.execute("SELECT revoke_workload($1)", agent_id)


async def revoke_all_of(tx: Connection, delegator_id: UUID) -> list[str]:
    query = "SELECT agent_key, revoke_workload(id) FROM workloads WHERE delegator_id = $1 AND revoked_at IS NULL"
    return [row["agent_key"] for row in await tx.fetch(query, delegator_id)]
