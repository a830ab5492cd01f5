"""Notifications on their way. Triggers add most of them; here they are addressed, leased and settled."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from gateway.catalogue.destinations import Destination, Kind
from gateway.store import organizations, rows
from gateway.store.database import Connection, Database
from gateway.store.organizations import Organization

GIVE_UP_AFTER = timedelta(hours=24)
KEPT_FOR = timedelta(days=7)


class Outcome(StrEnum):
    SENT = "sent"
    DROPPED = "dropped"  # its request no longer waits
    ABANDONED = "abandoned"


@dataclass(frozen=True, slots=True)
class Delivery:
    """One notification, for one destination."""

    id: UUID
    destination: str
    kind: Kind
    agent_key: str | None
    approval_id: UUID | None
    tool: str | None
    signal: str | None
    created_at: datetime
    attempts: int
    outcome: Outcome | None


_DELIVERY = "id, destination, kind, agent_key, approval_id, tool, signal, created_at, attempts, outcome"
_TOO_OLD = "created_at < now() - $1::interval"
_NO_LONGER_WAITS = """
    (approval_id IS NOT NULL AND NOT EXISTS (
        SELECT FROM approvals a WHERE a.id = approval_id AND a.status = 'pending' AND a.expires_at > now()
    ))
"""
_PICKED = "(id, destination) IN (TABLE due)"
# A gateway that outlasted its lease finds `attempts` changed, and leaves the row to its successor.
_STILL_LEASED = "(id, destination, attempts) = ($1, $2, $3) AND outcome IS NULL"


def _with_due(condition: str, limit: int = 1000) -> str:
    """Picks the rows that have been due longest, passing over those that another gateway is changing."""
    return f"""
        WITH due AS MATERIALIZED (
            SELECT id, destination FROM outbox WHERE due_at <= now() AND {condition}
            ORDER BY due_at, id LIMIT {limit} FOR UPDATE SKIP LOCKED
        )
    """


async def announce_definition(tx: Connection, tool: str) -> None:
    await tx.execute("INSERT INTO outbox (kind, tool) VALUES ($1, $2)", Kind.DEFINITION, tool)


async def announce_signals(tx: Connection, raised: Iterable[tuple[UUID, str]]) -> None:
    """Each is an agent's id and the kind of its signal."""
    query = "INSERT INTO outbox (kind, agent_key, signal) SELECT $1, agent_key, $3 FROM workloads WHERE id = $2"
    await tx.executemany(query, [(Kind.SIGNAL, agent_id, signal) for agent_id, signal in raised])


async def organizations_due(database: Database, names: Collection[str]) -> list[Organization]:
    async with database.connection() as connection:
        return await rows.every(connection, Organization, "SELECT * FROM organizations_to_notify($1)", list(names))


async def address(tx: Connection, destinations: Iterable[Destination]) -> None:
    """Copies each new notification for every destination that wants its kind."""
    wanted = [(destination.fingerprint, kind) for destination in destinations for kind in destination.kinds]
    query = f"""
        {_with_due("destination = ''")},
        fresh AS (UPDATE outbox SET due_at = NULL, outcome = 'addressed' WHERE {_PICKED} RETURNING *)
        INSERT INTO outbox (id, destination, kind, agent_key, approval_id, tool, signal, created_at)
        SELECT id, fingerprint, kind, agent_key, approval_id, tool, signal, created_at
        FROM fresh JOIN unnest($1::text[], $2::text[]) AS wanted (fingerprint, kind) USING (kind)
    """
    await tx.execute(query, [fingerprint for fingerprint, _ in wanted], [kind for _, kind in wanted])


async def settle_stale(tx: Connection) -> list[Delivery]:
    """Ends those that are no longer worth sending, whether or not the file still names their destination."""
    query = f"""
        {_with_due(f"destination <> '' AND ({_TOO_OLD} OR {_NO_LONGER_WAITS})")}
        UPDATE outbox SET due_at = NULL, outcome = CASE WHEN {_NO_LONGER_WAITS} THEN 'dropped' ELSE 'abandoned' END
        WHERE {_PICKED} RETURNING {_DELIVERY}
    """
    return await rows.every(tx, Delivery, query, GIVE_UP_AFTER)


async def destinations_due(tx: Connection) -> set[str]:
    query = "SELECT DISTINCT destination FROM outbox WHERE due_at <= clock_timestamp()"
    return {row[0] for row in await tx.fetch(query)}


async def lease(tx: Connection, destination: Destination, length: timedelta) -> Delivery | None:
    """The destination's next delivery. It falls due again after `length`, should this gateway die."""
    query = f"""
        {_with_due(f"destination = $2 AND NOT {_TOO_OLD} AND NOT {_NO_LONGER_WAITS}", limit=1)}
        UPDATE outbox SET due_at = now() + $3, attempts = attempts + 1
        WHERE {_PICKED} RETURNING {_DELIVERY}
    """
    return await rows.find(tx, Delivery, query, GIVE_UP_AFTER, destination.fingerprint, length)


async def settle(tx: Connection, delivery: Delivery, outcome: Outcome) -> None:
    query = f"UPDATE outbox SET due_at = NULL, outcome = $4 WHERE {_STILL_LEASED}"
    await tx.execute(query, delivery.id, delivery.destination, delivery.attempts, outcome)


async def postpone(tx: Connection, delivery: Delivery, pause: timedelta) -> None:
    query = f"UPDATE outbox SET due_at = now() + $4 WHERE {_STILL_LEASED}"
    await tx.execute(query, delivery.id, delivery.destination, delivery.attempts, pause)


async def purge(database: Database) -> None:
    for organization in await organizations.everyone(database):
        async with database.transaction(organization.id) as tx:
            await tx.execute(f"DELETE FROM outbox WHERE {_TOO_OLD}", KEPT_FOR)
