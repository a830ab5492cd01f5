"""Following the trail in the order of `seq`, as sealing and the signals both do."""

from datetime import datetime
from uuid import UUID

from gateway.store.database import Connection, Database

# With statistics that are behind, the planner would sort a whole backlog to find its first few records.
IN_INDEX_ORDER = "SET LOCAL enable_sort = off"


async def settled_seq(database: Database, organization_id: UUID, after: int) -> int | None:
    """No record at or below this can still commit. `after` if nothing is newer; None if a slow writer is in the way."""
    async with database.connection(organization_id) as connection:
        settled: int | None = await connection.fetchval("SELECT settled_seq($1, $2)", organization_id, after)
    return settled


async def now(tx: Connection) -> datetime:
    """By the clock that dates the records."""
    moment: datetime = await tx.fetchval("SELECT clock_timestamp()")
    return moment


async def seq_of(tx: Connection, record_id: UUID) -> int | None:
    seq: int | None = await tx.fetchval("SELECT seq FROM trail WHERE id = $1", record_id)
    return seq


async def seq_before(tx: Connection, moment: datetime) -> int | None:
    """Where to read from so as to see all since that moment. None if nothing was recorded since."""
    # Ids are in the order of time, which is nearly but not quite that of `seq`.
    query = "SELECT min(seq) - 1 FROM (SELECT seq FROM trail WHERE id >= first_id($1) ORDER BY id LIMIT 1000) first"
    await tx.execute(IN_INDEX_ORDER)
    found: int | None = await tx.fetchval(query, moment)
    return found


async def lag_seconds(tx: Connection, select_position: str) -> float:
    """The age of the first record after the `seq` that this query gives."""
    # Under row-level security a bare `coalesce` is kept out of the index condition, and the whole trail is read.
    query = f"""
        SELECT extract(epoch FROM clock_timestamp() - at)::float8 FROM trail
        WHERE seq > (SELECT coalesce(({select_position}), 0)) ORDER BY seq LIMIT 1
    """
    await tx.execute(IN_INDEX_ORDER)
    return max(await tx.fetchval(query) or 0.0, 0.0)
