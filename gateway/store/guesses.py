"""Counts of wrong passwords, shared by all workers."""

from collections.abc import Iterable
from datetime import timedelta

from gateway.store.database import Connection


async def count(connection: Connection, bucket: bytes, limit: int, period: timedelta) -> bool:
    """Takes one guess from the bucket, unless it is empty."""
    query = """
        INSERT INTO password_guesses AS g VALUES ($1, 1, now() + $3)
        ON CONFLICT (bucket) DO UPDATE
        SET guesses = CASE WHEN g.until <= now() THEN 1 ELSE g.guesses + 1 END,
            until = CASE WHEN g.until <= now() THEN excluded.until ELSE g.until END
        WHERE g.guesses < $2 OR g.until <= now()
        RETURNING true
    """
    return bool(await connection.fetchval(query, bucket, limit, period))


async def give_back(connection: Connection, buckets: Iterable[bytes]) -> None:
    query = "UPDATE password_guesses SET guesses = guesses - 1 WHERE bucket = $1 AND guesses > 0"
    for bucket in buckets:
        await connection.execute(query, bucket)


async def forget(connection: Connection, subjects: Iterable[bytes]) -> None:
    """A bucket's name opens with the 32-byte hash of whoever was guessed at."""
    await connection.execute("DELETE FROM password_guesses WHERE substring(bucket FOR 32) = ANY ($1)", list(subjects))
