"""People as a directory sees them: everyone who is here, and those whom it knew and has not deleted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from gateway.core.text import fold
from gateway.store import rows
from gateway.store.database import Connection
from gateway.store.directory import Search, Searchable


@dataclass(frozen=True, slots=True)
class Entry:
    id: UUID
    email: str
    offboarded: bool
    created_at: datetime
    modified_at: datetime
    attributes: dict[str, Any] | None  # the directory's own word; none until it has said something of this person


def _entry(attributes: str | None, **columns: Any) -> Entry:
    return Entry(attributes=msgspec.json.decode(attributes or "null"), **columns)


_EVERYONE = "people it LEFT JOIN directory_profiles d ON d.person_id = it.id"
# Someone who has left gives way to one who was added by hand under their name, so that no name is shown twice.
SHOWN = f"""
    {_EVERYONE} WHERE (it.offboarded_at IS NULL OR NOT d.deleted AND NOT EXISTS (
        SELECT FROM people heir WHERE heir.email = d.folded_name AND heir.offboarded_at IS NULL
        AND NOT EXISTS (SELECT FROM directory_profiles WHERE person_id = heir.id AND folded_name <> d.folded_name)
    ))
"""
ENTRIES = Searchable(
    _entry,
    """
    it.id, it.email, it.offboarded_at IS NOT NULL AS offboarded, it.created_at,
    greatest(it.created_at, it.offboarded_at, d.modified_at) AS modified_at, d.attributes
    """,
    SHOWN,
    {
        "id": "it.id = ?",
        "name": """
            coalesce(d.folded_name, it.email) = ? AND it.id = ANY (ARRAY(
                SELECT person_id FROM directory_profiles WHERE folded_name = ?
                UNION ALL SELECT id FROM people WHERE email = ? AND offboarded_at IS NULL
            ))
        """,
        "external_id": "d.external_id = ?",
        "email": "it.email = ?",
        "active": "(it.offboarded_at IS NULL) = ?",
    },
)


async def find(tx: Connection, person_id: UUID) -> Entry | None:
    return next(iter(await ENTRIES.items(tx, Search.for_id(person_id))), None)


async def get(tx: Connection, person_id: UUID) -> Entry:
    """Shown or not."""
    return await rows.one(tx, _entry, f"SELECT {ENTRIES.columns} FROM {_EVERYONE} WHERE it.id = $1", person_id)


async def find_by_name(tx: Connection, name: str) -> Entry | None:
    return next(iter(await ENTRIES.items(tx, Search([("name", fold(name))]))), None)


async def find_leaver(tx: Connection, email: str) -> Entry | None:
    query = f"SELECT {ENTRIES.columns} FROM {SHOWN} AND it.email = $1 AND it.offboarded_at IS NOT NULL LIMIT 1"
    return await rows.find(tx, _entry, query, email)


async def write(
    tx: Connection,
    person_id: UUID,
    name: str,
    external_id: str | None,
    attributes: dict[str, Any],
    deleted: bool = False,
) -> None:
    query = """
        INSERT INTO directory_profiles (person_id, folded_name, external_id, attributes, deleted)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT (organization_id, person_id) DO UPDATE
        SET folded_name = $2, external_id = $3, attributes = $4, deleted = $5, modified_at = clock_timestamp()
    """
    await tx.execute(query, person_id, fold(name), external_id, msgspec.json.encode(attributes).decode(), deleted)


async def erase(tx: Connection, person_id: UUID) -> None:
    await write(tx, person_id, "", None, {}, deleted=True)
    await tx.execute("DELETE FROM directory_members WHERE person_id = $1", person_id)
