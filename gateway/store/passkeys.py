"""People's passkeys, and the challenges that are waiting to be signed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Passkey:
    id: UUID
    name: str
    created_at: datetime
    last_used_at: datetime | None


@dataclass(frozen=True, slots=True)
class PublicKey:
    id: UUID
    credential_id: bytes
    public_key: bytes
    sign_count: int


_COLUMNS = "id, name, created_at, last_used_at"


async def create(
    tx: Connection, person_id: UUID, name: str, credential_id: bytes, public_key: bytes, sign_count: int
) -> Passkey | None:
    """None if they have enrolled this one already."""
    query = f"""
        INSERT INTO passkeys (person_id, name, credential_id, public_key, sign_count) VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT DO NOTHING RETURNING {_COLUMNS}
    """
    return await rows.find(tx, Passkey, query, person_id, name, credential_id, public_key, sign_count)


async def of_person(tx: Connection, person_id: UUID) -> list[Passkey]:
    query = f"SELECT {_COLUMNS} FROM passkeys WHERE person_id = $1 ORDER BY id DESC"
    return await rows.every(tx, Passkey, query, person_id)


async def public_keys(tx: Connection, person_id: UUID) -> list[PublicKey]:
    query = "SELECT id, credential_id, public_key, sign_count FROM passkeys WHERE person_id = $1"
    return await rows.every(tx, PublicKey, query, person_id)


async def note_use(tx: Connection, passkey_id: UUID, sign_count: int) -> None:
    query = "UPDATE passkeys SET sign_count = greatest(sign_count, $2), last_used_at = now() WHERE id = $1"
    await tx.execute(query, passkey_id, sign_count)


async def remove(tx: Connection, person_id: UUID, passkey_id: UUID | None = None) -> list[Passkey]:
    """That one, or all of theirs."""
    query = f"DELETE FROM passkeys WHERE person_id = $1 AND id = coalesce($2, id) RETURNING {_COLUMNS}"
    return await rows.every(tx, Passkey, query, person_id, passkey_id)


async def are_required(tx: Connection) -> bool:
    return bool(await tx.fetchval("SELECT require_passkeys FROM organizations"))


async def set_required(tx: Connection, required: bool) -> None:
    await tx.execute("UPDATE organizations SET require_passkeys = $1", required)


async def add_challenge(connection: Connection, challenge: bytes, life: timedelta) -> None:
    await connection.execute("INSERT INTO challenges VALUES ($1, now() + $2)", challenge, life)


async def take_challenge(connection: Connection, challenge: bytes) -> bool:
    query = "DELETE FROM challenges WHERE hash = $1 RETURNING expires_at > now()"
    return bool(await connection.fetchval(query, challenge))
