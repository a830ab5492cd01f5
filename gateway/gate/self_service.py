"""What an agent may do about itself: ask what it may call, open and end sessions, wait, and give up its key.

Each takes a ruling that found the credential alive.
"""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from msgspec.structs import replace

from gateway.core.decide import decide
from gateway.core.mcp.routes import is_mcp
from gateway.core.model import ApprovalStatus, Call, CredentialKind, Surface, Tool, upstream_of
from gateway.core.reasons import Reason, Refusal, Verdict
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ruling
from gateway.store import approvals, credentials, database, sessions, trail

MAX_LIVE_SESSIONS = 1000


def callable_tools(gate: Gate, ruling: Ruling) -> list[Tool]:
    """Those that the gate would allow now, approvals aside."""
    facts = replace(ruling.facts, open_approvals=0)
    declared = {declaration.tool for declaration in facts.declarations}

    def passes(tool: Tool) -> bool:
        only_mcp = facts.credential.kind is CredentialKind.MCP or is_mcp(tool.routes[0])
        tool = tool.without_rules
        call = Call(
            Surface.MCP if only_mcp else Surface.HTTP,
            "",
            "",
            "",
            upstream_of(tool.name),
            tool,
            session_id=ruling.call.session_id,
        )
        return decide(call, facts).verdict in (Verdict.ALLOW, Verdict.STEP_UP)

    return list(filter(passes, gate.catalogue.current.within_reach(ruling.caller.organization, declared)))


async def open_session(gate: Gate, ruling: Ruling, purpose: str, life: timedelta | None) -> sessions.Session:
    caller = ruling.caller
    async with gate.database.transaction(caller.organization_id) as tx:
        await database.lock(tx, alone=False)
        if await sessions.count_live(tx, caller.credential_id) >= MAX_LIVE_SESSIONS:
            raise Refusal(Reason.TOO_MANY_SESSIONS, f"The limit is {MAX_LIVE_SESSIONS}.")
        session = await sessions.begin(tx, _author(ruling), caller.agent_id, caller.credential_id, purpose, life)
    if session is None:
        raise Refusal(Reason.CREDENTIAL_REVOKED)
    return session


async def end_session(gate: Gate, ruling: Ruling, session_id: UUID) -> sessions.Session:
    async with gate.database.transaction(ruling.caller.organization_id) as tx:
        await database.lock(tx, alone=True)
        session = await sessions.end(tx, _author(ruling), ruling.caller.agent_id, session_id)
    if session is None:
        raise Refusal(Reason.NOT_FOUND)
    return session


async def revoke_own_credential(gate: Gate, ruling: Ruling) -> None:
    caller = ruling.caller
    async with gate.database.transaction(caller.organization_id) as tx:
        await database.lock(tx, alone=True)
        await credentials.revoke(tx, _author(ruling), caller.agent_id, caller.credential_id)


async def await_approval(
    gate: Gate, ruling: Ruling, approval_id: UUID, seconds: float, connected: Callable[[], bool]
) -> approvals.Approval:
    """The approval as soon as it is no longer pending, or as it stands after `seconds`."""

    async def look() -> approvals.Approval:
        async with gate.database.transaction(ruling.caller.organization_id) as tx:
            found = await approvals.find(tx, approval_id)
        if found is None or found.agent_id != ruling.caller.agent_id:
            raise Refusal(Reason.NOT_FOUND)
        return found

    approval = await look()
    waits = seconds > 0 and approval.status == ApprovalStatus.PENDING
    if waits and await gate.watch.settled(ruling.caller, str(approval_id), seconds, connected):
        return await look()
    return approval


def _author(ruling: Ruling) -> trail.Author:
    facts = ruling.facts
    return trail.Author(
        "agent", ruling.caller.agent_id, facts.agent.key, key_prefix=facts.credential.prefix, source=ruling.call.source
    )
