"""Messages between workers, addressed within one credential."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from gateway.store.database import Connection

Address = tuple[UUID, str]

MOST_LETTERS = 1000
MOST_BYTES = 128 * 2**20


async def post(tx: Connection, to: Address, body: bytes, life: timedelta) -> None:
    """A credential that posts more than its share loses its own oldest."""
    making_room = """
        DELETE FROM letters WHERE credential_id = $1 AND position IN (
            SELECT position FROM (
                SELECT position, expires_at, count(*) OVER newer AS letters, sum(length(body)) OVER newer AS bytes
                FROM letters WHERE credential_id = $1 WINDOW newer AS (ORDER BY position DESC)
            ) it WHERE expires_at < now() OR letters >= $2 OR bytes > $3
        )
    """
    await tx.execute(making_room, to[0], MOST_LETTERS, MOST_BYTES)
    posting = "INSERT INTO letters (credential_id, address, body, expires_at) VALUES ($1, $2, $3, now() + $4)"
    await tx.execute(posting, *to, body, life)


async def collect(tx: Connection, addresses: Collection[Address]) -> list[tuple[Address, bytes]]:
    query = """
        WITH taken AS (
            DELETE FROM letters WHERE (credential_id, address) IN (SELECT * FROM unnest($1::uuid[], $2::text[]))
            RETURNING *
        )
        SELECT credential_id, address, body FROM taken WHERE expires_at > now() ORDER BY position
    """
    found = await tx.fetch(query, *zip(*addresses, strict=True))
    return [((credential_id, address), body) for credential_id, address, body in found]


async def newest(tx: Connection, at: Address) -> bytes | None:
    query = "SELECT body FROM letters WHERE credential_id = $1 AND address = $2 ORDER BY position DESC LIMIT 1"
    body: bytes | None = await tx.fetchval(query, *at)
    return body
