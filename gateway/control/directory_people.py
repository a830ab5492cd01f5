"""A directory adds, renames, deactivates and deletes people."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from gateway.catalogue.identity import Identity
from gateway.control import directory
from gateway.control.actor import Act, Actor, Change
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.control.people import editable, offboard_in, require_may_readdress, require_unused
from gateway.core.text import fold
from gateway.core.tokens import TokenKind
from gateway.store import directory_people, directory_roles, identities, keys, people
from gateway.store.database import Connection
from gateway.store.directory import Found, Search
from gateway.store.directory_people import Entry
from gateway.store.people import User


@dataclass(frozen=True, slots=True)
class Profile:
    """What a directory says of a person."""

    name: str
    external_id: str | None
    email: str | None
    active: bool | None  # none leaves them as they are
    attributes: dict[str, Any]  # only kept, and shown again


Revise = Callable[[Entry], tuple[Profile, Profile]]  # gives the profile as it is, and as it is wanted


async def search(actor: Actor, wanted: Search) -> Found[Entry]:
    async with directory.reading(actor) as tx:
        return await directory_people.ENTRIES.page(tx, wanted)


async def show(actor: Actor, person_id: UUID) -> Entry:
    async with directory.reading(actor) as tx:
        return await _existing(tx, person_id)


async def create(actor: Actor, profile: Profile) -> Entry:
    # Nobody can receive mail at, or sign in with, an address under .invalid.
    email = profile.email or f"{secrets.token_hex(8)}@directory.invalid"
    async with directory.changing(actor) as (tx, lock):
        await _require_unnamed(tx, profile.name)
        act = await lock(Change.ALTERS)  # alone, since a first sign-in may be adding the same address
        await _require_free(act, email)
        person = await people.create(tx, email, await identities.empty_role(tx, act.author), None)
        await directory_roles.mark_given(tx, person.id)
        await act.record("person_added", person=person, user_name=profile.name, external_id=profile.external_id)
        if profile.active is False:
            await offboard_in(act, person.id)
        return await _written(tx, person.id, profile)


async def update(actor: Actor, person_id: UUID, revise: Revise) -> Entry:
    identity = directory.identity_of(actor)
    async with directory.changing(actor) as (tx, lock):
        entry = await _existing(tx, person_id)
        before, wanted = revise(entry)
        leaving = wanted.active is False
        if wanted == before and not leaving:
            return entry
        returning = entry.offboarded and wanted.active is True
        act = await lock(Change.STOPS if leaving else Change.ALTERS)
        person = await editable(act, person_id)

        if leaving:
            person = await offboard_in(act, person_id)
        try:
            if fold(wanted.name) != fold(before.name):
                await _require_unnamed(tx, wanted.name)
            # A leaver keeps their address, since that is what keeps a sign-in from making a new person of it.
            if returning or not person.offboarded_at:
                person = await _readdressed(act, identity, person, before, wanted)
        except Conflict, Forbidden:
            if not leaving:
                raise
            # Nothing that comes with a deactivation may hold it up.
            return await _written(tx, person_id, before)
        if returning:
            await _reinstate(act, identity, person)
        if changed := _differences(before.attributes, wanted.attributes):
            detail = {"user_name": wanted.name, "external_id": wanted.external_id, "changed": changed}
            await act.record("profile_changed", person=await people.get(tx, person_id), **detail)
        return await _written(tx, person_id, wanted)


async def delete(actor: Actor, person_id: UUID) -> None:
    async with directory.changing(actor) as (tx, lock):
        act = await lock(Change.STOPS)
        # Before it is known whether they are still shown, so that repeating an unconfirmed deletion confirms it.
        shown = await directory_people.find(tx, person_id)
        person = await offboard_in(act, person_id)
        if shown:
            await directory_people.erase(tx, person_id)
            await act.record("profile_deleted", person=person)
    if not shown:
        raise NotFound("person")


async def _readdressed(act: Act, identity: Identity, person: User, before: Profile, wanted: Profile) -> User:
    """A first sign-in finds a person by their address, so whoever sets it chooses who they are."""
    if wanted.email is None or wanted.email in (before.email, person.email):
        return person
    given = await directory_roles.is_given(act.tx, person.id)
    if person.has_password or not (given or directory.could_give(identity, person.role, person.permissions)):
        raise Forbidden(
            "kept_by_hand", "This person has a password, or a role that the file does not map. Rename them in Remit."
        )
    if not person.is_linked:
        require_may_readdress(act)
    await _require_free(act, wanted.email)
    await keys.revoke_all(act.tx, person.id, [TokenKind.INVITATION])
    renamed = await people.update(act.tx, person.id, wanted.email, person.role)
    await act.record("person_changed", person=renamed, before=person)
    return renamed


async def _reinstate(act: Act, identity: Identity, person: User) -> None:
    """With the role that their groups call for, whatever they had before, and with nothing else."""
    await require_unused(act, person.email)
    if not await people.reinstate(act.tx, person.id, await identities.empty_role(act.tx, act.author)):
        raise Forbidden("offboarded_by_hand", "This person was offboarded in Remit. If they are back, add them there.")
    await directory_roles.mark_given(act.tx, person.id)
    await act.record("person_reinstated", person=await people.get(act.tx, person.id), before=person)
    await directory.carry_out(act, await directory.moves(act.tx, identity, [person.id], mapped=True))


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Only the attributes' names: the trail is for ever, and has no need of the rest."""
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


async def _written(tx: Connection, person_id: UUID, profile: Profile) -> Entry:
    await directory_people.write(tx, person_id, profile.name, profile.external_id, profile.attributes)
    return await directory_people.get(tx, person_id)


async def _existing(tx: Connection, person_id: UUID) -> Entry:
    entry = await directory_people.find(tx, person_id)
    if entry is None:
        raise NotFound("person")
    return entry


async def _require_unnamed(tx: Connection, name: str) -> None:
    if namesake := await directory_people.find_by_name(tx, name):
        taken = _kept_by(namesake, "userName") if namesake.offboarded else "Someone here already has that userName."
        raise Conflict("name_taken", taken)


async def _require_free(act: Act, email: str) -> None:
    await require_unused(act, email)
    if leaver := await directory_people.find_leaver(act.tx, email):
        raise Conflict("email_taken", _kept_by(leaver, "address"))


def _kept_by(leaver: Entry, what: str) -> str:
    return (
        f"That {what} belongs to someone who has left, /Users/{leaver.id}. If they are back, set active to true "
        "there. To make a new person, delete that user first, or add the address in Remit."
    )
