"""Passkeys."""

from uuid import UUID

from gateway.admin.api.endpoint import Body, Endpoints, SignedChallenge
from gateway.admin.values import DisplayName
from gateway.control import passkeys
from gateway.control.actor import Actor
from gateway.control.ceremonies import Challenge
from gateway.store.passkeys import Passkey
from gateway.store.rows import Page

api = Endpoints()


class NewPasskey(Body, SignedChallenge):
    name: DisplayName


class PolicyChange(Body):
    require_passkeys: bool


@api.add("POST /me/challenge", 201)
async def challenge_for_presence(actor: Actor) -> Challenge:
    """Get a challenge with which a passkey proves presence, for anything but answering a request."""
    return await passkeys.presence_challenge(actor)


@api.add("POST /me/passkeys/challenge", 201)
async def challenge_for_enrolment(actor: Actor) -> Challenge:
    """Get a challenge with which to create a passkey."""
    return await passkeys.enrolment_challenge(actor)


@api.add("POST /me/passkeys", 201)
async def enrol_passkey(actor: Actor, body: NewPasskey) -> Passkey:
    """Enrol a passkey.

    Needs presence.
    """
    return await passkeys.enrol(actor, body.name, body.signed)


@api.add("GET /me/passkeys")
async def list_passkeys(actor: Actor) -> Page[Passkey]:
    """List your passkeys."""
    return Page(await passkeys.list_own(actor), None)


@api.add("DELETE /me/passkeys/{id}")
async def remove_passkey(actor: Actor, id: UUID) -> Passkey:
    """Remove one of your passkeys."""
    return await passkeys.remove(actor, id)


@api.add("POST /users/{id}/passkeys/reset")
async def reset_passkeys(actor: Actor, id: UUID, body: Body) -> Page[Passkey]:
    """Remove all of a person's passkeys, so that their password can enrol a new one.

    Needs people:manage and presence.
    """
    return Page(await passkeys.reset(actor, id), None)


@api.add("PATCH /organization")
async def set_policy(actor: Actor, body: PolicyChange) -> passkeys.Policy:
    """Require passkeys, or stop requiring them.

    Needs every permission, and presence to stop.
    """
    return await passkeys.set_policy(actor, body.require_passkeys)
