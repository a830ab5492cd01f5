"""An agent's credentials and sessions."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Act, Actor, Change
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.core import tokens
from gateway.core.model import CredentialKind
from gateway.store import credentials, sessions
from gateway.store.credentials import Credential
from gateway.store.rows import Page, Window
from gateway.store.sessions import Session
from gateway.store.workloads import Agent

MAX_OVERLAP = timedelta(minutes=5)


@dataclass(frozen=True, slots=True)
class MintedCredential(Credential):
    token: str  # shown this once
    session: Session | None


async def mint(
    actor: Actor, id_or_key: str, kind: CredentialKind, writes_enabled: bool, life: timedelta, purpose: str | None
) -> MintedCredential:
    """The one thing that a launcher key can do. It acts as its person, whose standing is checked each time."""
    async with actor.changing(Change.ADDS) as act:
        agent = await ownership.visible(act, id_or_key)
        if act.key.agent_id not in (None, agent.id):
            raise NotFound("agent")
        if writes_enabled and not act.key.writes_enabled:
            raise Forbidden("writes_off", "This launcher key mints only credentials with writes off.")
        await require_may_arm(act, agent)
        token = tokens.mint(tokens.CREDENTIAL_KINDS[kind])
        credential = await credentials.create(act.tx, agent.id, token, kind, writes_enabled, life, act.key.id)
        await act.record("credential_minted", agent.id, credential=credential)
        session = await sessions.begin(act.tx, act.author, agent.id, credential.id, purpose, None) if purpose else None
        return MintedCredential(**asdict(credential), token=token.text, session=session)


async def rotate(actor: Actor, id_or_key: str, credential_id: UUID, overlap: timedelta) -> MintedCredential:
    async with actor.changing() as act:
        agent = await ownership.visible(act, id_or_key)
        credential = await _existing(act, agent, credential_id)
        await require_may_arm(act, agent)
        token = tokens.mint(tokens.CREDENTIAL_KINDS[credential.kind], credential.prefix)
        if not await credentials.rotate(act.tx, credential.id, token, overlap, act.key.id):
            raise Conflict("credential_dead", "This credential has expired or was revoked. Mint a new one.")
        credential = await _existing(act, agent, credential_id)
        await act.record("credential_rotated", agent.id, credential=credential, overlap=overlap.total_seconds())
        session = await sessions.newest_live(act.tx, credential.id)
        return MintedCredential(**asdict(credential), token=token.text, session=session)


async def revoke(actor: Actor, id_or_key: str, credential_id: UUID) -> Credential:
    async with actor.changing(Change.STOPS) as act:
        agent = await ownership.visible(act, id_or_key)
        await credentials.revoke(act.tx, act.author, agent.id, credential_id)
        return await _existing(act, agent, credential_id)


async def list_all(actor: Actor, id_or_key: str, window: Window) -> Page[Credential]:
    async with actor.reading() as act:
        return await credentials.page(act.tx, window, (await ownership.visible(act, id_or_key)).id)


async def list_sessions(actor: Actor, id_or_key: str, window: Window) -> Page[Session]:
    async with actor.reading() as act:
        return await sessions.page(act.tx, window, (await ownership.visible(act, id_or_key)).id)


async def end_session(actor: Actor, id_or_key: str, session_id: UUID) -> Session:
    async with actor.changing(Change.STOPS) as act:
        agent = await ownership.visible(act, id_or_key)
        session = await sessions.end(act.tx, act.author, agent.id, session_id)
        if session is None:
            raise NotFound("session")
        return session


async def require_may_arm(act: Act, agent: Agent) -> None:
    await ownership.require_no_borrowing(act, agent)
    ownership.require_running(agent)
    if agent.is_personal:  # a secret from here would go on working when the provider no longer vouches for its person
        raise Conflict("agent_personal", "A personal agent takes only its person's JWT. Register an agent of your own.")


async def _existing(act: Act, agent: Agent, credential_id: UUID) -> Credential:
    credential = await credentials.find(act.tx, agent.id, credential_id)
    if credential is None:
        raise NotFound("credential")
    return credential
