"""Roles. Nobody puts into one what they lack, or edits one that exceeds their own."""

from gateway.control.actor import Act, Actor, Change
from gateway.control.errors import Conflict, NotFound
from gateway.core.permissions import MANAGE_PEOPLE, covers
from gateway.store import people, role_changes, roles
from gateway.store.roles import Role
from gateway.store.rows import Page, Window


async def create(actor: Actor, name: str, permissions: list[str]) -> Role:
    async with actor.changing(Change.ADDS) as act:
        act.require(MANAGE_PEOPLE)
        act.require_covering(permissions, "The role")
        _require_fit(name, permissions)
        act.require_presence()
        role = await roles.create(act.tx, name, permissions)
        if role is None:
            raise Conflict("role_exists", f"There is already a role named {name}.")
        await act.record("role_created", role=role)
        return role


async def update(actor: Actor, name: str, permissions: list[str]) -> Role:
    async with actor.changing() as act:
        before = await _managed(act, name)
        act.require_covering([*before.permissions, *permissions], "The role")
        _require_fit(name, permissions)
        if not covers(before.permissions, permissions):
            act.require_presence()
        role = await roles.set_permissions(act.tx, name, permissions)
        await require_an_admin(act)
        await act.record("role_changed", role=role, before=before.permissions)
        await role_changes.end_borrowing(act.tx, act.author)
        return role


def _require_fit(name: str, permissions: list[str]) -> None:
    if name == roles.NO_ACCESS and permissions:
        mend = "Map a group to another role instead."
        raise Conflict("role_reserved", f"Newcomers get the role {name}, so it can hold nothing. {mend}")


async def show(actor: Actor, name: str) -> Role:
    async with actor.reading() as act:
        return await _managed(act, name)


async def _managed(act: Act, name: str) -> Role:
    act.require(MANAGE_PEOPLE)
    role = await roles.find(act.tx, name)
    if role is None:
        raise NotFound("role")
    return role


async def list_all(actor: Actor, window: Window) -> Page[Role]:
    async with actor.reading() as act:
        act.require(MANAGE_PEOPLE)
        return await roles.page(act.tx, window)


async def require_an_admin(act: Act) -> None:
    """Called after a change, which it undoes by raising."""
    if not await people.has_admin(act.tx):
        raise Conflict("last_admin", "That would leave nobody who holds every permission. Add another admin first.")
