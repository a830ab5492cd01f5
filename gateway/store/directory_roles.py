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
    # Of their groups, as far as they were asked about.
    group_names: list[str]
    group_ids: list[str]
    people: list[UUID]


async def cohorts(tx: Connection, people: Collection[UUID], names: list[str], external_ids: list[str]) -> list[Cohort]:
    """Leaves out those who are offboarded."""
    query = """
        WITH mapped AS MATERIALIZED (
            SELECT id, name, external_id FROM directory_groups WHERE name = ANY ($2) OR external_id = ANY ($3)
        )
        SELECT role, given, array_agg(id) AS people, (SELECT permissions FROM roles WHERE name = role),
            ARRAY(SELECT name FROM mapped WHERE id = ANY (groups)) AS group_names,
            ARRAY(SELECT external_id FROM mapped WHERE id = ANY (groups) AND external_id IS NOT NULL) AS group_ids
        FROM (
            SELECT p.id, role, role IS NOT DISTINCT FROM given_role AS given, ARRAY(
                SELECT id FROM mapped
                WHERE id = ANY (ARRAY(SELECT group_id FROM directory_members WHERE person_id = p.id))
            ) AS groups
            FROM people p WHERE p.id = ANY ($1) AND offboarded_at IS NULL
        ) each_person GROUP BY role, given, groups
    """
    return await rows.every(tx, Cohort, query, list(people), names, external_ids)


async def are_kept_for(tx: Connection, person_id: UUID) -> bool:
    """Whether a directory has described this person, or given them a role."""
    query = """
        SELECT given_role IS NOT NULL OR EXISTS (SELECT FROM directory_profiles WHERE person_id = $1)
        FROM people WHERE id = $1
    """
    return bool(await tx.fetchval(query, person_id))


async def give(tx: Connection, people: Collection[UUID], before: str, after: str) -> list[UUID]:
    """Those who still had the role `before`, and now have `after`."""
    query = "UPDATE people SET role = $3, given_role = $3 WHERE id = ANY ($1) AND role = $2 RETURNING id"
    return await ids(tx, query, list(people), before, after)


async def is_given(tx: Connection, person_id: UUID) -> bool:
    return bool(await tx.fetchval("SELECT role = given_role FROM people WHERE id = $1", person_id))


async def mark_given(tx: Connection, person_id: UUID) -> None:
    await tx.execute("UPDATE people SET given_role = role WHERE id = $1", person_id)
