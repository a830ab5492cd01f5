"""Tokens, roles and people."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Annotated
from uuid import UUID

from gateway.admin.api.endpoint import Body, Endpoints, Listing, seconds_up_to
from gateway.admin.context import Context
from gateway.admin.values import Email, Grants, NewPassword, OrganizationName, Password, RoleName
from gateway.control import people, roles, sign_in
from gateway.control.actor import Actor
from gateway.control.errors import Invalid
from gateway.control.sign_in import MAX_KEY_LIFE, TOKEN_LIFE, IssuedKey, Me
from gateway.core.tokens import TokenKind
from gateway.store.keys import Key
from gateway.store.people import User
from gateway.store.roles import Role
from gateway.store.rows import Page

api = Endpoints()


class NewToken(Body):
    email: Email
    password: Password
    organization: OrganizationName | None = None
    ttl_seconds: Annotated[int, seconds_up_to(MAX_KEY_LIFE)] = int(TOKEN_LIFE.total_seconds())


class PasswordChange(Body):
    password: NewPassword


class RoleChange(Body):
    name: RoleName | None = None
    permissions: Grants


class NewRole(RoleChange):
    name: RoleName


class NewPerson(Body):
    email: Email
    role: RoleName
    password: NewPassword | None = None


class PersonChange(Body):
    email: Email | None = None
    role: RoleName | None = None


class PeopleListing(Listing):
    email: Email | None = None


@dataclass(frozen=True, slots=True)
class InvitedUser(people.NewUser):
    invitation_url: str | None


@api.add("POST /tokens", 201, keys=())
async def create_token(context: Context, source: str, body: NewToken) -> IssuedKey:
    """Trade an e-mail address and a password for an API token."""
    life = timedelta(seconds=body.ttl_seconds)
    return await sign_in.sign_in(
        context.control, body.email, body.password, body.organization, TokenKind.PERSON, life, source
    )


@api.add("GET /tokens")
async def list_tokens(actor: Actor, query: Listing) -> Page[Key]:
    """List your API tokens."""
    return await sign_in.list_tokens(actor, query.window)


@api.add("DELETE /tokens/{id}")
async def revoke_token(actor: Actor, id: UUID) -> Key:
    """Revoke an API token."""
    return await sign_in.revoke_token(actor, id)


@api.add("GET /me")
async def show_me(actor: Actor) -> Me:
    """Show who you are and what your role holds."""
    return await sign_in.me(actor)


@api.add("PUT /me/password", keys=(TokenKind.PERSON, TokenKind.INVITATION))
async def set_password(actor: Actor, body: PasswordChange) -> User:
    """Set your own password.

    Needs presence, unless the bearer is an invitation. Your other tokens and sign-ins are revoked.
    """
    return await sign_in.set_own_password(actor, body.password)


@api.add("POST /roles", 201)
async def create_role(actor: Actor, body: NewRole) -> Role:
    """Create a role.

    Needs people:manage and presence.
    """
    return await roles.create(actor, body.name, body.permissions)


@api.add("GET /roles")
async def list_roles(actor: Actor, query: Listing) -> Page[Role]:
    """List the roles.

    Needs people:manage.
    """
    return await roles.list_all(actor, query.window)


@api.add("PATCH /roles/{name}")
async def change_role(actor: Actor, name: RoleName, body: RoleChange) -> Role:
    """Replace a role's permissions.

    Needs people:manage, and presence if it adds any.
    """
    if body.name not in (None, name):
        raise Invalid("invalid_request", "A role's name never changes. Create a new role.")
    return await roles.update(actor, name, body.permissions)


@api.add("POST /users", 201)
async def add_person(actor: Actor, context: Context, body: NewPerson) -> InvitedUser:
    """Add a person, with a password or an invitation link.

    Needs people:manage and presence.
    """
    return _with_link(context, await people.create(actor, body.email, body.role, body.password))


@api.add("GET /users")
async def list_people(actor: Actor, query: PeopleListing) -> Page[User]:
    """List people.

    Needs people:manage or workloads:manage.
    """
    return await people.list_all(actor, query.window, query.email)


@api.add("GET /users/{id}")
async def show_person(actor: Actor, id: UUID) -> User:
    """Show a person.

    Needs people:manage or workloads:manage.
    """
    return await people.show(actor, id)


@api.add("PATCH /users/{id}")
async def change_person(actor: Actor, id: UUID, body: PersonChange) -> User:
    """Change a person's role or address.

    Needs people:manage, and presence for a wider role. A new address needs presence and every permission.
    """
    return await people.update(actor, id, body.email, body.role)


@api.add("DELETE /users/{id}")
async def offboard_person(actor: Actor, id: UUID) -> User:
    """Offboard a person: revoke their agents, tokens and sign-ins.

    Needs people:manage.
    """
    return await people.offboard(actor, id)


@api.add("POST /users/{id}/invitation", 201)
async def invite_again(actor: Actor, context: Context, id: UUID, body: Body) -> InvitedUser:
    """Replace the invitation link of someone who has not joined yet.

    Needs people:manage and presence.
    """
    return _with_link(context, await people.invite_again(actor, id))


def _with_link(context: Context, person: people.NewUser) -> InvitedUser:
    token = person.invitation_token
    return InvitedUser(**asdict(person), invitation_url=token and context.invitation_url(token))
