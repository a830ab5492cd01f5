"""The roles that people hold, beside the groups that they are in."""

from collections.abc import Collection
from dataclasses import dataclass
from uuid import UUID

from gateway.store import rows
from gateway.store.database import Connection
from gateway.store.directory import ids


@dataclass(frozen=True, slots=True)
class Cohort:
    """People who are alike in all that settles a role."""

    role: str
    permissions: list[str]
    given: bool  # whether they have it from the directory
    groups: list[str]  # the names and external ids of their groups, as far as they were asked about
    people: list[UUID]


async def cohorts(tx: Connection, people: Collection[UUID], groups: Collection[str]) -> list[Cohort]:
    """Leaves out those who are offboarded."""
    query = """
        WITH mapped AS MATERIALIZED (
            SELECT id, label FROM directory_groups, unnest(ARRAY[name, external_id]) label WHERE label = ANY ($2)
        )
        SELECT role, given, groups, array_agg(id) AS people, (SELECT permissions FROM roles WHERE name = role)
        FROM (
            SELECT p.id, role, role IS NOT DISTINCT FROM given_role AS given, ARRAY(
                SELECT label FROM mapped
                WHERE id = ANY (ARRAY(SELECT group_id FROM directory_members WHERE person_id = p.id))
            ) AS groups
            FROM people p WHERE p.id = ANY ($1) AND offboarded_at IS NULL
        ) each_person GROUP BY role, given, groups
    """
    return await rows.every(tx, Cohort, query, list(people), list(groups))


async def give(tx: Connection, people: Collection[UUID], before: str, after: str) -> list[UUID]:
    """Those who still had the role `before`, and now have `after`."""
    query = "UPDATE people SET role = $3, given_role = $3 WHERE id = ANY ($1) AND role = $2 RETURNING id"
    return await ids(tx, query, list(people), before, after)


async def is_given(tx: Connection, person_id: UUID) -> bool:
    return bool(await tx.fetchval("SELECT role = given_role FROM people WHERE id = $1", person_id))


async def mark_given(tx: Connection, person_id: UUID) -> None:
    await tx.execute("UPDATE people SET given_role = role WHERE id = $1", person_id)
