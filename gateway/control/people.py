"""Adding, changing and offboarding people. Nobody edits a person whose role exceeds their own."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from uuid import UUID

from gateway.control import passwords
from gateway.control.actor import Act, Actor, Change
from gateway.control.errors import Conflict, Forbidden, Invalid, NotFound
from gateway.control.roles import require_an_admin
from gateway.control.sign_in import issue_key
from gateway.core.permissions import EVERYTHING, MANAGE_PEOPLE, MANAGE_WORKLOADS, covers
from gateway.core.tokens import TokenKind
from gateway.store import credentials, keys, passkeys, people, role_changes, roles, sponsors, workloads
from gateway.store.people import User
from gateway.store.roles import Role
from gateway.store.rows import Page, Window

INVITATION_LIFE = timedelta(days=7)


@dataclass(frozen=True, slots=True)
class NewUser(User):
    invitation_token: str | None  # shown this once


async def create(actor: Actor, email: str, role_name: str, password: str | None) -> NewUser:
    password_hash = None if password is None else await passwords.hash_new(password)
    async with actor.changing() as act:
        act.require(MANAGE_PEOPLE)
        await _assignable_role(act, role_name)
        act.require_presence()
        await require_unused(act, email)
        person = await people.create(act.tx, email, role_name, password_hash)
        await act.record("person_added", person=person)
        return await _invited(act, person)


async def invite_again(actor: Actor, person_id: UUID) -> NewUser:
    """Only until they have joined: after that, it would hand their account to whoever asked."""
    async with actor.changing() as act:
        person = await editable(act, person_id)
        act.require_presence()
        if person.has_joined or person.offboarded_at:
            raise Conflict("not_invited", "This person has already joined, or has left.")
        return await _invited(act, person)


async def update(actor: Actor, person_id: UUID, email: str | None, role_name: str | None) -> User:
    async with actor.changing() as act:
        before = await editable(act, person_id)
        if before.offboarded_at:
            raise Conflict("offboarded", "This person has left. Add them anew if they are back.")
        role = await _assignable_role(act, role_name or before.role)
        renamed = email not in (None, before.email)
        if renamed:
            require_may_readdress(act)
        if renamed or not covers(before.permissions, role.permissions):
            act.require_presence()
        if email and renamed:
            await keys.revoke_all(act.tx, person_id, [TokenKind.INVITATION])  # it went to the old address
            await require_unused(act, email)
        person = await people.update(act.tx, person_id, email or before.email, role.name)
        await require_an_admin(act)
        await act.record("person_changed", person=person, before=before)
        await role_changes.end_borrowing(act.tx, act.author)
        return person


def require_may_readdress(act: Act) -> None:
    """A provider and a directory both find a person by their address, so whoever sets it chooses who they are."""
    if not act.holds(EVERYTHING):
        mend = "Ask an admin, or offboard the person and add the right address."
        raise Forbidden("permission_required", f"Changing an address needs the permission {EVERYTHING}. {mend}")


async def offboard(actor: Actor, person_id: UUID) -> User:
    async with actor.changing(Change.STOPS) as act:
        return await offboard_in(act, person_id)


async def offboard_in(act: Act, person_id: UUID) -> User:
    person = await editable(act, person_id)
    by_hand = act.key.kind != "directory"
    await people.offboard(act.tx, person_id, by_hand=by_hand)
    await require_an_admin(act)
    await passkeys.remove(act.tx, person_id)
    agents = await workloads.revoke_all_of(act.tx, person_id)
    # An operator may have minted for other people's agents too, and would still hold those.
    await credentials.revoke_minted_by(act.tx, act.author, person_id)
    revoked = await keys.revoke_all(act.tx, person_id)
    if person.offboarded_at is None or (by_hand and not person.offboarded_by_hand) or agents or revoked:
        await act.record("person_offboarded", person=person, agents_revoked=agents, keys_revoked=revoked)
    return await people.get(act.tx, person_id)


async def show(actor: Actor, person_id: UUID) -> User:
    async with actor.reading() as act:
        _require_directory(act)
        return await _existing(act, person_id)


async def list_all(actor: Actor, window: Window, email: str | None) -> Page[User]:
    async with actor.reading() as act:
        _require_directory(act)
        return await people.page(act.tx, window, email)


def _require_directory(act: Act) -> None:
    """Operators may look people up too, to give agents to them."""
    if not act.holds(MANAGE_WORKLOADS):
        act.require(MANAGE_PEOPLE)


async def _invited(act: Act, person: User) -> NewUser:
    await sponsors.note(act.tx, person.id, act.me.permissions)
    token = None
    if not person.has_password:
        await keys.revoke_all(act.tx, person.id, [TokenKind.INVITATION])
        token = (await issue_key(act.tx, act.author, TokenKind.INVITATION, person.id, INVITATION_LIFE)).token
    return NewUser(**asdict(person), invitation_token=token)


async def _existing(act: Act, person_id: UUID) -> User:
    person = await people.find(act.tx, person_id)
    if person is None:
        raise NotFound("person")
    return person


async def editable(act: Act, person_id: UUID) -> User:
    act.require(MANAGE_PEOPLE)
    person = await _existing(act, person_id)
    act.require_covering(person.permissions, "This person")
    return person


async def _assignable_role(act: Act, name: str) -> Role:
    role = await roles.find(act.tx, name)
    if role is None:
        raise Invalid("unknown_role", f"There is no role named {name}. Create it first.")
    act.require_covering(role.permissions, f"The role {name}")
    return role


async def require_unused(act: Act, email: str) -> None:
    if await people.find_by_email(act.tx, email):
        raise Conflict("email_taken", f"Someone here already has the address {email}.")
