"""Dropping old months of the trail, which only the schema's owner may do."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from uuid import UUID

import asyncpg

from gateway.core.seals.documents import Archived, Signed
from gateway.store import trail
from gateway.store.database import Connection, Database, DatabaseProblem, Login, enter, open_database


@asynccontextmanager
async def as_owner(url: str) -> AsyncIterator[Database]:
    async with open_database(Login(url), size=1, share=1) as owner:
        async with owner.connection() as connection:
            query = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'remit.trail'::regclass"
            if not await connection.fetchval(query):
                raise DatabaseProblem("Archiving needs the schema's owner in database_url, not the weak role.")
        yield owner


async def months(connection: Connection) -> list[str]:
    """That have a partition, as in 2026-10."""
    found = await connection.fetch("""
        SELECT replace(right(relname, 7), '_', '-') FROM pg_inherits JOIN pg_class ON oid = inhrelid
        WHERE inhparent = 'remit.trail'::regclass AND relname ~ '^trail_[0-9]{4}_[0-9]{2}$' ORDER BY 1
    """)
    return [row[0] for row in found]


async def drop(owner: Database, month: str, statements: Sequence[Signed[Archived]], saved: Mapping[UUID, int]) -> None:
    """The month goes and its statements come together. `saved` is the last `seq` in each organization's file."""
    partition = f"trail_{month.replace('-', '_')}"
    async with owner.connection() as tx, tx.transaction(isolation="read_committed"):
        try:
            # Calls queue behind this lock while it is awaited.
            await tx.execute("SET LOCAL search_path = remit; SET LOCAL lock_timeout = '1s'")
            await tx.execute(f"ALTER TABLE trail DETACH PARTITION {partition}")
        except asyncpg.LockNotAvailableError:
            raise DatabaseProblem(f"A long query is using the trail, so {month} was kept. Try again.") from None
        for statement in statements:
            organization = statement.body.organization
            unsaved = f"SELECT max(seq) > $2 FROM {partition} WHERE organization_id = $1"
            if await tx.fetchval(unsaved, organization, saved[organization]):
                raise DatabaseProblem(f"A record was added to {month} meanwhile, so it was kept. Try again.")
            await enter(tx, organization)
            await tx.execute(
                "INSERT INTO archived_months (month, line) VALUES ($1, $2)", month, statement.line.decode()
            )
            await trail.record_event(tx, "trail_archived", trail.HOST, None, archive=statement.body)
        await tx.execute(f"DROP TABLE {partition}")
