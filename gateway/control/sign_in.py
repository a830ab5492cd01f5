"""How a person comes by a key of their own, and gives one up."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from uuid import UUID

from gateway.control import definitions, passwords
from gateway.control.actor import Act, Actor, Change, Control
from gateway.control.errors import Forbidden, Invalid, NotFound, Unauthenticated
from gateway.core import tokens
from gateway.core.permissions import MANAGE_PEOPLE, covers
from gateway.core.tokens import TokenKind
from gateway.store import database, keys, organizations, passkeys, people, trail
from gateway.store.database import Connection
from gateway.store.keys import Key
from gateway.store.organizations import Organization
from gateway.store.people import User
from gateway.store.rows import Page, Window

TOKEN_LIFE = timedelta(days=30)
MAX_KEY_LIFE = timedelta(days=365)
SIGN_IN_LIFE = timedelta(hours=12)
# These go when the password does. Launcher keys stay, or a new password would stop every job.
_OWN_KEYS = (TokenKind.PERSON, TokenKind.SIGN_IN, TokenKind.INVITATION)


@dataclass(frozen=True, slots=True)
class IssuedKey(Key):
    token: str  # shown this once


@dataclass(frozen=True, slots=True)
class Me(User):
    organization: str
    passkeys: int
    passkeys_required: bool
    definitions_to_review: int


async def issue_key(
    tx: Connection,
    by: trail.Author,
    kind: TokenKind,
    person_id: UUID,
    life: timedelta,
    agent_id: UUID | None = None,
    writes_enabled: bool = True,
) -> IssuedKey:
    token = tokens.mint(kind)
    key = await keys.create(tx, token, by.id, person_id, life, agent_id, writes_enabled)
    await trail.record_event(tx, "key_issued", by, agent_id, key=key)
    return IssuedKey(**asdict(key), token=token.text)


async def sign_in(
    control: Control, email: str, password: str, organization: str | None, kind: TokenKind, life: timedelta, source: str
) -> IssuedKey:
    """The same refusal, in the same time, whether it is the address or the password that is wrong."""
    accounts: dict[str, tuple[Organization, User]] = {}  # by password hash
    for candidate in await organizations.of_email(control.database, email):
        if organization in (None, candidate.name):
            async with control.database.transaction(candidate.id) as tx:
                person = await people.find_by_email(tx, email)
                if person and (known := await people.password_hash(tx, person.id)):
                    accounts[known] = candidate, person

    wrong = Unauthenticated("sign_in_failed", "The e-mail address or the password is wrong.")
    matches = await control.sign_in_checker.matching(password, list(accounts), passwords.sign_in_buckets(email, source))
    if not matches:
        raise wrong
    if len(matches) > 1:
        names = ", ".join(accounts[known][0].name for known in matches)
        raise Invalid("organization_required", f"You belong to several organizations. Name one: {names}.")

    home, person = accounts[matches[0]]
    async with control.database.transaction(home.id) as tx:
        await database.lock(tx, alone=False)
        if await people.password_hash(tx, person.id) != matches[0]:
            raise wrong
        if await passkeys.are_required(tx) and await passkeys.of_person(tx, person.id):
            raise Forbidden(
                "passkey_required", "Your organization requires passkeys. Sign in with yours, on the pages."
            )
        by = trail.Author("person", person.id, person.email, proof="password", source=source)
        return await issue_key(tx, by, kind, person.id, life)


async def me(actor: Actor) -> Me:
    async with actor.reading() as act:
        return Me(
            **asdict(act.me),
            organization=actor.organization.name,
            passkeys=len(await passkeys.of_person(act.tx, act.me.id)),
            passkeys_required=await passkeys.are_required(act.tx),
            definitions_to_review=await definitions.count_waiting(act),
        )


async def create_token(actor: Actor, life: timedelta) -> IssuedKey:
    """For someone who is signed in already, and may have no password that counts."""
    async with actor.changing(Change.ADDS) as act:
        act.require_presence()
        return await issue_key(act.tx, act.author, TokenKind.PERSON, act.me.id, life)


async def list_tokens(actor: Actor, window: Window) -> Page[Key]:
    async with actor.reading() as act:
        return await keys.page_of_person(act.tx, window, act.me.id)


async def revoke_token(actor: Actor, key_id: UUID) -> Key:
    """One's own; or, with `people:manage`, that of anyone whose role one's own covers."""
    async with actor.changing(Change.STOPS) as act:
        key = await keys.find(act.tx, key_id)
        if key is None or key.kind != "person" or not (key.user_id == act.me.id or act.holds(MANAGE_PEOPLE)):
            raise NotFound("token")
        act.require_covering((await people.get(act.tx, key.user_id)).permissions, "The token's holder")
        return await revoke_key(act, key)


async def sign_out(actor: Actor) -> None:
    async with actor.changing(Change.STOPS) as act:
        await revoke_key(act, act.key)


async def revoke_key(act: Act, key: Key) -> Key:
    if key.revoked_at is None:
        await act.record("key_revoked", key.agent_id, key=key)
    return await keys.revoke(act.tx, key.id)


async def set_own_password(actor: Actor, password: str) -> User:
    """Takes presence, or an invitation. Other tokens and sign-ins stop working; passkeys and launcher keys stay."""
    new_hash = await passwords.hash_new(password)
    async with actor.changing() as act:
        if act.me.is_linked and not act.me.has_password:
            # It would be a way in that the provider could not close.
            raise Forbidden("provider_required", "You sign in at your organization's provider, and have no password.")
        invited = act.key.kind == "invitation"
        if invited:
            await _require_standing_inviter(act)
        else:
            act.require_presence()
        await people.set_password_hash(act.tx, act.me.id, new_hash)
        revoked = await keys.revoke_all(act.tx, act.me.id, _OWN_KEYS, sparing=None if invited else act.key.id)
        await act.record("password_set", keys_revoked=revoked)
        return await people.get(act.tx, act.me.id)


async def _require_standing_inviter(act: Act) -> None:
    """Whoever made an invitation has seen its link, so it is good only while they could make it again."""
    inviter = await people.find(act.tx, act.key.issued_by) if act.key.issued_by else None
    if not inviter or inviter.offboarded_at or not covers(inviter.permissions, [MANAGE_PEOPLE, *act.me.permissions]):
        raise Unauthenticated("unauthenticated", "This invitation no longer holds. Ask for a new link.")
