"""People. A password's hash is in no row that leaves here but by `password_hash`."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from gateway.core import model
from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class User:
    id: UUID
    email: str
    role: str
    permissions: list[str]
    has_password: bool
    is_linked: bool  # to an account at the organization's provider
    created_at: datetime
    offboarded_at: datetime | None
    offboarded_by_hand: bool  # so that no directory can bring them back

    @property
    def has_joined(self) -> bool:
        return self.has_password or self.is_linked

    def as_fact(self) -> model.Person:
        return model.Person(
            str(self.id), self.email, self.role, tuple(self.permissions), self.offboarded_at is not None
        )


_SELECT = """
    SELECT it.id, it.email, it.role, r.permissions, it.password_hash IS NOT NULL AS has_password,
           EXISTS (SELECT FROM identities WHERE person_id = it.id) AS is_linked, it.created_at, it.offboarded_at,
           it.offboarded_by_hand
    FROM people it JOIN roles r ON r.name = it.role
"""


async def create(tx: Connection, email: str, role: str, password_hash: str | None) -> User:
    query = "INSERT INTO people (email, role, password_hash) VALUES ($1, $2, $3) RETURNING id"
    return await get(tx, await tx.fetchval(query, email, role, password_hash))


async def get(tx: Connection, person_id: UUID) -> User:
    return await rows.one(tx, User, f"{_SELECT} WHERE it.id = $1", person_id)


async def find(tx: Connection, person_id: UUID) -> User | None:
    return await rows.find(tx, User, f"{_SELECT} WHERE it.id = $1", person_id)


async def find_by_email(tx: Connection, email: str) -> User | None:
    return await rows.find(tx, User, f"{_SELECT} WHERE it.email = $1 AND it.offboarded_at IS NULL", email)


async def page(tx: Connection, window: rows.Window, email: str | None) -> rows.Page[User]:
    return await rows.page(tx, User, _SELECT, window, {"it.email = ?": email})


async def update(tx: Connection, person_id: UUID, email: str, role: str) -> User:
    await tx.execute("UPDATE people SET email = $2, role = $3 WHERE id = $1", person_id, email, role)
    return await get(tx, person_id)


async def last_leaving(tx: Connection, email: str) -> datetime | None:
    """When someone with this address was last offboarded."""
    moment: datetime | None = await tx.fetchval("SELECT max(offboarded_at) FROM people WHERE email = $1", email)
    return moment


async def password_hash(tx: Connection, person_id: UUID) -> str | None:
    found: str | None = await tx.fetchval("SELECT password_hash FROM people WHERE id = $1", person_id)
    return found


async def set_password_hash(tx: Connection, person_id: UUID, new_hash: str | None) -> None:
    await tx.execute("UPDATE people SET password_hash = $2 WHERE id = $1", person_id, new_hash)


async def offboard(tx: Connection, person_id: UUID, *, by_hand: bool) -> None:
    query = """
        UPDATE people SET offboarded_at = coalesce(offboarded_at, now()), offboarded_by_hand = offboarded_by_hand OR $2,
            password_hash = NULL, sponsor_permissions = NULL
        WHERE id = $1
    """
    await tx.execute(query, person_id, by_hand)


async def reinstate(tx: Connection, person_id: UUID, role: str) -> bool:
    """False if they were offboarded by hand."""
    query = "UPDATE people SET offboarded_at = NULL, role = $2 WHERE id = $1 AND NOT offboarded_by_hand RETURNING true"
    return bool(await tx.fetchval(query, person_id, role))


async def has_admin(tx: Connection, *, besides: UUID | None = None) -> bool:
    """Someone who holds every permission and can prove presence. Their row stays locked."""
    query = """
        SELECT true FROM people p JOIN roles r ON r.name = p.role
        WHERE '*' = ANY (r.permissions) AND p.offboarded_at IS NULL AND p.password_hash IS NOT NULL
          AND p.id IS DISTINCT FROM $1
        LIMIT 1 FOR SHARE
    """
    return bool(await tx.fetchval(query, besides))
