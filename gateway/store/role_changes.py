"""What a change of someone's role entails. Whoever makes one holds the organization's lock alone."""

from datetime import datetime
from uuid import UUID

from gateway import logs
from gateway.catalogue.identity import Identity
from gateway.core.permissions import MANAGE_WORKLOADS, covers, holds
from gateway.store import credentials, directory_roles, people, roles, sponsors, trail
from gateway.store.database import Connection
from gateway.store.people import User
from gateway.store.roles import Role


async def mapped(tx: Connection, identity: Identity, person_id: UUID, groups: list[str]) -> Role | None:
    """The role that the file maps their claimed groups to. None stands for the empty one. This only reads."""
    # A claim does not say whether it holds names or ids, so it is read as ids only where it cannot widen.
    name = identity.role_for(groups, ids=groups if await directory_roles.are_kept_for(tx, person_id) else ())
    role = await roles.find(tx, name) if name else None
    if name and not role:
        logs.warning("mapped_role_missing", role=name)
    return role


async def note_groups_told(tx: Connection, person_id: UUID, at: datetime | None = None) -> None:
    """By the provider, and by default just now."""
    query = """
        UPDATE identities SET groups_as_of = greatest(groups_as_of, coalesce($2, clock_timestamp()))
        WHERE person_id = $1
    """
    await tx.execute(query, person_id, at)


async def is_outdated(tx: Connection, person_id: UUID, told_at: datetime) -> bool:
    """Whether their role was set, or their groups told, in a later second. Tokens are dated no more finely."""
    query = """
        SELECT $2 < date_trunc('second', greatest(p.role_set_at, i.groups_as_of))
        FROM people p JOIN identities i ON i.person_id = p.id WHERE p.id = $1
    """
    return bool(await tx.fetchval(query, person_id, told_at))


async def on_providers_word(tx: Connection, by: trail.Author, before: User, role: str) -> User:
    """The last admin stays. Nor is anyone widened whom a directory keeps, since its word may be the later one."""
    if role == before.role:
        return before
    wanted = await roles.find(tx, role)
    if (
        wanted
        and not covers(before.permissions, wanted.permissions)
        and await directory_roles.are_kept_for(tx, before.id)
    ):
        logs.info("role_left_to_directory", person=str(before.id), claimed_role=role)
        return before
    had_admin = await people.has_admin(tx)
    person = await people.update(tx, before.id, before.email, role)
    if had_admin and not await people.has_admin(tx):
        await trail.record_event(tx, "last_admin_kept", by, None, person=before, mapped_role=role)
        return await people.update(tx, before.id, before.email, before.role)
    await trail.record_event(tx, "person_changed", by, None, person=person, before=before)
    await sponsors.shut_out_of_wider_role(tx, by, [person.id], before.permissions, person.permissions)
    await end_borrowing(tx, by)
    return person


async def end_borrowing(tx: Connection, by: trail.Author) -> None:
    """Revokes the credentials that their minters could no longer mint."""
    for holder_id, owner_id in await credentials.held_for_others(tx):
        holder, owner = await people.get(tx, holder_id), await people.get(tx, owner_id)
        if not (holds(holder.permissions, MANAGE_WORKLOADS) and covers(holder.permissions, owner.permissions)):
            await credentials.revoke_held_for(tx, by, holder_id, owner_id)
