"""Signing in at an organization's OpenID provider.

An attempt is a voucher in the browser's cookie. The state, the nonce and the PKCE verifier all derive from it, so
only the browser that began an attempt can end it, and only once.
"""

import hmac
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from uuid import UUID

import msgspec

from gateway import logs
from gateway.catalogue.identity import Identity, Oidc
from gateway.control import claimed_roles, passkeys, passwords, sign_in, vouchers
from gateway.control.actor import Actor, Change, Control
from gateway.control.errors import Forbidden, NotFound, Unauthenticated
from gateway.core.tokens import TokenKind
from gateway.identity.code_flow import CodeFlow
from gateway.identity.errors import InvalidToken, ProviderUnavailable
from gateway.identity.provider import LEEWAY_SECONDS
from gateway.store import database, identities, organizations, trail
from gateway.store.database import Connection
from gateway.store.people import User

ATTEMPT_LIFE = timedelta(minutes=10)
CALLBACK_PATH = "/sign-in/oidc/{organization}/callback"  # one for each, so that providers cannot be mixed up


class Attempt(msgspec.Struct, frozen=True):
    organization_id: UUID
    next_path: str
    afresh: bool  # to enrol a first passkey, and not to sign in
    began_at: float


@dataclass(frozen=True, slots=True)
class Begun:
    url: str
    voucher: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Answer:
    """What the provider said of the person, verified."""

    attempt: Attempt
    identity: Identity
    claims: dict[str, Any] = field(repr=False)


def offered_by(control: Control) -> list[str]:
    return [name for name, identity in control.catalogue.current.identities.items() if identity.oidc]


async def begin(control: Control, organization: str, next_path: str, source: str, *, afresh: bool = False) -> Begun:
    oidc = control.catalogue.current.identity(organization).oidc
    home = next((it for it in await organizations.everyone(control.database) if it.name == organization), None)
    if oidc is None or home is None:
        raise NotFound("page")
    async with control.database.connection() as connection:
        await passwords.count_challenge(connection, source)
        attempt = Attempt(home.id, next_path, afresh, time.time())
        voucher = await vouchers.issue(connection, attempt, ATTEMPT_LIFE, _party(organization, oidc))
    with _refusing(organization):
        return Begun(await _flow(control, organization, oidc, voucher).authorization_url(afresh=afresh), voucher)


async def answer(control: Control, organization: str, voucher: str, reply: Mapping[str, str]) -> Answer:
    """`reply` is the query that the browser came back with."""
    identity = control.catalogue.current.identity(organization)
    if identity.oidc is None:
        raise NotFound("page")
    flow, attempt = _flow(control, organization, identity.oidc, voucher), None
    if hmac.compare_digest(reply.get("state", "").encode(errors="replace"), flow.state.encode()):
        async with control.database.connection() as connection:
            attempt = await vouchers.redeem(connection, voucher, Attempt, _party(organization, identity.oidc))
    if attempt is None:
        raise _failed("That sign-in has expired, was used, or began in another browser. Try again.")
    if not reply.get("code"):
        raise _failed("The provider did not sign you in.")
    with _refusing(organization):
        return Answer(attempt, identity, await flow.claims(reply["code"], reply.get("iss")))


async def sign_in_with(control: Control, answer: Answer, source: str) -> sign_in.IssuedKey:
    async with control.database.transaction(answer.attempt.organization_id) as tx:
        known = await identities.linked_person(tx, answer.claims["iss"], answer.claims["sub"])
        linking = known is None or known.offboarded_at is not None
        alone = linking or answer.identity.groups_in(answer.claims) is not None  # either may narrow
        await database.lock(tx, alone=alone)
        try:
            person = await identities.resolve(
                tx, answer.claims, create_people=answer.identity.create_people, source=source, alone=alone
            )
        except identities.Unresolved as unresolved:
            logs.info("sign_in_refused", reason=unresolved.reason, subject=answer.claims["sub"])
            raise _failed(str(unresolved)) from None
        await _follow_groups(tx, answer, person, source)
        by = trail.Author("person", person.id, person.email, proof="provider", source=source)
        return await sign_in.issue_key(tx, by, TokenKind.SIGN_IN, person.id, sign_in.SIGN_IN_LIFE)


async def vouch_for_first_passkey(actor: Actor, answer: Answer) -> str:
    """A voucher for `passkeys.enrol`, if the very person who is signed in here has just authenticated there."""
    claims, attempt = answer.claims, answer.attempt
    authenticated_at = claims.get("auth_time")
    if not isinstance(authenticated_at, int | float) or not (
        attempt.began_at - LEEWAY_SECONDS <= authenticated_at <= time.time() + LEEWAY_SECONDS
    ):
        raise Forbidden("presence_failed", "The provider did not say that you signed in just now (auth_time).")
    async with actor.changing(Change.ALTERS) as act:
        person = await identities.linked_person(act.tx, claims["iss"], claims["sub"])
        if attempt.organization_id != actor.organization.id or person is None or person.id != act.me.id:
            raise Forbidden("presence_failed", "You signed in at the provider as someone else. Try again.")
        await _follow_groups(act.tx, answer, person, actor.source)
        return await passkeys.vouch_for_first(act)


async def _follow_groups(tx: Connection, answer: Answer, person: User, source: str) -> None:
    if (groups := answer.identity.groups_in(answer.claims)) is not None:
        by = identities.author(answer.claims, source)
        await claimed_roles.follow(tx, by, person, answer.identity, groups)


def _flow(control: Control, organization: str, oidc: Oidc, voucher: str) -> CodeFlow:
    redirect_uri = control.admin_url + CALLBACK_PATH.format(organization=organization)
    state, nonce, verifier = (vouchers.derived(voucher, purpose) for purpose in ("state", "nonce", "verifier"))
    return CodeFlow(control.providers[oidc.issuer], oidc, redirect_uri, state, nonce, verifier)


def _party(organization: str, oidc: Oidc) -> str:
    """An attempt ends with the provider that it began with, even across a reload."""
    return f"{organization} {oidc.issuer}"


@contextmanager
def _refusing(organization: str) -> Iterator[None]:
    try:
        yield
    except InvalidToken as invalid:
        logs.warning("id_token_refused", organization=organization, why=str(invalid))
        raise _failed(f"The provider's answer was refused: {invalid}.") from None
    except ProviderUnavailable as trouble:
        logs.warning("sign_in_unavailable", organization=organization, why=str(trouble))
        raise _failed(f"The provider cannot be used now: {trouble}.") from None


def _failed(why: str) -> Unauthenticated:
    return Unauthenticated("sign_in_failed", why)
