"""Upkeep that no call waits for."""

from dataclasses import dataclass
from datetime import timedelta

from gateway.core.model import LIMIT_SECONDS
from gateway.store import organizations, rows
from gateway.store.database import Connection, Database

STORED_REQUEST_LIFE = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Backlog:
    """What waits for a human, in all organizations."""

    approvals_pending: int
    oldest_approval_seconds: float
    agents_quarantined: int


async def extend_trail(database: Database) -> None:
    async with database.connection() as connection:
        await connection.execute("SELECT extend_trail()")


async def purge(database: Database) -> None:
    """Deletes what has no more use. None of it is in the trail."""
    async with database.connection() as connection:
        await connection.execute("DELETE FROM password_guesses WHERE until < now()")
        await connection.execute("DELETE FROM challenges WHERE expires_at < now()")
    for organization in await organizations.everyone(database):
        async with database.transaction(organization.id) as tx:
            for table in ("redirects", "rounds", "letters", "used_forms"):
                await tx.execute(f"DELETE FROM {table} WHERE expires_at < now()")
            await tx.execute("DELETE FROM uses WHERE at < now() - $1 * interval '1 s'", max(LIMIT_SECONDS.values()))
            await tx.execute("DELETE FROM stored_requests WHERE stored_at < now() - $1::interval", STORED_REQUEST_LIFE)


async def backlog(database: Database) -> Backlog:
    async with database.connection() as connection:
        return await rows.one(connection, Backlog, "SELECT * FROM gauges()")


async def oldest_unsent_seconds(tx: Connection, fingerprints: list[str]) -> float:
    """Among the notifications for these destinations, and those that are yet to be addressed."""
    query = """
        SELECT greatest(extract(epoch FROM now() - min(created_at)), 0)::float8
        FROM outbox WHERE due_at IS NOT NULL AND destination = ANY ($1)
    """
    seconds: float = await tx.fetchval(query, ["", *fingerprints])
    return seconds
