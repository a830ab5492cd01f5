"""What people hold: API tokens, sign-ins, invitations, launcher keys and directory tokens."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from gateway.core.tokens import Token, TokenKind
from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Key:
    id: UUID
    kind: Literal["person", "sign_in", "invitation", "launcher", "directory"]
    prefix: str
    user_id: UUID
    issued_by: UUID | None  # none if it was the host
    agent_id: UUID | None
    writes_enabled: bool
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None


_COLUMNS = """
    id, kind, prefix, person_id AS user_id, issued_by, workload_id AS agent_id, writes_enabled,
    created_at, expires_at, revoked_at
"""
_LIVE = "revoked_at IS NULL AND expires_at > clock_timestamp()"


async def create(
    tx: Connection,
    token: Token,
    issued_by: UUID | None,
    person_id: UUID,
    life: timedelta,
    agent_id: UUID | None = None,
    writes_enabled: bool = True,
) -> Key:
    query = f"""
        INSERT INTO keys (kind, prefix, secret_hash, person_id, expires_at, workload_id, writes_enabled, issued_by)
        VALUES ($1, $2, $3, $4, now() + $5, $6, $7, $8) RETURNING {_COLUMNS}
    """
    values = (token.kind.name.lower(), token.prefix, token.hash, person_id, life, agent_id, writes_enabled, issued_by)
    return await rows.one(tx, Key, query, *values)


async def find_live(tx: Connection, secret_hash: bytes) -> Key | None:
    return await rows.find(tx, Key, f"SELECT {_COLUMNS} FROM keys WHERE secret_hash = $1 AND {_LIVE}", secret_hash)


async def find(tx: Connection, key_id: UUID) -> Key | None:
    return await rows.find(tx, Key, f"SELECT {_COLUMNS} FROM keys WHERE id = $1", key_id)


async def page_of_person(tx: Connection, window: rows.Window, person_id: UUID) -> rows.Page[Key]:
    filters = {"person_id = ?": person_id, "kind = ?": "person"}
    return await rows.page(tx, Key, f"SELECT {_COLUMNS} FROM keys it", window, filters)


async def page_of_agent(tx: Connection, window: rows.Window, agent_id: UUID) -> rows.Page[Key]:
    return await rows.page(tx, Key, f"SELECT {_COLUMNS} FROM keys it", window, {"workload_id = ?": agent_id})


async def page_of_directories(tx: Connection, window: rows.Window) -> rows.Page[Key]:
    return await rows.page(tx, Key, f"SELECT {_COLUMNS} FROM keys it", window, {"kind = ?": "directory"})


async def revoke(tx: Connection, key_id: UUID) -> Key:
    query = f"UPDATE keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING {_COLUMNS}"
    return await rows.one(tx, Key, query, key_id)


async def revoke_all(
    tx: Connection, person_id: UUID, kinds: Iterable[TokenKind] = TokenKind, *, sparing: UUID | None = None
) -> list[UUID]:
    query = f"""
        UPDATE keys SET revoked_at = now()
        WHERE person_id = $1 AND kind = ANY ($2) AND id IS DISTINCT FROM $3 AND {_LIVE} RETURNING id
    """
    return [row["id"] for row in await tx.fetch(query, person_id, [kind.name.lower() for kind in kinds], sparing)]
