"""An agent's credentials, launcher keys and sessions."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Annotated, Literal
from uuid import UUID

from gateway.admin.api.endpoint import Body, Endpoints, Listing, seconds_up_to
from gateway.admin.context import Context
from gateway.admin.values import AgentRef, Purpose
from gateway.control import credentials, launchers
from gateway.control.actor import Actor
from gateway.control.sign_in import MAX_KEY_LIFE, TOKEN_LIFE, IssuedKey
from gateway.core.model import MAX_CREDENTIAL_LIFE, CredentialKind
from gateway.core.tokens import TokenKind
from gateway.store.credentials import Credential
from gateway.store.keys import Key
from gateway.store.rows import Page
from gateway.store.sessions import Session

api = Endpoints()


class NewCredential(Body):
    kind: Literal["workload", "api", "mcp"] = "workload"
    writes_enabled: bool = False
    ttl_seconds: Annotated[int, seconds_up_to(MAX_CREDENTIAL_LIFE)] = int(MAX_CREDENTIAL_LIFE.total_seconds())
    purpose: Purpose | None = None


class Rotation(Body):
    overlap_seconds: Annotated[int, seconds_up_to(credentials.MAX_OVERLAP, least=0)] = 0


class NewLauncherKey(Body):
    writes_enabled: bool = False
    ttl_seconds: Annotated[int, seconds_up_to(MAX_KEY_LIFE)] = int(TOKEN_LIFE.total_seconds())


@dataclass(frozen=True, slots=True)
class ReadyCredential(credentials.MintedCredential):
    gateway_url: str


@api.add("POST /agents/{agent}/credentials", 201, keys=(TokenKind.PERSON, TokenKind.LAUNCHER))
async def mint_credential(actor: Actor, context: Context, agent: AgentRef, body: NewCredential) -> ReadyCredential:
    """Mint a credential; a purpose opens a session with it.

    The bearer may be a launcher key of this agent.
    """
    life = timedelta(seconds=body.ttl_seconds)
    minted = await credentials.mint(actor, agent, CredentialKind(body.kind), body.writes_enabled, life, body.purpose)
    return ReadyCredential(**asdict(minted), gateway_url=context.agents_url)


@api.add("GET /agents/{agent}/credentials")
async def list_credentials(actor: Actor, agent: AgentRef, query: Listing) -> Page[Credential]:
    """List an agent's credentials, the dead ones too."""
    return await credentials.list_all(actor, agent, query.window)


@api.add("POST /agents/{agent}/credentials/{id}/rotate")
async def rotate_credential(
    actor: Actor, context: Context, agent: AgentRef, id: UUID, body: Rotation
) -> ReadyCredential:
    """Draw a new secret under the same prefix, with the same sessions and the same end."""
    minted = await credentials.rotate(actor, agent, id, timedelta(seconds=body.overlap_seconds))
    return ReadyCredential(**asdict(minted), gateway_url=context.agents_url)


@api.add("DELETE /agents/{agent}/credentials/{id}")
async def revoke_credential(actor: Actor, agent: AgentRef, id: UUID) -> Credential:
    """Revoke a credential and end its sessions."""
    return await credentials.revoke(actor, agent, id)


@api.add("POST /agents/{agent}/launcher-keys", 201)
async def create_launcher_key(actor: Actor, agent: AgentRef, body: NewLauncherKey) -> IssuedKey:
    """Create a key that can only mint this agent's credentials.

    Needs presence.
    """
    return await launchers.create(actor, agent, body.writes_enabled, timedelta(seconds=body.ttl_seconds))


@api.add("GET /agents/{agent}/launcher-keys")
async def list_launcher_keys(actor: Actor, agent: AgentRef, query: Listing) -> Page[Key]:
    """List an agent's launcher keys, the dead ones too."""
    return await launchers.list_all(actor, agent, query.window)


@api.add("DELETE /agents/{agent}/launcher-keys/{id}")
async def revoke_launcher_key(actor: Actor, agent: AgentRef, id: UUID) -> Key:
    """Revoke a launcher key, and the credentials that it minted."""
    return await launchers.revoke(actor, agent, id)


@api.add("GET /agents/{agent}/sessions")
async def list_sessions(actor: Actor, agent: AgentRef, query: Listing) -> Page[Session]:
    """List an agent's sessions."""
    return await credentials.list_sessions(actor, agent, query.window)


@api.add("DELETE /agents/{agent}/sessions/{id}")
async def end_session(actor: Actor, agent: AgentRef, id: UUID) -> Session:
    """End a session."""
    return await credentials.end_session(actor, agent, id)
