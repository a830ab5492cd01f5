"""Reading and answering requests for approval, and approving ahead."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from uuid import UUID

from gateway.control import ownership, passwords, requests
from gateway.control.actor import Act, Actor
from gateway.control.agents import catalogued
from gateway.control.ceremonies import Approves, Challenge
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.control.requests import RequestShown
from gateway.core import tokens
from gateway.core.decide import ASKS_A_HUMAN
from gateway.core.http.request import Endpoint
from gateway.core.model import ApprovalStatus, Effect, Tool
from gateway.core.permissions import DECIDE_APPROVALS, may_approve
from gateway.store import approvals, people, stored_requests, trail
from gateway.store.approvals import Approval, EarlierRun, RecentCall
from gateway.store.people import User
from gateway.store.rows import Page, Window

MOST_AT_ONCE = 20


@dataclass(frozen=True, slots=True)
class ApprovalInFull(Approval):
    tool_description: str
    rule_message: str | None  # None unless a rule asked for it
    approvers_needed: int
    needs_another: bool  # even after the next person approves
    request: RequestShown | None  # None if it was issued ahead, or has been purged
    earlier_runs: list[EarlierRun]
    recent_calls: list[RecentCall]
    cannot_approve: str | None  # why the reader cannot, if they cannot


@dataclass(frozen=True, slots=True)
class Granted(Approval):
    token: str | None  # shown this once, and an agent need not present it; None until the second of two approves


async def list_all(actor: Actor, window: Window, status: ApprovalStatus | None) -> Page[Approval]:
    async with actor.reading() as act:
        return await approvals.page(act.tx, window, act.me, status)


async def summaries(actor: Actor, approval_ids: Sequence[UUID]) -> list[Approval]:
    async with actor.reading() as act:
        return [await _visible(act, approval_id) for approval_id in approval_ids]


async def show(actor: Actor, approval_id: UUID) -> ApprovalInFull:
    async with actor.reading() as act:
        approval = await _visible(act, approval_id)
        stored = await stored_requests.find(act.tx, approval.agent_id, approval.digest)
        earlier, recent = await approvals.earlier_runs(act.tx, approval), await approvals.recent_calls(act.tx, approval)
        asking = await trail.find_decision(act.tx, approval.id)  # a request has the id of the decision that made it
        needs_another = approval.status == ApprovalStatus.PENDING and await _needs_another(act, approval)
    tool, endpoint = _tool_of(act, approval), actor.control.catalogue.current.endpoint(approval.tool)
    request = None
    if stored:
        request = requests.masked(stored, endpoint) if _is_masked(act, approval, endpoint) else requests.whole(stored)
    return ApprovalInFull(
        **asdict(approval),
        tool_description=endpoint.description if endpoint and tool.routes else "",
        rule_message=asking.detail if asking and ASKS_A_HUMAN in asking.checks.values() else None,
        approvers_needed=tool.approvers,
        needs_another=needs_another,
        request=request,
        earlier_runs=earlier,
        recent_calls=recent,
        cannot_approve=_why_not(act, approval),
    )


async def body(actor: Actor, approval_id: UUID) -> bytes:
    async with actor.reading() as act:
        approval = await _visible(act, approval_id)
        if _is_masked(act, approval, actor.control.catalogue.current.endpoint(approval.tool)):
            raise Forbidden("not_an_approver", "This body holds fields that only an approver may see.")
        stored = await stored_requests.find(act.tx, approval.agent_id, approval.digest)
    if stored is None:
        raise NotFound("stored request")
    return stored.body[:]


async def challenge(actor: Actor, approval_ids: Sequence[UUID]) -> Challenge:
    """For a passkey to sign. It commits to the digest of each of these calls."""
    async with actor.reading() as act:
        await passwords.count_challenge(act.tx, str(act.me.id))
        approves = [_approves(await _visible(act, approval_id)) for approval_id in approval_ids]
        return await actor.control.ceremonies.challenge(act.tx, act.me.id, approves)


async def approve(actor: Actor, approval_ids: Sequence[UUID], note: str | None) -> list[Granted]:
    """All of them or none, on one proof."""
    granted = []
    async with actor.changing(approving=True) as act:
        for approval_id in dict.fromkeys(approval_ids):
            approval = await _visible(act, approval_id)
            _require_pending(approval)
            _require_approver(act, approval)
            granted.append(await _grant(act, approval, act.require_presence(_approves(approval)), note))
    return granted


async def deny(actor: Actor, approval_ids: Sequence[UUID], note: str | None) -> list[Approval]:
    """Denying narrows, so an agent's owner may deny even what they could not approve."""
    denied = []
    async with actor.changing() as act:
        for approval_id in dict.fromkeys(approval_ids):
            _require_pending(await _visible(act, approval_id))
            await approvals.deny(act.tx, approval_id, act.me.id, note)
            denied.append(await approvals.get(act.tx, approval_id))
            await act.record("approval_denied", denied[-1].agent_id, approval=denied[-1])
    return denied


async def issue_ahead(actor: Actor, id_or_key: str, tool_name: str, resource: str) -> Granted:
    async with actor.changing() as act:
        agent = await ownership.look_up(act, id_or_key)
        decides = agent and agent.delegator_user_id and act.holds(DECIDE_APPROVALS)
        if agent is None or not (decides or ownership.may_see(act, agent)):
            raise NotFound("agent")
        ownership.require_running(agent)
        approval_id = await approvals.ask_ahead(act.tx, agent.id, catalogued(act, tool_name), resource)
        approval = await approvals.get(act.tx, approval_id)
        _require_approver(act, approval)
        return await _grant(act, approval, act.require_presence(), None)


async def _grant(act: Act, approval: Approval, proof: str, note: str | None) -> Granted:
    token = None
    if await _needs_another(act, approval):
        await approvals.approve_first(act.tx, approval.id, act.me.id, proof)
    else:
        token = tokens.mint(tokens.TokenKind.APPROVAL)
        await approvals.approve(act.tx, approval.id, act.me.id, proof, token.hash, note)
    approval = await approvals.get(act.tx, approval.id)
    await act.record("approval_granted", approval.agent_id, approval=approval, note=note)
    return Granted(**asdict(approval), token=token.text if token else None)


async def _needs_another(act: Act, approval: Approval) -> bool:
    """After the next person approves. A first approver who no longer qualifies does not count."""
    if _tool_of(act, approval).approvers == 1:
        return False
    first = approval.first_approver_id
    return first is None or not _qualifies(act, await people.get(act.tx, first), approval)


async def _visible(act: Act, approval_id: UUID) -> Approval:
    approval = await approvals.find(act.tx, approval_id)
    if approval is None or not (_owner_id(approval) == act.me.id or _qualifies(act, act.me, approval)):
        raise NotFound("approval")
    return approval


def _owner_id(approval: Approval) -> UUID | None:
    return None if approval.reassigned else approval.delegator_user_id


def _tool_of(act: Act, approval: Approval) -> Tool:
    """As the catalogue has it now, which is what the gate will ask for when the approval is spent."""
    return act.tools.get(approval.tool) or Tool(approval.tool, Effect.IRREVERSIBLE, approval.permission)


def _qualifies(act: Act, person: User, approval: Approval) -> bool:
    tool = _tool_of(act, approval)
    return may_approve(person.as_fact(), str(_owner_id(approval)), tool.permission, tool.self_approval)


def _why_not(act: Act, approval: Approval) -> str | None:
    tool = _tool_of(act, approval)
    if tool.approvers > 1 and approval.first_approver_id == act.me.id:
        return "You have approved this. It needs a second person too."
    if _qualifies(act, act.me, approval):
        return None
    if tool.permission and not act.holds(tool.permission):
        return f"Approving this takes {tool.permission}, which your role does not hold."
    if _owner_id(approval) == act.me.id:
        return "This tool must be approved by someone other than the agent's owner."
    return f"Approving for someone else's agent takes {DECIDE_APPROVALS}."


def _require_approver(act: Act, approval: Approval) -> None:
    if why_not := _why_not(act, approval):
        raise Forbidden("not_an_approver", why_not)


def _require_pending(approval: Approval) -> None:
    if approval.status != ApprovalStatus.PENDING:
        raise Conflict("already_answered", f"This request is no longer open: it is {approval.status}.")


def _approves(approval: Approval) -> Approves:
    return Approves(approval.id, approval.digest)


def _is_masked(act: Act, approval: Approval, endpoint: Endpoint | None) -> bool:
    return requests.has_secrets(endpoint) and not _qualifies(act, act.me, approval)
