"""Turns a person's verified JWT into what the gate already knows: an agent, a credential and a session."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from gateway.catalogue.identity import PersonalAgent
from gateway.core.model import Tool
from gateway.store import credentials, declarations, sessions, trail, workloads
from gateway.store.database import Connection
from gateway.store.gate import Caller
from gateway.store.organizations import Organization
from gateway.store.people import User
from gateway.store.workloads import Agent

MAX_TOKENS_AN_HOUR = 120


@dataclass(frozen=True, slots=True)
class Admission:
    organization: Organization
    person: User
    by: trail.Author
    grant: PersonalAgent
    tools: Sequence[Tool]
    # All of the JWT but its signature, which alone can be spelled in another way and still be valid.
    signed_part: str = field(repr=False)
    expires_at: datetime
    purpose: str


async def admitted(tx: Connection, organization: Organization, signed_part: str) -> Caller | None:
    """The same caller for the same token, however it has fared since, and whoever its subject is by now."""
    prefix, fingerprint = _marks(organization, signed_part)
    ids = await credentials.ids_for_jwt(tx, prefix, fingerprint)
    return Caller(fingerprint, organization.id, organization.name, *ids, showed_jwt=True) if ids else None


async def admit(tx: Connection, admission: Admission) -> Caller | None:
    """None if the person has shown too many tokens. The organization's lock is held.

    A stopped agent gets a credential too, so that it is the gate that refuses, and records that.
    """
    organization, signed_part = admission.organization, admission.signed_part
    agent = await _agent(tx, admission)
    if known := await admitted(tx, organization, signed_part):  # by another worker, while this one awaited its turn
        return known
    if await credentials.count_recent(tx, agent.id, timedelta(hours=1)) >= MAX_TOKENS_AN_HOUR:
        return None
    await _mint(tx, admission, agent)
    return await admitted(tx, organization, signed_part)


def _marks(organization: Organization, signed_part: str) -> tuple[str, bytes]:
    """What stands for a credential's prefix, and for the hash of its secret."""
    fingerprint = hashlib.sha256(organization.id.bytes + signed_part.encode()).digest()
    return base64.b32encode(fingerprint).decode()[:12], fingerprint


async def _agent(tx: Connection, admission: Admission) -> Agent:
    person, key = admission.person, workloads.personal_key(admission.person.id)
    await workloads.take_turn(tx, key)
    if agent := await workloads.find(tx, key):
        return agent
    name = f"Personal agent of {person.email}"[:200]
    agent_id = await workloads.create(tx, key, "agent", name, "", person.id, admission.grant.delegation)
    if agent_id is None:
        raise LookupError("only the holder of this turn creates this key")
    await declarations.declare(tx, agent_id, admission.tools)
    agent = await workloads.get(tx, agent_id)
    await trail.record_event(tx, "agent_registered", admission.by, agent_id, agent=agent)
    return agent


async def _mint(tx: Connection, admission: Admission, agent: Agent) -> None:
    prefix, fingerprint = _marks(admission.organization, admission.signed_part)
    writes = admission.grant.writes
    credential = await credentials.create_for_jwt(tx, agent.id, prefix, fingerprint, writes, admission.expires_at)
    await trail.record_event(tx, "credential_minted", admission.by, agent.id, credential=credential)
    if agent.revoked_at:
        await credentials.revoke(tx, admission.by, agent.id, credential.id)
    else:
        await sessions.begin(tx, admission.by, agent.id, credential.id, admission.purpose, None)
