"""The gate. Every check runs, the most severe verdict wins, and among equals the earliest gives the reason."""

from collections.abc import Callable
from itertools import filterfalse

from gateway.core.http.routes import any_route_matches
from gateway.core.mcp.routes import any_mcp_route_matches, is_mcp
from gateway.core.mcp.wire import READ_RESOURCE
from gateway.core.model import (
    MAX_OPEN_APPROVALS,
    OWN_SURFACES,
    WITHDRAWAL_GRACE,
    Approval,
    ApprovalStatus,
    Call,
    CredentialKind,
    Decision,
    Declaration,
    Effect,
    Facts,
    Finding,
    Surface,
    upstream_of,
)
from gateway.core.permissions import holds, may_approve
from gateway.core.reasons import SEVERITY, Reason, Verdict
from gateway.core.rules.check import rules_and_limits

PASSED = "passed"
ASKS_A_HUMAN = "asks_a_human"

Check = Callable[[Call, Facts], Finding | None]

_FORBIDDEN_SURFACES = {CredentialKind.API: (Surface.MCP, Surface.MCP_GATEWAY), CredentialKind.MCP: (Surface.HTTP,)}
_PRESENCE_REASONS = {Reason.ALLOWED, Reason.APPROVAL_REQUIRED, Reason.APPROVAL_DENIED, Reason.APPROVAL_INVALID}


def decide(call: Call, facts: Facts) -> Decision:
    results: dict[str, str] = {}
    worst: Finding | None = None
    asking_rule: Finding | None = None
    for stage in _STAGES[:-1] if call.surface in OWN_SURFACES else _STAGES:
        for name, check in stage.items():
            try:
                finding = None if check is _presence and not _needs_approval(call, asking_rule) else check(call, facts)
            except Exception:
                finding = _deny(Reason.CHECK_FAILED)
            if finding is None:
                results[name] = PASSED
            elif check is rules_and_limits and finding.verdict is Verdict.STEP_UP:
                results[name], asking_rule = ASKS_A_HUMAN, finding  # which is for the next check to settle
            else:
                results[name] = finding.reason
                if worst is None or SEVERITY[finding.verdict] > SEVERITY[worst.verdict]:
                    worst = finding
        if worst:
            break

    verdict, reason = (worst.verdict, worst.reason) if worst else (Verdict.ALLOW, Reason.ALLOWED)
    is_settled_by_one = reason in _PRESENCE_REASONS and _needs_approval(call, asking_rule)
    approval = _approval_for(call, facts) if is_settled_by_one else None
    detail = worst.detail if worst else ""
    if asking_rule and verdict is Verdict.STEP_UP:
        detail = f"{asking_rule.detail} {detail}".strip()
    return Decision(verdict, reason, results, detail, approval, human_present=worst is None and approval is not None)


def identity(call: Call, facts: Facts) -> Finding | None:
    """Are the credential and its agent alive?"""
    credential, agent = facts.credential, facts.agent
    if agent.revoked:
        return _deny(Reason.AGENT_REVOKED)
    if credential.revoked:
        return _deny(Reason.CREDENTIAL_REVOKED)
    if credential.expires_at <= facts.now:
        return _deny(Reason.CREDENTIAL_EXPIRED)
    if facts.delegator is None or facts.delegator.offboarded:
        return Finding(Verdict.REVOKE, Reason.DELEGATOR_GONE)
    if call.surface in _FORBIDDEN_SURFACES.get(credential.kind, ()):
        return _deny(Reason.WRONG_SURFACE)
    if agent.quarantined:
        return _deny(Reason.AGENT_QUARANTINED)
    if agent.suspended:
        return _deny(Reason.AGENT_SUSPENDED)
    return None


def _well_formed(call: Call, facts: Facts) -> Finding | None:
    return call.flaw


def _declared(call: Call, facts: Facts) -> Finding | None:
    if call.upstream is None:
        return _deny(Reason.UNKNOWN_UPSTREAM)
    if call.route_refused:
        return _deny(Reason.ROUTE_REFUSED)
    if tool := call.tool:
        for declaration in facts.declarations:
            if declaration.withdrawn_at is None and (
                declaration.tool == tool.name or (tool.ambient and upstream_of(declaration.tool) == call.upstream)
            ):
                return None
    # What follows tells an honest mistake from a probe.
    if any(_lately_covered(declaration, call, facts) for declaration in facts.declarations):
        return _deny(Reason.TOOL_WITHDRAWN)
    if facts.redirected:
        return _deny(Reason.ROUTE_REFUSED, "The upstream redirected you to a route that you may not call.")
    if call.method == READ_RESOURCE:  # clients follow the links in a result unasked, as they do a redirect
        return _deny(Reason.ROUTE_REFUSED)
    return Finding(Verdict.QUARANTINE, Reason.TOOL_UNDECLARED)


def _lately_covered(declaration: Declaration, call: Call, facts: Facts) -> bool:
    if declaration.withdrawn_at is not None and declaration.withdrawn_at + WITHDRAWAL_GRACE <= facts.now:
        return False
    if upstream_of(declaration.tool) != call.upstream:
        return False
    if call.tool and (call.tool.ambient or call.tool.name == declaration.tool):
        return True
    if call.tool and not declaration.left_catalogue:
        return False
    if is_mcp(call.method):
        by_its_name = declaration.tool == f"{call.upstream}_{call.path.removeprefix('/')}"
        return by_its_name or any_mcp_route_matches(declaration.routes, call.method, call.path)
    return any_route_matches(tuple(filterfalse(is_mcp, declaration.routes)), call.method, call.path)


def _enabled(call: Call, facts: Facts) -> Finding | None:
    for declaration in facts.declarations:
        if declaration.disabled and call.tool and declaration.tool == call.tool.name:
            return _deny(Reason.TOOL_DISABLED)
    return None


def _session(call: Call, facts: Facts) -> Finding | None:
    session = facts.session
    if call.session_id is not None and (session is None or session.id != call.session_id):
        return Finding(Verdict.QUARANTINE, Reason.SESSION_FOREIGN)
    if session is None:
        return _deny(Reason.SESSION_REQUIRED)
    if session.ended:
        return _deny(Reason.SESSION_ENDED)
    if session.expires_at <= facts.now:
        return _deny(Reason.SESSION_EXPIRED)
    return None


def _authority(call: Call, facts: Facts) -> Finding | None:
    if call.tool is None:
        return None
    if (permission := call.tool.permission) is not None:
        if permission not in facts.agent.delegation:
            return _deny(Reason.NOT_DELEGATED, f"It needs {permission}.")
        if facts.delegator is None or not holds(facts.delegator.permissions, permission):
            return _deny(Reason.DELEGATOR_LACKS_PERMISSION, f"It needs {permission}.")
    if call.tool.effect is not Effect.READ and not facts.credential.writes_enabled:
        return _deny(Reason.WRITES_OFF)
    return None


def _needs_approval(call: Call, asking_rule: Finding | None) -> bool:
    if call.tool is None or call.continues:
        return False
    return call.tool.effect is Effect.IRREVERSIBLE or call.names_approval or asking_rule is not None


def _presence(call: Call, facts: Facts) -> Finding | None:
    approval = _approval_for(call, facts)
    if approval and approval.status is ApprovalStatus.DENIED:
        return _deny(Reason.APPROVAL_DENIED, f"Their note: {approval.note}" if approval.note else "")
    if approval and approval.status is ApprovalStatus.APPROVED:
        if call.hung_up:
            return Finding(Verdict.STEP_UP, Reason.APPROVAL_REQUIRED, "The caller hung up; nothing was spent.")
        return None
    if call.names_approval:
        return _deny(Reason.APPROVAL_INVALID, _why_invalid(call, facts))
    if approval is None and facts.open_approvals >= MAX_OPEN_APPROVALS:
        return _deny(Reason.TOO_MANY_APPROVALS, f"The limit is {MAX_OPEN_APPROVALS}.")
    if approval is None and call.no_room:
        return _deny(Reason.STORED_REQUESTS_FULL, call.no_room)
    lapsed = any(a.status is ApprovalStatus.EXPIRED and _is_for(a, call) for a in facts.approvals)
    detail = "An earlier request for this call expired, and the call did not run." if lapsed else ""
    return Finding(Verdict.STEP_UP, Reason.APPROVAL_REQUIRED, detail)


def _approval_for(call: Call, facts: Facts) -> Approval | None:
    """The approval that settles this call: a denial, else one that can be spent, else an open request."""
    live = [a for a in facts.approvals if _is_for(a, call) and a.expires_at > facts.now]
    denied = [a for a in live if a.status is ApprovalStatus.DENIED]
    if call.names_approval:
        live = [a for a in live if a.named]
    spendable = [a for a in live if a.status is ApprovalStatus.APPROVED and _approvers_stand(a, call, facts)]
    spendable.sort(key=lambda approval: approval.digest is None)  # the one for exactly this call goes first
    pending = [a for a in live if a.status is ApprovalStatus.PENDING]
    return next(iter(denied + spendable + pending), None)


def _is_for(approval: Approval, call: Call) -> bool:
    return (
        call.tool is not None
        and (approval.tool, approval.resource) == (call.tool.name, call.resource)
        and approval.digest in (None, call.digest)
    )


def _approvers_stand(approval: Approval, call: Call, facts: Facts) -> bool:
    tool, delegator = call.tool, facts.delegator
    if not (tool and delegator):
        return False
    standing = {
        person.id
        for person in (approval.approver, approval.first_approver)
        if person and may_approve(person, delegator.id, tool.permission, tool.self_approval)
    }
    return len(standing) >= tool.approvers


def _why_invalid(call: Call, facts: Facts) -> str:
    named = next((approval for approval in facts.approvals if approval.named), None)
    if named is None:
        return "The token is unknown."
    if not _is_for(named, call):
        return "It was given for another call."
    if named.status is ApprovalStatus.APPROVED:
        return "Whoever gave it may no longer approve this call."
    return f"It is {named.status}."


def _deny(reason: Reason, detail: str = "") -> Finding:
    return Finding(Verdict.DENY, reason, detail)


# A stage runs only if those before it passed: nothing is asked of a dead agent or an unreadable request.
_STAGES: tuple[dict[str, Check], ...] = (
    {"identity": identity},
    {"request": _well_formed},
    {
        "declared": _declared,
        "enabled": _enabled,
        "session": _session,
        "authority": _authority,
        "rules": rules_and_limits,
        "presence": _presence,
    },
)
