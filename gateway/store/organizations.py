"""Organizations, and the look-ups that find one before the wall is up."""

from dataclasses import dataclass
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection, Database


@dataclass(frozen=True, slots=True)
class Organization:
    id: UUID
    name: str


async def create(tx: Connection, organization: Organization) -> bool:
    """False if the name is taken."""
    query = "INSERT INTO organizations (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true"
    return bool(await tx.fetchval(query, organization.id, organization.name))


async def everyone(database: Database) -> list[Organization]:
    return await _look_up(database, "all_organizations()")


async def of_email(database: Database, email: str) -> list[Organization]:
    return await _look_up(database, "organizations_of_email($1)", email)


async def of_key(database: Database, secret_hash: bytes) -> Organization | None:
    return next(iter(await _look_up(database, "organization_of_key($1)", secret_hash)), None)


async def _look_up(database: Database, function: str, *arguments: object) -> list[Organization]:
    async with database.connection() as connection:
        return await rows.every(connection, Organization, f"SELECT * FROM {function}", *arguments)
