"""Agents' credentials. Only a hash of each secret is kept."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from gateway.core.model import MAX_CREDENTIAL_LIFE, CredentialKind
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
    minted_by: UUID | None  # none if it stands for a JWT
    created_at: datetime
    expires_at: datetime
    revoked_at: datetime | None


_COLUMNS = "id, prefix, kind, writes_enabled, minted_by, created_at, expires_at, revoked_at"
# Who may hold each live credential. A row names only the key that drew its present secret, so during an
# overlap the trail supplies those that drew its earlier ones.
_HELD = """
    SELECT c.id, k.id AS key_id, k.person_id AS holder_id, w.delegator_id AS owner_id
    FROM credentials c
    JOIN workloads w ON w.id = c.workload_id
    CROSS JOIN LATERAL (
        SELECT c.minted_by
        UNION
        SELECT (t.detail -> 'credential' ->> 'minted_by')::uuid FROM trail t
        WHERE c.previous_until > now() AND t.kind = 'event' AND t.id >= first_id(c.created_at)
          AND t.agent_id = c.workload_id AND t.detail -> 'credential' ->> 'id' = c.id::text
    ) drawn
    JOIN keys k ON k.id = drawn.minted_by
    WHERE c.revoked_at IS NULL AND c.expires_at > now()
"""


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


async def create_for_jwt(
    tx: Connection, agent_id: UUID, prefix: str, fingerprint: bytes, writes_enabled: bool, expires_at: datetime
) -> Credential:
    """It has no secret of its own: no text in the shape of a credential hashes to `fingerprint`."""
    query = f"""
        INSERT INTO credentials (workload_id, prefix, secret_hash, kind, writes_enabled, created_at, expires_at)
        VALUES ($1, $2, $3, 'mcp', $4, now(), least($5, now() + $6)) RETURNING {_COLUMNS}
    """
    values = (agent_id, prefix, fingerprint, writes_enabled, expires_at, MAX_CREDENTIAL_LIFE)
    return await rows.one(tx, Credential, query, *values)


async def ids_for_jwt(tx: Connection, prefix: str, fingerprint: bytes) -> tuple[UUID, UUID] | None:
    """Of its agent and of itself, alive or not."""
    query = "SELECT workload_id, id FROM credentials WHERE prefix = $1 AND secret_hash = $2"
    found = await tx.fetchrow(query, prefix, fingerprint)
    return (found["workload_id"], found["id"]) if found else None


async def count_recent(tx: Connection, agent_id: UUID, period: timedelta) -> int:
    query = "SELECT count(*) FROM credentials WHERE workload_id = $1 AND id >= first_id(now() - $2::interval)"
    return int(await tx.fetchval(query, agent_id, period))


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
    await _take_back(tx, by, "key_id = $1", key.id)


async def revoke_minted_by(tx: Connection, by: trail.Author, person_id: UUID) -> None:
    await _take_back(tx, by, "holder_id = $1", person_id)


async def held_for_others(tx: Connection) -> list[tuple[UUID, UUID]]:
    """Each person who drew a live secret for someone else's agent, with that agent's owner."""
    query = f"SELECT DISTINCT holder_id, owner_id FROM ({_HELD}) held WHERE holder_id <> owner_id"
    return [(holder_id, owner_id) for holder_id, owner_id in await tx.fetch(query)]


async def revoke_held_for(tx: Connection, by: trail.Author, holder_id: UUID, owner_id: UUID) -> None:
    await _take_back(tx, by, "holder_id = $1 AND owner_id = $2", holder_id, owner_id)


async def _take_back(tx: Connection, by: trail.Author, condition: str, *arguments: object) -> None:
    """A credential that someone else has since rotated loses only its overlap."""
    held = f"FROM ({_HELD}) held WHERE {condition}"
    overlap = f"UPDATE credentials SET previous_until = now() WHERE previous_until > now() AND id IN (SELECT id {held})"
    await tx.execute(overlap, *arguments)
    await _revoke_where(tx, by, f"(id, minted_by) IN (SELECT id, key_id {held})", *arguments)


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
