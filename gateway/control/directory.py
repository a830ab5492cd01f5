"""A directory at work, and the roles that it may give.

Its token acts for the person who made it, as they are now: it does nothing that they could not do by hand.
"""

from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from uuid import UUID

from gateway.catalogue.identity import Identity
from gateway.control.actor import Act, Actor, Change, Lock
from gateway.control.roles import require_an_admin
from gateway.core.permissions import MANAGE_PEOPLE
from gateway.store import directory, directory_roles, identities, role_changes, roles, sponsors
from gateway.store.database import Connection

_IDS_IN_A_RECORD = 500


@dataclass(frozen=True, slots=True)
class Move:
    people: list[UUID]
    before: str
    after: str | None  # none is the empty role


def identity_of(actor: Actor) -> Identity:
    return actor.control.catalogue.current.identity(actor.organization.name)


@asynccontextmanager
async def reading(actor: Actor) -> AsyncIterator[Connection]:
    async with actor.reading() as act:
        act.require(MANAGE_PEOPLE)
        await directory.plan_afresh(act.tx)
        yield act.tx


@asynccontextmanager
async def changing(actor: Actor) -> AsyncIterator[tuple[Connection, Lock]]:
    """Only the directory's own tables may be written before the lock is taken."""
    async with actor.reading() as act:
        act.require(MANAGE_PEOPLE)
    async with actor.preparing() as (tx, lock):

        async def checked(change: Change) -> Act:
            act = await lock(change)
            act.require(MANAGE_PEOPLE)
            return act

        await directory.take_turn(tx)
        await directory.plan_afresh(tx)
        yield tx, checked


def could_give(identity: Identity, role: str, permissions: Collection[str]) -> bool:
    return not permissions or role in identity.roles.values()


async def require_may_give(act: Act, name: str) -> list[str]:
    """The role's permissions."""
    role = await roles.find(act.tx, name)
    permissions = role.permissions if role else []
    act.require_covering(permissions, f"The role {name}")
    return permissions


async def moves(tx: Connection, identity: Identity, people: Collection[UUID], *, mapped: bool) -> list[Move]:
    """What their groups now call for.

    A role that was given by hand yields only to a change in a `mapped` group, and only if the file maps that role too.
    """
    found = []
    for cohort in await directory_roles.cohorts(tx, people, identity.group_names, identity.group_ids) if people else ():
        due = identity.role_for(cohort.group_names, cohort.group_ids)
        # A slip in the file must not leave anyone with the role that they had.
        due = due if due and await roles.find(tx, due) else None
        settled = cohort.role == (due or roles.NO_ACCESS)
        if not settled and (cohort.given or (mapped and could_give(identity, cohort.role, cohort.permissions))):
            found.append(Move(cohort.people, cohort.role, due))
    return found


async def carry_out(act: Act, due: list[Move], **cause: object) -> None:
    """Anyone whose role was changed by hand since `due` was worked out keeps it, as if that had come second."""
    for move in due:
        after = move.after or await identities.empty_role(act.tx, act.author)
        held, gets = await require_may_give(act, move.before), await require_may_give(act, after)
        role = await roles.find(act.tx, after)
        moved = await directory_roles.give(act.tx, move.people, move.before, after)
        for people in in_records(moved):
            await act.record("role_given", role=role, before=move.before, people=people, **cause)
        await sponsors.shut_out_of_wider_role(act.tx, act.author, moved, held, gets)
    if due:
        await require_an_admin(act)
        await role_changes.end_borrowing(act.tx, act.author)


def in_records(people: list[UUID]) -> Iterator[list[UUID]]:
    return (people[start : start + _IDS_IN_A_RECORD] for start in range(0, len(people), _IDS_IN_A_RECORD))
