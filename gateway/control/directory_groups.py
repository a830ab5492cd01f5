"""A directory's groups. A change to one settles the roles of the people whom it names, in the same transaction."""

from collections.abc import Callable
from dataclasses import dataclass, field
from uuid import UUID

from gateway.catalogue.identity import Identity
from gateway.control import directory
from gateway.control.actor import Act, Actor, Change, Lock
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.store import directory_groups
from gateway.store.database import Connection
from gateway.store.directory import Found, Search
from gateway.store.directory_groups import Group, Label


@dataclass(slots=True)
class Membership:
    """A change to a group's members, which can be built without knowing who they are."""

    joining: set[UUID] = field(default_factory=set)
    leaving: set[UUID] = field(default_factory=set)
    nobody_else: bool = False

    def add(self, people: set[UUID]) -> None:
        self.joining |= people
        self.leaving -= people

    def remove(self, people: set[UUID]) -> None:
        self.joining -= people
        self.leaving |= people

    def replace(self, people: set[UUID]) -> None:
        self.joining, self.leaving, self.nobody_else = set(people), set(), True


async def search(actor: Actor, wanted: Search, *, members: bool) -> Found[Group]:
    async with directory.reading(actor) as tx:
        found = await directory_groups.GROUPS.page(tx, wanted)
        return Found(await directory_groups.with_members(tx, found.items), found.total) if members else found


async def create(actor: Actor, label: Label, membership: Membership) -> UUID:
    async with directory.changing(actor) as (tx, lock):
        await _require_unnamed(tx, label, None)
        group_id = await directory_groups.create(tx, label)
        await _change(tx, lock, directory.identity_of(actor), group_id, None, label, membership)
        return group_id


async def update(actor: Actor, group_id: UUID, relabel: Callable[[Group], Label], membership: Membership) -> None:
    identity = directory.identity_of(actor)
    async with directory.changing(actor) as (tx, lock):
        group = await _existing(tx, group_id)
        label = relabel(group)
        # In many directories whoever owns a group can rename it, but cannot have a new one sent here.
        if _role_of(identity, label) not in (None, _role_of(identity, group.label)):
            raise Forbidden("mapped_name", "A group cannot be renamed into a role. Delete it here, and send it anew.")
        await _require_unnamed(tx, label, group_id)
        await directory_groups.update(tx, group_id, label)
        await _change(tx, lock, identity, group_id, group.label, label, membership)


async def delete(actor: Actor, group_id: UUID) -> None:
    async with directory.changing(actor) as (tx, lock):
        group = await _existing(tx, group_id)
        await _change(tx, lock, directory.identity_of(actor), group_id, group.label, None, Membership(nobody_else=True))
        await directory_groups.delete(tx, group_id)


async def _change(
    tx: Connection,
    lock: Lock,
    identity: Identity,
    group_id: UUID,
    before: Label | None,
    after: Label | None,
    membership: Membership,
) -> None:
    """Members are written before the organization's lock is taken, so calls wait only while roles change."""
    old_role, new_role = _role_of(identity, before), _role_of(identity, after)
    leaving = membership.leaving
    if membership.nobody_else:
        leaving = set(await directory_groups.members(tx, group_id)) - membership.joining
    left = await directory_groups.remove(tx, group_id, leaving)
    joined = await directory_groups.add(tx, group_id, membership.joining)
    # Those who were in it already count too: sending a group again is how a change to the file takes effect.
    stayed = membership.joining if old_role == new_role else await directory_groups.members(tx, group_id)
    concerned, mapped = {*left, *stayed}, bool(old_role or new_role)

    due = await directory.moves(tx, identity, concerned, mapped=mapped)
    act = await lock(Change.ALTERS if due else Change.ADDS)
    for role in filter(None, {old_role, new_role}):
        await directory.require_may_give(act, role)
    await _record(act, group_id, before, after, joined, left)
    await directory.carry_out(act, due, group_id=group_id)


async def _record(
    act: Act, group_id: UUID, before: Label | None, after: Label | None, joined: list[UUID], left: list[UUID]
) -> None:
    if before != after:
        action = "group_added" if before is None else "group_deleted" if after is None else "group_renamed"
        await act.record(action, group_id=group_id, group=after, before=before)
    for action, everyone in (("group_joined", joined), ("group_left", left)):
        for people in directory.in_records(everyone):
            await act.record(action, group_id=group_id, group=after or before, people=people)


def _role_of(identity: Identity, label: Label | None) -> str | None:
    return identity.role_for([label.name], [label.external_id] if label.external_id else []) if label else None


async def _existing(tx: Connection, group_id: UUID) -> Group:
    group = await directory_groups.find(tx, group_id)
    if group is None:
        raise NotFound("group")
    return group


async def _require_unnamed(tx: Connection, label: Label, but: UUID | None) -> None:
    namesake = await directory_groups.find_by_name(tx, label.name)
    if namesake and namesake.id != but:
        raise Conflict("name_taken", "There is already a group with that displayName.")
