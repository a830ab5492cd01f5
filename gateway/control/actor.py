"""A person at work: who they are, whether they have proved presence, and the transaction that they act in."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from uuid import UUID

from gateway.catalogue.model import LiveCatalogue
from gateway.control import passwords
from gateway.control.ceremonies import Approves, Assertion, Ceremonies, Signed
from gateway.control.errors import Conflict, Forbidden, Unauthenticated, Unconfirmed
from gateway.core import permissions, tokens
from gateway.core.model import Tool
from gateway.identity.provider import Providers
from gateway.store import database, keys, organizations, passkeys, people, trail, used_forms
from gateway.store.database import Connection, Database
from gateway.store.keys import Key
from gateway.store.organizations import Organization
from gateway.store.people import User


class Control:
    """What every human action needs."""

    def __init__(self, database: Database, catalogue: LiveCatalogue, admin_url: str) -> None:
        self.database = database
        self.admin_url = admin_url
        self.providers = Providers()
        self.ceremonies = Ceremonies(admin_url)
        self.catalogue = catalogue
        self.sign_in_checker = passwords.Checker(database)
        self.presence_checker = passwords.Checker(database)

    async def actor(self, secret: str, accepted: Iterable[tokens.TokenKind], source: str) -> Actor:
        token = tokens.parse(secret)
        if token and token.kind in accepted and (found := await organizations.of_key(self.database, token.hash)):
            actor = Actor(self, found, token.hash, source)
            async with actor.reading():
                return actor
        raise _no_live_key()


class Change(Enum):
    """How a transaction stands to the gate, which commits under the organization's lock."""

    ADDS = auto()  # takes nothing away, so it shares the lock
    ALTERS = auto()  # holds it alone: when this returns, no allow can be committed under the old authority
    STOPS = auto()  # as ALTERS, but so urgent that it is committed even if the lock cannot be had


Lock = Callable[[Change], Awaitable["Act"]]


@dataclass(frozen=True, slots=True)
class Proof:
    """Of presence: a password, by the hash that it matched, or a passkey's assertion."""

    password_hash: str | None = field(default=None, repr=False)
    assertion: Assertion | None = None
    password_is_barred: bool = False

    @property
    def kind(self) -> str:
        return "passkey" if self.assertion else "password"

    async def as_of_now(self, tx: Connection, person_id: UUID) -> Proof | None:
        """None if the password has been changed, or the passkey removed, since it was checked."""
        if self.assertion:
            enrolled = {key.id for key in await passkeys.of_person(tx, person_id)}
            return self if self.assertion.passkey_id in enrolled else None
        if self.password_hash != await people.password_hash(tx, person_id):
            return None
        return replace(self, password_is_barred=await passkeys.are_required(tx))


@dataclass(frozen=True, slots=True)
class Actor:
    control: Control
    organization: Organization
    key_hash: bytes = field(repr=False)
    source: str
    proof: Proof | None = None
    form_id: UUID | None = None  # of a form that may make only one change

    async def proving(self, password: str) -> Actor:
        """The same person, now present. Slow on purpose, so it comes before any lock is taken."""
        async with self.reading() as act:
            if act.key.kind not in ("person", "sign_in"):
                return self  # a job that holds a launcher key gets no guesses at its person's password
            known = await people.password_hash(act.tx, act.me.id)
        if known is None:
            raise _has_no_password()
        buckets = [passwords.presence_bucket(act.me.id)]
        if not await self.control.presence_checker.matching(password, [known], buckets):
            raise Forbidden("presence_failed", "That is not your password.")
        return replace(self, proof=Proof(password_hash=known))

    async def proving_by_passkey(self, signed: Signed) -> Actor:
        async with self.reading() as act:
            assertion = await self.control.ceremonies.verified(act.tx, act.me.id, signed, "presence")
        return replace(self, proof=Proof(assertion=assertion))

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Act]:
        async with self.control.database.transaction(self.organization.id) as tx:
            yield await self._begin(tx)

    @asynccontextmanager
    async def changing(self, change: Change = Change.ALTERS, *, approving: bool = False) -> AsyncIterator[Act]:
        # Even where no proof is needed, since the trail would keep a signed approval beside what is none.
        if self.proof and self.proof.assertion and self.proof.assertion.approves and not approving:
            raise _signed_for_something_else()
        async with self.preparing() as (_, lock):
            act = await lock(change)
            if self.form_id and not await used_forms.use(act.tx, self.form_id, act.key.expires_at):
                raise _sent_before()
            yield act

    @asynccontextmanager
    async def preparing(self) -> AsyncIterator[tuple[Connection, Lock]]:
        """For slow work on rows that nobody else touches: the transaction, and the way to take its lock later."""
        locked = True

        async def lock(change: Change) -> Act:
            nonlocal locked
            if change is Change.STOPS:
                locked = await database.try_lock_alone(tx)
            else:
                await database.lock(tx, alone=change is Change.ALTERS)
            return await self._begin(tx)

        async with self.control.database.transaction(self.organization.id) as tx:
            yield tx, lock
        if not locked:
            # Whoever held the lock may yet commit something that this should have stopped. A repeat stops that too.
            raise Unconfirmed

    async def _begin(self, tx: Connection) -> Act:
        """Reads the person afresh, after the lock: their own authority may have just been narrowed."""
        key = await keys.find_live(tx, self.key_hash)
        me = await people.get(tx, key.user_id) if key else None
        if key is None or me is None or me.offboarded_at:
            raise _no_live_key()
        proof = await self.proof.as_of_now(tx, me.id) if self.proof else None
        tools = self.control.catalogue.current.tools(self.organization.name)
        return Act(tx, me, key, tools, proof, self.source)


@dataclass(frozen=True, slots=True)
class Act:
    tx: Connection
    me: User
    key: Key
    tools: Mapping[str, Tool]
    proof: Proof | None
    source: str

    def holds(self, permission: str) -> bool:
        return permissions.holds(self.me.permissions, permission)

    def require(self, permission: str) -> None:
        if not self.holds(permission):
            raise Forbidden("permission_required", f"This needs the permission {permission}.")

    def require_covering(self, wanted: Iterable[str], what: str) -> None:
        if not permissions.covers(self.me.permissions, wanted):
            raise Forbidden("exceeds_own_role", f"{what} holds permissions that you do not.")

    def require_presence(self, approving: Approves | None = None, *, password_will_do: bool = False) -> str:
        """The kind of proof. A passkey's approves only the calls that it signed for."""
        if self.proof is None and self.key.kind == "person" and not self.me.has_password:
            raise _has_no_password()  # so that the command line does not ask for one
        if self.proof is None:
            raise Forbidden("presence_required", 'Prove that you are present: add "presence": {"password": ...}.')
        if self.proof.password_is_barred and not password_will_do:
            raise Forbidden("passkey_required", "Your organization requires a passkey for this. Use the pages.")
        assertion = self.proof.assertion
        if assertion and approving and approving not in assertion.approves:
            raise _signed_for_something_else()
        return self.proof.kind

    @property
    def author(self) -> trail.Author:
        me = self.me
        if self.key.kind == "directory":
            name = f"Directory token {self.key.prefix} of {me.email}"
            return trail.Author("directory", me.id, name, me.role, me.permissions, self.key.prefix, source=self.source)
        kind, assertion = (self.proof.kind, self.proof.assertion) if self.proof else (None, None)
        return trail.Author(
            "person", me.id, me.email, me.role, me.permissions, self.key.prefix, kind, self.source, assertion
        )

    async def record(self, action: str, agent_id: UUID | None = None, /, **detail: object) -> UUID:
        return await trail.record_event(self.tx, action, self.author, agent_id, **detail)


def _signed_for_something_else() -> Forbidden:
    return Forbidden("presence_failed", "The passkey signed for something else. Try again.")


def _sent_before() -> Conflict:
    advice = "A secret is shown only once: if you did not copy it, revoke it and make another."
    return Conflict("form_used", f"That form was already sent, so nothing new was made. {advice}")


def _has_no_password() -> Forbidden:
    return Forbidden("passkey_required", "This needs your passkey, since you have no password here. Use the pages.")


def _no_live_key() -> Unauthenticated:
    return Unauthenticated("unauthenticated", "This needs a valid API token, as 'Authorization: Bearer <token>'.")
