"""Whose an access token is, and what it does to their role.

It is good for less than a sign-in: it may be old, and it is an agent that shows it.
"""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from gateway.catalogue.identity import Identity
from gateway.core.permissions import covers
from gateway.core.text import storable
from gateway.store import identities, people, role_changes, trail
from gateway.store.database import Connection
from gateway.store.people import User


class NotLinked(Exception):
    """The token may be a leaver's. The transaction must be rolled back."""


class NeedsLockAlone(Exception):
    """Begin again with it: two that wanted to raise a shared lock would wait for each other."""


async def candidate(tx: Connection, claims: Mapping[str, Any]) -> User | None:
    """The person who is linked, offboarded or not, or else the one who could be. This only reads."""
    linked = await identities.linked_person(tx, claims["iss"], claims["sub"])
    if linked or claims.get("email_verified") is not True:
        return linked
    person = await people.find_by_email(tx, storable(str(claims.get("email"))).lower())
    return person if person and not person.is_linked else None


async def resolve(tx: Connection, claims: Mapping[str, Any], identity: Identity, source: str) -> User:
    """As for a sign-in, but a leaver's token never reaches the next holder of their address.

    Raises NotLinked or `identities.Unresolved`.
    """
    if linked := await identities.linked_person(tx, claims["iss"], claims["sub"]):
        if linked.offboarded_at:
            raise NotLinked("You were offboarded here. If you have been added anew, sign in to Remit's pages once.")
        return linked
    person = await identities.resolve(tx, claims, create_people=identity.create_people, source=source)
    left_at, issued_at = await people.last_leaving(tx, person.email), _issued_at(claims)
    if left_at and not (issued_at and issued_at > max(left_at, person.created_at)):
        raise NotLinked(
            "The token may date from when your address was someone else's. Get a new one, or sign in to Remit's pages."
        )
    return person


async def follow_groups(
    tx: Connection, by: trail.Author, person: User, claims: Mapping[str, Any], identity: Identity, *, alone: bool
) -> None:
    """Only to narrow. `alone` is how the organization's lock is held. Raises NeedsLockAlone."""
    groups = identity.groups_in(claims)
    # Many providers put groups in ID tokens only, so an access token without them says nothing.
    if groups is None or identity.oidc is None or identity.oidc.groups_claim not in claims:
        return
    issued_at = _issued_at(claims)
    if issued_at and await role_changes.is_outdated(tx, person.id, issued_at):
        return
    await role_changes.note_groups_told(tx, person.id, issued_at)
    role = await role_changes.mapped(tx, identity, person.id, groups)
    if covers(role.permissions if role else (), person.permissions):
        return
    if not alone:
        raise NeedsLockAlone
    # A move sideways takes the old role away. The new one holds more, so it is for a sign-in to give.
    name = role.name if role and covers(person.permissions, role.permissions) else await identities.empty_role(tx, by)
    await role_changes.on_providers_word(tx, by, person, name)


def _issued_at(claims: Mapping[str, Any]) -> datetime | None:
    issued = claims.get("iat")
    return datetime.fromtimestamp(min(max(0, issued), time.time()), UTC) if isinstance(issued, int | float) else None
