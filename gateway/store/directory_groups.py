"""A directory's groups and their members. Ids go in and out as arrays, since a group may hold thousands."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from gateway.core.text import fold
from gateway.store.database import Connection
from gateway.store.directory import Search, Searchable, ids
from gateway.store.directory_people import SHOWN


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    external_id: str | None


@dataclass(frozen=True, slots=True)
class Group:
    id: UUID
    name: str
    external_id: str | None
    created_at: datetime
    modified_at: datetime
    members: list[UUID] | None = None  # none unless they were asked for

    @property
    def label(self) -> Label:
        return Label(self.name, self.external_id)


GROUPS = Searchable(
    Group,
    "id, name, external_id, created_at, modified_at",
    "directory_groups it WHERE true",
    {
        "id": "id = ?",
        "name": "folded_name = ?",
        "external_id": "external_id = ?",
        "member": "id IN (SELECT group_id FROM directory_members WHERE person_id = ?)",
    },
)


async def find(tx: Connection, group_id: UUID) -> Group | None:
    return next(iter(await GROUPS.items(tx, Search.for_id(group_id))), None)


async def find_by_name(tx: Connection, name: str) -> Group | None:
    return next(iter(await GROUPS.items(tx, Search([("name", fold(name))]))), None)


async def create(tx: Connection, label: Label) -> UUID:
    query = "INSERT INTO directory_groups (name, folded_name, external_id) VALUES ($1, $2, $3) RETURNING id"
    created: UUID = await tx.fetchval(query, label.name, fold(label.name), label.external_id)
    return created


async def update(tx: Connection, group_id: UUID, label: Label) -> None:
    query = """
        UPDATE directory_groups SET name = $2, folded_name = $3, external_id = $4, modified_at = clock_timestamp()
        WHERE id = $1
    """
    await tx.execute(query, group_id, label.name, fold(label.name), label.external_id)


async def delete(tx: Connection, group_id: UUID) -> None:
    await tx.execute("DELETE FROM directory_groups WHERE id = $1", group_id)


async def members(tx: Connection, group_id: UUID) -> list[UUID]:
    return await ids(tx, "SELECT person_id FROM directory_members WHERE group_id = $1", group_id)


async def with_members(tx: Connection, groups: list[Group]) -> list[Group]:
    query = """
        SELECT group_id, array_agg(person_id ORDER BY person_id) AS members
        FROM directory_members WHERE group_id = ANY ($1) GROUP BY group_id
    """
    found = {row["group_id"]: row["members"] for row in await tx.fetch(query, [group.id for group in groups])}
    return [replace(group, members=found.get(group.id, [])) for group in groups]


async def add(tx: Connection, group_id: UUID, people: Collection[UUID]) -> list[UUID]:
    """Those who are new to it. An id of nobody whom the directory sees is passed over."""
    query = f"""
        INSERT INTO directory_members (group_id, person_id) SELECT $1, it.id FROM {SHOWN} AND it.id = ANY ($2)
        ON CONFLICT DO NOTHING RETURNING person_id
    """
    return await ids(tx, query, group_id, list(people)) if people else []


async def remove(tx: Connection, group_id: UUID, people: Collection[UUID]) -> list[UUID]:
    """Those who were in it."""
    query = "DELETE FROM directory_members WHERE group_id = $1 AND person_id = ANY ($2) RETURNING person_id"
    return await ids(tx, query, group_id, list(people)) if people else []
