"""Agents' credentials. Only a hash of each secret is kept."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from gateway.core.model import CredentialKind
from gateway.core.tokens import Token
from gateway.store import rows, trail
from gateway.store.database import Connection
from gateway.store.keys import Key


@dataclass(frozen=True, slots=True)
class Credential:
    id: UUID
    prefix: str
    kind: CredentialKind
    writes_enabled: bool
    minted_by: UUID
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None


_COLUMNS = "id, prefix, kind, writes_enabled, minted_by, created_at, expires_at, revoked_at"


async def create(
    tx: Connection,
    agent_id: UUID,
    token: Token,
    kind: CredentialKind,
    writes_enabled: bool,
    life: timedelta,
    minted_by: UUID,
) -> Credential:
    query = f"""
        INSERT INTO credentials
            (workload_id, prefix, secret_hash, kind, writes_enabled, minted_by, created_at, expires_at)
        VALUES ($1, $2, $3, $4, $5, $6, now(), now() + $7) RETURNING {_COLUMNS}
    """
    values = (agent_id, token.prefix, token.hash, kind, writes_enabled, minted_by, life)
    return await rows.one(tx, Credential, query, *values)


async def find(tx: Connection, agent_id: UUID, credential_id: UUID) -> Credential | None:
    query = f"SELECT {_COLUMNS} FROM credentials WHERE workload_id = $1 AND id = $2"
    return await rows.find(tx, Credential, query, agent_id, credential_id)


async def page(tx: Connection, window: rows.Window, agent_id: UUID) -> rows.Page[Credential]:
    select = f"SELECT {_COLUMNS} FROM credentials it"
    return await rows.page(tx, Credential, select, window, {"workload_id = ?": agent_id})


async def rotate(tx: Connection, credential_id: UUID, token: Token, overlap: timedelta, by_key: UUID) -> bool:
    """False if the credential is no longer alive."""
    query = """
        UPDATE credentials SET previous_hash = secret_hash, previous_until = now() + $3, secret_hash = $2,
            minted_by = $4
        WHERE id = $1 AND revoked_at IS NULL AND expires_at > clock_timestamp() RETURNING true
    """
    return bool(await tx.fetchval(query, credential_id, token.hash, overlap, by_key))


async def revoke(tx: Connection, by: trail.Author, agent_id: UUID, credential_id: UUID) -> None:
    await _revoke_where(tx, by, "workload_id = $1 AND id = $2", agent_id, credential_id)


async def revoke_minted_with(tx: Connection, by: trail.Author, key: Key) -> None:
    await _revoke_where(tx, by, "workload_id = $1 AND minted_by = $2 AND expires_at > now()", key.agent_id, key.id)


async def revoke_minted_by(tx: Connection, by: trail.Author, person_id: UUID) -> None:
    condition = "minted_by IN (SELECT id FROM keys WHERE person_id = $1) AND expires_at > now()"
    await _revoke_where(tx, by, condition, person_id)


async def _revoke_where(tx: Connection, by: trail.Author, condition: str, *arguments: object) -> None:
    """A credential's sessions end with it, so that its siblings cannot go on in them."""
    query = f"""
        WITH revoked AS (
            UPDATE credentials SET revoked_at = now() WHERE {condition} AND revoked_at IS NULL
            RETURNING id, workload_id, prefix
        ), ended AS (
            UPDATE sessions SET ended_at = now()
            WHERE credential_id IN (SELECT id FROM revoked) AND ended_at IS NULL AND expires_at > now()
        )
        SELECT workload_id, array_agg(prefix) FROM revoked GROUP BY workload_id
    """
    for agent_id, prefixes in await tx.fetch(query, *arguments):
        await trail.record_event(tx, "credential_revoked", by, agent_id, prefixes=prefixes)
