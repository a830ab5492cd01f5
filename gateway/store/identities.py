"""Which person a provider's subject is: found by issuer and subject, or linked once by a verified e-mail address."""

import re
from collections.abc import Mapping
from typing import Any

from gateway.core.permissions import EVERYTHING
from gateway.core.tokens import TokenKind
from gateway.store import keys, people, roles, sponsors, trail
from gateway.store.database import Connection
from gateway.store.people import User

_EMAIL = re.compile(r"[!-?A-~]{1,64}@[A-Za-z0-9.-]{1,189}")
_WORDING = {
    "email_unverified": "The provider gave no verified e-mail address for you. Verify yours there.",
    "unknown_person": "Nobody here has your e-mail address. Ask an admin to add you.",
    "already_linked": "Your e-mail address belongs here to another account of the provider's. Ask an admin.",
    "sign_in_first": "Sign in once on Remit's pages, by single sign-on, and try again.",
    "offboarded": "You have been offboarded here. Ask an admin to add you anew.",
}


class Unresolved(Exception):
    """The claims are genuine, but stand for nobody here. Nothing has been written."""

    def __init__(self, reason: str) -> None:
        super().__init__(_WORDING[reason])
        self.reason = reason


def author(claims: Mapping[str, Any], source: str | None = None) -> trail.Author:
    """Of what is done on a provider's word."""
    return trail.Author("provider", name=claims["iss"], source=source)


async def resolve(
    tx: Connection, claims: Mapping[str, Any], *, create_people: bool, source: str | None = None, alone: bool = False
) -> User:
    """`claims` have been verified, and the caller holds the organization's lock, maybe `alone`. Raises Unresolved."""
    issuer, subject = claims["iss"], claims["sub"]
    if (known := await linked_person(tx, issuer, subject)) and not known.offboarded_at:
        return known
    # First sign-ins that race take turns, and the later ones find the link.
    await tx.execute("SELECT pg_advisory_xact_lock(hashtextextended('remit links ' || current_organization(), 0))")
    if (known := await linked_person(tx, issuer, subject)) and not known.offboarded_at:
        return known

    by = author(claims, source)
    if known:
        person = await _added_anew(tx, known, claims)
    else:
        person = await _by_email(tx, _verified_email(claims), create_people, by)
    if person.is_linked:
        raise Unresolved("already_linked")
    await _part_from_sponsor(tx, by, person, alone)
    query = """
        INSERT INTO identities (issuer, subject, person_id) VALUES ($1, $2, $3)
        ON CONFLICT (organization_id, issuer, subject) DO UPDATE SET person_id = excluded.person_id
    """
    await tx.execute(query, issuer, subject, person.id)
    person = await people.get(tx, person.id)
    # Whoever made an invitation has seen its link, and could still give this person a password with it.
    revoked = await keys.revoke_all(tx, person.id, [TokenKind.INVITATION])
    await trail.record_event(tx, "person_linked", by, None, person=person, subject=subject, keys_revoked=revoked)
    return person


async def linked_person(tx: Connection, issuer: str, subject: str) -> User | None:
    """Offboarded or not."""
    query = "SELECT person_id FROM identities WHERE issuer = $1 AND subject = $2"
    person_id = await tx.fetchval(query, issuer, subject)
    return await people.get(tx, person_id) if person_id else None


async def empty_role(tx: Connection, by: trail.Author) -> str:
    """Its name. It is made when it is first needed."""
    if made := await roles.create(tx, roles.NO_ACCESS, []):
        await trail.record_event(tx, "role_created", by, None, role=made)
    return roles.NO_ACCESS


async def _part_from_sponsor(tx: Connection, by: trail.Author, person: User, alone: bool) -> None:
    """From now on the account is this subject's. A sponsor who held everything has nothing to gain by it."""
    if not person.has_password:
        await sponsors.note(tx, person.id, None)  # there is at most an invitation, which the link voids
    elif await sponsors.lacking(tx, [person.id], [EVERYTHING]) and await people.has_admin(tx, besides=person.id):
        if not alone:
            raise Unresolved("sign_in_first")
        await sponsors.shut_out(tx, by, person.id)


def _verified_email(claims: Mapping[str, Any]) -> str:
    email = claims.get("email")
    # Matched before it is lowered, since some letters outside ASCII have a lower case inside it.
    if claims.get("email_verified") is not True or not isinstance(email, str) or not _EMAIL.fullmatch(email):
        raise Unresolved("email_unverified")
    return email.lower()


async def _by_email(tx: Connection, email: str, create_people: bool, by: trail.Author) -> User:
    if person := await people.find_by_email(tx, email):
        return person
    if await tx.fetchval("SELECT true FROM people WHERE email = $1 LIMIT 1", email):
        raise Unresolved("offboarded")
    if not create_people:
        raise Unresolved("unknown_person")
    person = await people.create(tx, email, await empty_role(tx, by), None)
    await trail.record_event(tx, "person_added", by, None, person=person)
    return person


async def _added_anew(tx: Connection, left: User, claims: Mapping[str, Any]) -> User:
    """No claim brings back someone who left. An admin or the directory does, by adding their address again."""
    person = await people.find_by_email(tx, left.email)
    if not (person and left.offboarded_at and person.created_at > left.offboarded_at):
        raise Unresolved("offboarded")
    if _verified_email(claims) != person.email:
        raise Unresolved("offboarded")
    return person
