"""Whoever chose a person's password, or saw their invitation, is their sponsor, and may have become them.

Nothing tells the two apart afterwards, not even a new password. So what the sponsor held is noted, and before a
mapping or a link makes the account worth more than that, every way into it is closed.
"""

from collections.abc import Collection
from uuid import UUID

from gateway.core.permissions import EVERYTHING, covers, holds
from gateway.store import credentials, keys, passkeys, people, trail
from gateway.store.database import Connection


async def note(tx: Connection, person_id: UUID, permissions: list[str] | None) -> None:
    """None, once nobody else has a way in."""
    await tx.execute("UPDATE people SET sponsor_permissions = $2 WHERE id = $1", person_id, permissions)


async def lacking(tx: Connection, person_ids: Collection[UUID], wanted: Collection[str]) -> list[UUID]:
    """Those whose sponsor did not hold all that is `wanted`."""
    query = """
        SELECT sponsor_permissions, array_agg(id) FROM people
        WHERE id = ANY ($1) AND $2 <> ALL (sponsor_permissions) AND sponsor_permissions IS NOT NULL GROUP BY 1
    """
    alike = await tx.fetch(query, list(person_ids), EVERYTHING)
    return [person_id for held, sponsored in alike if not covers(held, wanted) for person_id in sponsored]


async def shut_out(tx: Connection, by: trail.Author, person_id: UUID) -> None:
    """The caller holds the organization's lock alone, or a new key could be drawn meanwhile."""
    person = await people.get(tx, person_id)
    await people.set_password_hash(tx, person_id, None)
    removed = await passkeys.remove(tx, person_id)
    await credentials.revoke_minted_by(tx, by, person_id)
    revoked = await keys.revoke_all(tx, person_id)
    await note(tx, person_id, None)
    if person.has_password or removed or revoked:
        await trail.record_event(tx, "access_reset", by, None, person=person, passkeys=removed, keys_revoked=revoked)


async def shut_out_of_wider_role(
    tx: Connection, by: trail.Author, person_ids: Collection[UUID], before: Collection[str], after: Collection[str]
) -> None:
    """For people whose permissions a mapping has changed from `before` to `after`."""
    if gained := [permission for permission in after if not holds(before, permission)]:
        for person_id in await lacking(tx, person_ids, gained):
            await shut_out(tx, by, person_id)
