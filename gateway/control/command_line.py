"""`remit login --browser`: a person allows it on a page, and the command trades the code for an API token."""

from datetime import timedelta
from uuid import UUID

import msgspec

from gateway.control import sign_in, vouchers
from gateway.control.actor import Actor, Change, Control
from gateway.control.errors import Unauthenticated
from gateway.core.pkce import challenge_of
from gateway.core.tokens import TokenKind
from gateway.store import database, keys, people, trail

CODE_LIFE = timedelta(minutes=2)


class _Allowed(msgspec.Struct, frozen=True):
    organization_id: UUID
    sign_in_id: UUID
    life: timedelta
    proof: str


async def allow(actor: Actor, challenge: str, life: timedelta) -> str:
    """A code that is worth nothing without the challenge's verifier, which never leaves the command."""
    async with actor.changing(Change.ADDS) as act:
        allowed = _Allowed(actor.organization.id, act.key.id, life, act.require_presence())
        await act.record("command_line_allowed")
        return await vouchers.issue(act.tx, allowed, CODE_LIFE, challenge)


async def exchange(control: Control, code: str, verifier: str, source: str) -> sign_in.IssuedKey:
    refused = Unauthenticated("sign_in_failed", "That code has expired, was used, or is not yours. Sign in again.")
    async with control.database.connection() as connection:
        allowed = await vouchers.redeem(connection, code, _Allowed, challenge_of(verifier))
    if allowed is None:
        raise refused
    async with control.database.transaction(allowed.organization_id) as tx:
        await database.lock(tx, alone=False)
        signed_in = await keys.find(tx, allowed.sign_in_id)
        if signed_in is None or signed_in.revoked_at:  # as by an offboarding since
            raise refused
        person = await people.get(tx, signed_in.user_id)
        by = trail.Author("person", person.id, person.email, proof=allowed.proof, source=source)
        return await sign_in.issue_key(tx, by, TokenKind.PERSON, person.id, allowed.life)
