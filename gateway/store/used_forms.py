"""Forms that work only once."""

from datetime import datetime
from uuid import UUID

from gateway.store.database import Connection


async def use(tx: Connection, form_id: UUID, until: datetime) -> bool:
    """False if it was used before. `until` is the end of the sign-in, without which it cannot be sent."""
    query = "INSERT INTO used_forms (id, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true"
    return bool(await tx.fetchval(query, form_id, until))
