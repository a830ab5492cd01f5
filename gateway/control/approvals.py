"""Reading and answering requests for approval, and approving ahead."""

import hashlib
from dataclasses import asdict, dataclass
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Act, Actor
from gateway.control.agents import catalogued
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.core import tokens
from gateway.core.model import ApprovalStatus
from gateway.core.permissions import DECIDE_APPROVALS, MANAGE_WORKLOADS, may_approve
from gateway.store import approvals, stored_requests
from gateway.store.approvals import Approval, EarlierRun
from gateway.store.rows import Page, Window

MAX_BODY_SHOWN = 2**20


@dataclass(frozen=True, slots=True)
class RequestShown:
    method: str
    target: str
    headers: list[tuple[str, str]]
    body: str | None  # None if it is not text, or very long; it can always be downloaded
    body_size: int
    body_sha256: str


@dataclass(frozen=True, slots=True)
class ApprovalInFull(Approval):
    request: RequestShown | None  # None if it was issued ahead, or has been purged
    earlier_runs: list[EarlierRun]
    may_approve: bool


@dataclass(frozen=True, slots=True)
class Granted(Approval):
    token: str  # shown this once; an agent need not present it


async def list_all(actor: Actor, window: Window, status: ApprovalStatus | None) -> Page[Approval]:
    async with actor.reading() as act:
        return await approvals.page(act.tx, window, act.me, status)


async def show(actor: Actor, approval_id: UUID) -> ApprovalInFull:
    async with actor.reading() as act:
        approval = await _visible(act, approval_id)
        stored = await stored_requests.find(act.tx, approval.agent_id, approval.digest)
        earlier = await approvals.earlier_runs(act.tx, approval)
    request = _shown(stored) if stored else None
    return ApprovalInFull(**asdict(approval), request=request, earlier_runs=earlier, may_approve=_may(act, approval))


async def body(actor: Actor, approval_id: UUID) -> bytes:
    async with actor.reading() as act:
        approval = await _visible(act, approval_id)
        stored = await stored_requests.find(act.tx, approval.agent_id, approval.digest)
    if stored is None:
        raise NotFound("stored request")
    return stored.body[:]


async def approve(actor: Actor, approval_id: UUID, note: str | None) -> Granted:
    async with actor.changing() as act:
        approval = await _visible(act, approval_id)
        _require_approver(act, approval)
        act.require_presence()
        _require_pending(approval)
        return await _grant(act, approval.id, note)


async def deny(actor: Actor, approval_id: UUID, note: str | None) -> Approval:
    """Denying narrows, so an agent's owner may deny even what they could not approve."""
    async with actor.changing() as act:
        _require_pending(await _visible(act, approval_id))
        await approvals.deny(act.tx, approval_id, act.me.id, note)
        approval = await approvals.get(act.tx, approval_id)
        await act.record("approval_denied", approval.agent_id, approval=approval)
        return approval


async def issue_ahead(actor: Actor, id_or_key: str, tool_name: str, resource: str) -> Granted:
    async with actor.changing() as act:
        agent = await ownership.look_up(act, id_or_key)
        decides = agent and agent.delegator_user_id and act.holds(DECIDE_APPROVALS)
        if agent is None or not (decides or ownership.owns(act, agent) or act.holds(MANAGE_WORKLOADS)):
            raise NotFound("agent")
        approval_id = await approvals.ask_ahead(act.tx, agent.id, catalogued(act, tool_name), resource)
        _require_approver(act, await approvals.get(act.tx, approval_id))
        ownership.require_running(agent)
        return await _grant(act, approval_id, None)


async def _grant(act: Act, approval_id: UUID, note: str | None) -> Granted:
    token = tokens.mint(tokens.TokenKind.APPROVAL)
    await approvals.approve(act.tx, approval_id, act.me.id, act.require_presence(), token.hash, note)
    approval = await approvals.get(act.tx, approval_id)
    await act.record("approval_granted", approval.agent_id, approval=approval)
    return Granted(**asdict(approval), token=token.text)


async def _visible(act: Act, approval_id: UUID) -> Approval:
    approval = await approvals.find(act.tx, approval_id)
    if approval is None or not (approval.delegator_user_id == act.me.id or _may(act, approval)):
        raise NotFound("approval")
    return approval


def _may(act: Act, approval: Approval) -> bool:
    return may_approve(act.me.as_fact(), str(approval.delegator_user_id), approval.permission)


def _require_approver(act: Act, approval: Approval) -> None:
    if not _may(act, approval):
        needs = f", and holds {approval.permission}" if approval.permission else ""
        raise Forbidden("not_an_approver", f"An approver owns the agent or holds {DECIDE_APPROVALS}{needs}.")


def _require_pending(approval: Approval) -> None:
    if approval.status != ApprovalStatus.PENDING:
        raise Conflict("already_answered", f"This request is no longer open: it is {approval.status}.")


def _shown(stored: stored_requests.StoredRequest) -> RequestShown:
    content = stored.body[:]
    try:
        text = content.decode() if len(content) <= MAX_BODY_SHOWN else None
    except UnicodeDecodeError:
        text = None
    digest = hashlib.sha256(content).hexdigest()
    return RequestShown(stored.method, stored.target, stored.headers, text, len(content), digest)
