"""The requests that humans read before they approve, by agent and digest."""

from dataclasses import dataclass
from uuid import UUID

from gateway.core.http.headers import Headers
from gateway.core.http.multipart import Content
from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class StoredRequest:
    method: str
    target: str
    headers: Headers
    body: Content


async def keep(tx: Connection, agent_id: UUID, digest: str, request: StoredRequest) -> None:
    query = """
        INSERT INTO stored_requests (workload_id, digest, method, target, headers, body)
        VALUES ($1, $2, $3, $4, $5, $6)
        ON CONFLICT (workload_id, digest, organization_id) DO UPDATE SET stored_at = now()
    """
    headers = [list(header) for header in request.headers]
    await tx.execute(query, agent_id, digest, request.method, request.target, headers, request.body[:])


async def find(tx: Connection, agent_id: UUID, digest: str | None) -> StoredRequest | None:
    query = "SELECT method, target, headers, body FROM stored_requests WHERE workload_id = $1 AND digest = $2"
    return await rows.find(tx, StoredRequest, query, agent_id, digest)
