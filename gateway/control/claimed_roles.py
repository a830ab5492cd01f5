"""The role that a provider's groups give a person at sign-in."""

from collections.abc import Mapping
from typing import Any

from gateway.catalogue.identity import Identity
from gateway.store import identities, role_changes, trail
from gateway.store.database import Connection
from gateway.store.people import User


def groups_in(claims: Mapping[str, Any], identity: Identity) -> list[str] | None:
    """None if sign-ins leave roles alone. A claim that is absent or odd is no group, so it can only narrow."""
    if not (identity.roles and identity.oidc and identity.oidc.groups_claim):
        return None
    claimed = claims.get(identity.oidc.groups_claim)
    return [group for group in (claimed if isinstance(claimed, list) else [claimed]) if isinstance(group, str)]


async def follow(tx: Connection, by: trail.Author, before: User, role: str | None) -> User:
    """The caller holds the organization's lock alone, since this may narrow. No `role` is the empty one."""
    found = await role_changes.mapped(tx, role)
    role = found.name if found else await identities.empty_role(tx, by)
    await role_changes.note_groups_told(tx, before.id)
    return await role_changes.on_providers_word(tx, by, before, role)
