"""The role that a provider's groups give a person at sign-in."""

from collections.abc import Mapping
from typing import Any

from gateway import logs
from gateway.catalogue.identity import Identity
from gateway.control import ownership
from gateway.store import identities, people, roles, trail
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
    if role and not await roles.find(tx, role):
        logs.warning("mapped_role_missing", role=role)
        role = None
    role = role or await identities.empty_role(tx, by)
    if role == before.role:
        return before
    had_admin = await people.has_admin(tx)
    person = await people.update(tx, before.id, before.email, role)
    if had_admin and not await people.has_admin(tx):
        await trail.record_event(tx, "last_admin_kept", by, None, person=before, mapped_role=role)
        return await people.update(tx, before.id, before.email, before.role)
    await trail.record_event(tx, "person_changed", by, None, person=person, before=before)
    await ownership.end_borrowing(tx, by)
    return person
