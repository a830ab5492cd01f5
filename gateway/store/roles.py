"""Named sets of permissions."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection

NO_ACCESS = "no-access"  # the empty role: it can never be given a permission


@dataclass(frozen=True, slots=True)
class Role:
    id: UUID
    name: str
    permissions: list[str]


_COLUMNS = "id, name, permissions"


async def create(tx: Connection, name: str, permissions: Iterable[str]) -> Role | None:
    """None if the name is taken."""
    query = f"INSERT INTO roles (name, permissions) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING {_COLUMNS}"
    return await rows.find(tx, Role, query, name, sorted(set(permissions)))


async def set_permissions(tx: Connection, name: str, permissions: Iterable[str]) -> Role:
    query = f"UPDATE roles SET permissions = $2 WHERE name = $1 RETURNING {_COLUMNS}"
    return await rows.one(tx, Role, query, name, sorted(set(permissions)))


async def find(tx: Connection, name: str) -> Role | None:
    return await rows.find(tx, Role, f"SELECT {_COLUMNS} FROM roles WHERE name = $1", name)


async def holding_everything(tx: Connection) -> Role:
    """The oldest such role. There is always one, because the last admin stays."""
    return await rows.one(tx, Role, f"SELECT {_COLUMNS} FROM roles WHERE '*' = ANY (permissions) ORDER BY id LIMIT 1")


async def page(tx: Connection, window: rows.Window) -> rows.Page[Role]:
    return await rows.page(tx, Role, f"SELECT {_COLUMNS} FROM roles it", window, {})
