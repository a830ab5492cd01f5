"""Enrolling and removing passkeys, signing in with one, and requiring them."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

import msgspec
from webauthn.helpers import bytes_to_base64url

from gateway.control import passwords, people, sign_in, vouchers
from gateway.control.actor import Act, Actor, Change, Control
from gateway.control.ceremonies import Challenge, Signed
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.core.permissions import EVERYTHING
from gateway.core.tokens import TokenKind
from gateway.store import database, keys, passkeys, trail
from gateway.store import people as stored_people
from gateway.store.passkeys import Passkey

MAX_PASSKEYS = 20
FRESH_SIGN_IN_LIFE = timedelta(minutes=5)


class _FreshSignIn(msgspec.Struct, frozen=True):
    """At the provider. It counts only with the sign-in here that it was vouched to."""


@dataclass(frozen=True, slots=True)
class Policy:
    require_passkeys: bool


async def enrolment_challenge(actor: Actor) -> Challenge:
    async with actor.reading() as act:
        await passwords.count_challenge(act.tx, str(act.me.id))
        return await actor.control.ceremonies.enrolment_challenge(act.tx, actor.organization.id, act.me)


async def vouch_for_first(act: Act) -> str:
    """For someone who has just authenticated at the provider."""
    await _require_no_other_proof(act)
    return await vouchers.issue(act.tx, _FreshSignIn(), FRESH_SIGN_IN_LIFE, str(act.key.id))


async def _require_no_other_proof(act: Act) -> None:
    if act.me.has_password or await passkeys.of_person(act.tx, act.me.id):
        raise Forbidden("presence_failed", "You have a passkey or a password here. Confirm with that.")


async def enrol(actor: Actor, name: str, signed: Signed, voucher: str | None = None) -> Passkey:
    """Enrolling the first is all that a voucher is good for; and a password too, where passkeys are required."""
    async with actor.changing() as act:
        enrolled = await passkeys.of_person(act.tx, act.me.id)
        if voucher:
            await _require_no_other_proof(act)
            if await vouchers.redeem(act.tx, voucher, _FreshSignIn, str(act.key.id)) is None:
                raise Forbidden("presence_failed", "Your sign-in at the provider is no longer fresh. Try again.")
        proof = "provider" if voucher else act.require_presence(password_will_do=not enrolled)
        if len(enrolled) >= MAX_PASSKEYS:
            raise Conflict("too_many_passkeys", f"You have {MAX_PASSKEYS} passkeys. Remove one first.")
        made = await actor.control.ceremonies.enrolled(act.tx, act.me.id, signed)
        public_key = made.credential_public_key
        passkey = await passkeys.create(act.tx, act.me.id, name, made.credential_id, public_key, made.sign_count)
        if passkey is None:
            raise Conflict("passkey_exists", "You have enrolled that passkey already.")
        by, shown = msgspec.structs.replace(act.author, proof=proof), bytes_to_base64url(public_key)
        await trail.record_event(act.tx, "passkey_enrolled", by, None, passkey=passkey, public_key=shown)
        return passkey


async def list_own(actor: Actor) -> list[Passkey]:
    async with actor.reading() as act:
        return await passkeys.of_person(act.tx, act.me.id)


async def remove(actor: Actor, passkey_id: UUID) -> Passkey:
    async with actor.changing() as act:
        removed = await passkeys.remove(act.tx, act.me.id, passkey_id)
        if not removed:
            raise NotFound("passkey")
        # With none left, a password or a sign-in at the provider could enrol another, and so stand in for a passkey.
        needed = not act.me.has_password or await passkeys.are_required(act.tx)
        if needed and not await passkeys.of_person(act.tx, act.me.id):
            why = "Your organization requires passkeys" if act.me.has_password else "You have no password"
            mend = "Enrol another first; if it is lost, ask an admin to reset your passkeys."
            raise Conflict("last_passkey", f"{why}, and this passkey is your last. {mend}")
        revoked = await keys.revoke_all(act.tx, act.me.id, [TokenKind.SIGN_IN], sparing=act.key.id)
        await act.record("passkeys_removed", person=act.me.email, passkeys=removed, keys_revoked=revoked)
        return removed[0]


async def reset(actor: Actor, person_id: UUID) -> list[Passkey]:
    """For someone who has lost theirs. It widens, since their password can then enrol one."""
    async with actor.changing() as act:
        person = await people.editable(act, person_id)
        act.require_presence()
        removed = await passkeys.remove(act.tx, person.id)
        # Whoever found the device may be signed in by it.
        revoked = await keys.revoke_all(act.tx, person.id, [TokenKind.SIGN_IN, TokenKind.PERSON], sparing=act.key.id)
        await act.record("passkeys_removed", person=person.email, passkeys=removed, keys_revoked=revoked)
        return removed


async def set_policy(actor: Actor, require_passkeys: bool) -> Policy:
    async with actor.changing(Change.ALTERS) as act:
        act.require(EVERYTHING)
        if require_passkeys and not await passkeys.of_person(act.tx, act.me.id):
            raise Conflict("no_passkey", "Enrol a passkey of your own first, to see that they work here.")
        if not require_passkeys and await passkeys.are_required(act.tx):
            act.require_presence()
        await passkeys.set_required(act.tx, require_passkeys)
        await act.record("passkey_policy_set", require_passkeys=require_passkeys)
        return Policy(require_passkeys)


async def presence_challenge(actor: Actor) -> Challenge:
    async with actor.reading() as act:
        await passwords.count_challenge(act.tx, str(act.me.id))
        return await actor.control.ceremonies.challenge(act.tx, act.me.id)


async def sign_in_challenge(control: Control, source: str) -> Challenge:
    async with control.database.connection() as connection:
        await passwords.count_challenge(connection, source)
        return await control.ceremonies.challenge(connection, None)


async def sign_in_with(control: Control, signed: Signed, source: str) -> sign_in.IssuedKey:
    organization_id, person_id = control.ceremonies.claimed_owner(signed)
    async with control.database.transaction(organization_id) as tx:
        await database.lock(tx, alone=False)
        assertion = await control.ceremonies.verified(tx, person_id, signed, "sign_in")
        person = await stored_people.get(tx, person_id)
        if not person.has_password:  # or the provider could neither keep them out nor change their role
            raise Forbidden("provider_required", "Use single sign-on. Your passkey is for approving and confirming.")
        by = trail.Author("person", person.id, person.email, proof="passkey", source=source, assertion=assertion)
        return await sign_in.issue_key(tx, by, TokenKind.SIGN_IN, person.id, sign_in.SIGN_IN_LIFE)
