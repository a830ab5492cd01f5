"""The requests that humans read before they approve, by agent and digest."""

from dataclasses import dataclass
from uuid import UUID

from gateway.core.http.headers import Headers
from gateway.core.http.multipart import Content
from gateway.store import rows
from gateway.store.database import Connection

_GIB = 2**30
AGENT_BYTES = 2 * _GIB
ORGANIZATION_BYTES = 20 * _GIB
# The last of an organization's room is for agents that hold little, so that a few large ones cannot stop them all.
RESERVED_BYTES = 2 * _GIB
LITTLE_BYTES = 16 * 2**20


@dataclass(frozen=True, slots=True)
class StoredRequest:
    method: str
    target: str
    headers: Headers
    body: Content


async def keep(tx: Connection, agent_id: UUID, digest: str, request: StoredRequest) -> str:
    """Returns why there is no room for it, or nothing once it is stored. No other is ever dropped to make room."""
    its_row = "workload_id = $1 AND digest = $2"
    if await tx.fetchval(
        f"UPDATE stored_requests SET stored_at = now() WHERE {its_row} RETURNING true", agent_id, digest
    ):
        return ""
    headers = [list(header) for header in request.headers]
    size = len(request.target) + sum(len(name) + len(value) for name, value in headers) + len(request.body)
    if why := await _why_no_room(tx, agent_id, size):
        return why
    query = """
        INSERT INTO stored_requests (workload_id, digest, method, target, headers, body, bytes)
        VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING true
    """
    if not await tx.fetchval(query, agent_id, digest, request.method, request.target, headers, request.body[:], size):
        return ""
    # Only the last look takes turns, so that nobody waits while another's body is written.
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('remit requests'), uuid_hash(current_organization()))")
    if why := await _why_no_room(tx, agent_id, 0):
        await tx.execute(f"DELETE FROM stored_requests WHERE {its_row}", agent_id, digest)
    return why


async def _why_no_room(tx: Connection, agent_id: UUID, more: int) -> str:
    query = """
        SELECT coalesce(sum(bytes) FILTER (WHERE workload_id = $1), 0)::bigint + $2,
               coalesce(sum(bytes), 0)::bigint + $2
        FROM stored_requests
    """
    ((its_own, in_all),) = await tx.fetch(query, agent_id, more)
    if its_own > AGENT_BYTES:
        return f"An agent's may take {AGENT_BYTES / _GIB:g} GiB."
    if in_all > (most := ORGANIZATION_BYTES - (RESERVED_BYTES if its_own > LITTLE_BYTES else 0)):
        return f"The organization's would pass {most / _GIB:g} GiB."
    return ""


async def find(tx: Connection, agent_id: UUID, digest: str | None) -> StoredRequest | None:
    query = "SELECT method, target, headers, body FROM stored_requests WHERE workload_id = $1 AND digest = $2"
    return await rows.find(tx, StoredRequest, query, agent_id, digest)
