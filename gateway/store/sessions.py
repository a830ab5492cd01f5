"""Sessions: runs of work, each with a stated purpose."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from gateway.core.model import MAX_SESSION_LIFE
from gateway.store import rows, trail
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Session:
    id: UUID
    credential_id: UUID
    purpose: str
    created_at: datetime
    expires_at: datetime
    ended_at: datetime | None


_COLUMNS = "id, credential_id, purpose, created_at, expires_at, ended_at"
_LIVE = "ended_at IS NULL AND expires_at > now()"


async def begin(
    tx: Connection, by: trail.Author, agent_id: UUID, credential_id: UUID, purpose: str, life: timedelta | None
) -> Session | None:
    """Never outlasts its credential. None if that is revoked."""
    query = f"""
        INSERT INTO sessions (workload_id, credential_id, purpose, created_at, expires_at)
        SELECT workload_id, id, $2, now(), least(now() + $3, expires_at)
        FROM credentials WHERE id = $1 AND revoked_at IS NULL
        RETURNING {_COLUMNS}
    """
    session = await rows.find(tx, Session, query, credential_id, purpose, life or MAX_SESSION_LIFE)
    if session:
        await trail.record_event(tx, "session_opened", by, agent_id, session=session)
    return session


async def end(tx: Connection, by: trail.Author, agent_id: UUID, session_id: UUID) -> Session | None:
    """None if the agent has no such session."""
    ending = "UPDATE sessions SET ended_at = now() WHERE workload_id = $1 AND id = $2 AND ended_at IS NULL"
    if await tx.fetchval(f"{ending} RETURNING true", agent_id, session_id):
        await trail.record_event(tx, "session_ended", by, agent_id, session_id=session_id)
    query = f"SELECT {_COLUMNS} FROM sessions WHERE workload_id = $1 AND id = $2"
    return await rows.find(tx, Session, query, agent_id, session_id)


async def newest_live(tx: Connection, credential_id: UUID) -> Session | None:
    query = f"SELECT {_COLUMNS} FROM sessions WHERE credential_id = $1 AND {_LIVE} ORDER BY created_at DESC LIMIT 1"
    return await rows.find(tx, Session, query, credential_id)


async def count_live(tx: Connection, credential_id: UUID) -> int:
    query = f"SELECT count(*) FROM sessions WHERE credential_id = $1 AND {_LIVE}"
    return int(await tx.fetchval(query, credential_id))


async def page(tx: Connection, window: rows.Window, agent_id: UUID) -> rows.Page[Session]:
    return await rows.page(tx, Session, f"SELECT {_COLUMNS} FROM sessions it", window, {"workload_id = ?": agent_id})
