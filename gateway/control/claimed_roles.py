"""The role that a provider's groups give a person at sign-in."""

from gateway.catalogue.identity import Identity
from gateway.store import identities, role_changes, trail
from gateway.store.database import Connection
from gateway.store.people import User


async def follow(tx: Connection, by: trail.Author, before: User, identity: Identity, groups: list[str]) -> User:
    """The caller holds the organization's lock alone, since this may narrow."""
    found = await role_changes.mapped(tx, identity, before.id, groups)
    role = found.name if found else await identities.empty_role(tx, by)
    await role_changes.note_groups_told(tx, before.id)
    return await role_changes.on_providers_word(tx, by, before, role)
