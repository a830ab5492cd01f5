"""How far the trail can be followed by `seq` without passing over a record that has yet to commit."""

from uuid import UUID

from gateway.store.database import Database


async def settled_seq(database: Database, organization_id: UUID, after: int) -> int | None:
    """No record at or below this can still commit. `after` if nothing is newer; None if a slow writer is in the way."""
    async with database.connection(organization_id) as connection:
        settled: int | None = await connection.fetchval("SELECT settled_seq($1, $2)", organization_id, after)
    return settled
