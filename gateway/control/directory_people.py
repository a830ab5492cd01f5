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
from gateway.control.people import editable, offboard_in, require_unused
from gateway.core.text import fold
from gateway.core.tokens import TokenKind
from gateway.store import directory_people, directory_roles, identities, keys, people
from gateway.store.database import Connection
from gateway.store.directory import Found, Search
from gateway.store.directory_people import Entry, Standing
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
        await require_unused(act, email)
        person = await people.create(tx, email, await identities.empty_role(tx, act.author), None)
        await directory_roles.mark_given(tx, person.id)
        await act.record("person_added", person=person, user_name=profile.name, external_id=profile.external_id)
        if profile.active is False:
            await offboard_in(act, person.id)
        return await _written(tx, person.id, profile, "deactivated" if profile.active is False else "active")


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
        person, standing = await editable(act, person_id), entry.standing or "active"

        if leaving:
            standing = standing if person.offboarded_at else "deactivated"
            person = await offboard_in(act, person_id)
        try:
            person = await _renamed(act, identity, person, before, wanted)
        except (Conflict, Forbidden):
            if not leaving:
                raise
            # Nothing that comes with a deactivation may hold it up.
            return await _written(tx, person_id, before, standing)
        if returning:
            await _reinstate(act, identity, person, standing)
            standing = "active"
        if changed := _differences(before.attributes, wanted.attributes):
            detail = {"user_name": wanted.name, "external_id": wanted.external_id, "changed": changed}
            await act.record("profile_changed", person=await people.get(tx, person_id), **detail)
        return await _written(tx, person_id, wanted, standing)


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


async def _renamed(act: Act, identity: Identity, person: User, before: Profile, wanted: Profile) -> User:
    """A first sign-in finds a person by their address, so whoever sets it chooses who they are."""
    if fold(wanted.name) != fold(before.name):
        await _require_unnamed(act.tx, wanted.name)
    if wanted.email is None or wanted.email in (before.email, person.email):
        return person
    given = await directory_roles.is_given(act.tx, person.id)
    if person.has_password or not (given or directory.could_give(identity, person.role, person.permissions)):
        raise Forbidden(
            "kept_by_hand", "This person has a password, or a role that the file does not map. Rename them in Remit."
        )
    await require_unused(act, wanted.email)
    await keys.revoke_all(act.tx, person.id, [TokenKind.INVITATION])
    renamed = await people.update(act.tx, person.id, wanted.email, person.role)
    await act.record("person_changed", person=renamed, before=person)
    return renamed


async def _reinstate(act: Act, identity: Identity, person: User, standing: Standing) -> None:
    """With the role that their groups call for, whatever they had before, and with nothing else."""
    if standing != "deactivated":
        raise Forbidden("offboarded_by_hand", "This person was offboarded in Remit. If they are back, add them there.")
    await require_unused(act, person.email)
    await people.reinstate(act.tx, person.id, await identities.empty_role(act.tx, act.author))
    await directory_roles.mark_given(act.tx, person.id)
    await act.record("person_reinstated", person=await people.get(act.tx, person.id), before=person)
    await directory.carry_out(act, await directory.moves(act.tx, identity, [person.id], mapped=True))


def _differences(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Only the attributes' names: the trail is for ever, and has no need of the rest."""
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


async def _written(tx: Connection, person_id: UUID, profile: Profile, standing: Standing) -> Entry:
    await directory_people.write(tx, person_id, profile.name, profile.external_id, profile.attributes, standing)
    return await directory_people.get(tx, person_id)


async def _existing(tx: Connection, person_id: UUID) -> Entry:
    entry = await directory_people.find(tx, person_id)
    if entry is None:
        raise NotFound("person")
    return entry


async def _require_unnamed(tx: Connection, name: str) -> None:
    if await directory_people.is_named(tx, name):
        raise Conflict("name_taken", "Someone here already has that userName.")
