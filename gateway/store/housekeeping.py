"""Upkeep that no call waits for."""

from datetime import timedelta

from gateway.store import organizations
from gateway.store.database import Database

STORED_REQUEST_LIFE = timedelta(days=30)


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
            for table in ("redirects", "rounds", "letters"):
                await tx.execute(f"DELETE FROM {table} WHERE expires_at < now()")
            await tx.execute("DELETE FROM stored_requests WHERE stored_at < now() - $1::interval", STORED_REQUEST_LIFE)


async def gauges(database: Database) -> tuple[int, int]:
    """Approvals pending, and agents in quarantine."""
    async with database.connection() as connection:
        ((pending, quarantined),) = await connection.fetch("SELECT * FROM gauges()")
    return pending, quarantined
