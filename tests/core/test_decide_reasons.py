"""One plain case for each reason, and the edges between them."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from gateway.core.decide import decide
from gateway.core.model import ApprovalStatus, CredentialKind, Declaration, Finding, Limit, Rule, Surface
from gateway.core.reasons import Reason, Verdict
from tests.core.cases import (
    AGENT,
    APPROVAL,
    APPROVER,
    CREDENTIAL,
    FACTS,
    FLAWS,
    NOW,
    OTHER,
    OWNER,
    PAGE,
    PROBE,
    PROMPT,
    PURGE,
    READ,
    REFUND,
    SEARCH,
    SESSION,
    TICK,
    WIPE,
    WRITE,
    call_of,
    facts_with,
)

# Before there is a caller to judge, or after the decision.
GIVEN_ELSEWHERE = {
    Reason.UNAUTHENTICATED,
    Reason.CANNOT_DECIDE,
    Reason.OVERLOADED,
    Reason.TOO_SLOW,
    Reason.UPSTREAM_UNREACHABLE,
    Reason.UPSTREAM_FAILED,
    Reason.UPSTREAM_TIMEOUT,
    Reason.OUTCOME_UNKNOWN,
    Reason.NOT_FOUND,
    Reason.TOO_MANY_SESSIONS,
}

GET, PAY = call_of(READ), call_of(REFUND)
LIST = call_of(SEARCH, surface=Surface.MCP_GATEWAY, tool=None, upstream=None)
LAPSE = NOW - timedelta(hours=12)


def credential(**changes):
    return facts_with(credential=replace(CREDENTIAL, **changes))


def agent(**changes):
    return facts_with(agent=replace(AGENT, **changes))


def role(*permissions):
    return facts_with(delegator=replace(OWNER, permissions=permissions))


def declaring(tool, **how):
    return facts_with(declarations=(Declaration(tool.name, routes=tool.routes, **how),))


def approval(**changes):
    return facts_with(approvals=(replace(APPROVAL, **changes),))


def approved_by(*permissions):
    return approval(approver=replace(APPROVER, permissions=permissions))


def ruled(*verdicts, when="args.amount > 5", **changes):
    tool = replace(REFUND, effect=WRITE.effect, rules=tuple(Rule(when, verdict) for verdict in verdicts))
    return call_of(tool, **{"args": {"amount": 6}} | changes)


LIMITED = call_of(replace(READ, limits=(Limit(9, "hour"), Limit(3, "session"))))

CASES = {
    "allow allowed": {
        "a declared read": (GET, FACTS),
        "a role's wildcard": (GET, role("crm:*")),
        "a read with writes off": (GET, credential(writes_enabled=False)),
        "an ambient tool": (call_of(PROBE), FACTS),
        "approved by the delegator": (PAY, approval()),
        "approved by an approver": (PAY, approval(approver=APPROVER)),
        "approved ahead": (PAY, approval(digest=None)),
        "a later round of an approved call": (call_of(WIPE, continues="earlier"), declaring(WIPE)),
        "a rule that does not hold": (ruled(Verdict.REVOKE, args={"amount": 5}), FACTS),
        "approved for a rule": (ruled(Verdict.STEP_UP), approval()),
        "a limit's last call": (LIMITED, facts_with(usage=(8, 2))),
        "a later round is not counted": (replace(LIMITED, continues="earlier"), FACTS),
        "a list with no session": (LIST, facts_with(session=None)),
    },
    "deny credential_expired": {"at the very instant": (GET, credential(expires_at=NOW))},
    "deny credential_revoked": {"even on an undeclared tool": (call_of(PURGE), credential(revoked=True))},
    "deny wrong_surface": {
        "an MCP key over HTTP": (GET, credential(kind=CredentialKind.MCP)),
        "an API key over MCP": (call_of(READ, surface=Surface.MCP), credential(kind=CredentialKind.API)),
        "an API key that only lists": (LIST, credential(kind=CredentialKind.API)),
    },
    "deny agent_revoked": {"killed": (GET, agent(revoked=True))},
    "deny agent_suspended": {"suspended": (GET, agent(suspended=True))},
    "deny agent_quarantined": {
        "on the gateway's paths": (replace(GET, surface=Surface.GATEWAY), agent(quarantined=True))
    },
    "revoke delegator_gone": {
        "offboarded": (GET, facts_with(delegator=replace(OWNER, offboarded=True))),
        "unowned": (GET, facts_with(delegator=None)),
    },
    **{
        f"deny {flaw}": {"never a quarantine": (call_of(PURGE, flaw=Finding(Verdict.DENY, flaw)), FACTS)}
        for flaw in FLAWS
    },
    "quarantine tool_undeclared": {
        "a catalogued tool": (call_of(PURGE), FACTS),
        "a path with no tool": (call_of(PURGE, tool=None), FACTS),
        "withdrawn twelve hours ago": (GET, declaring(READ, withdrawn_at=LAPSE)),
        "ambient for another upstream": (call_of(PROBE), declaring(OTHER)),
        "a tool named like a declared prompt": (call_of(SEARCH, tool=None), declaring(PROMPT)),
        "it outranks a deny": (call_of(PURGE), facts_with(session=None)),
    },
    "deny tool_withdrawn": {
        "just under twelve hours ago": (GET, declaring(READ, withdrawn_at=LAPSE + TICK)),
        "gone from the catalogue": (call_of(READ, tool=None), declaring(READ, left_catalogue=True)),
        "its route gone from the catalogue": (call_of(READ, tool=None), FACTS),
        "by its upstream's name for it": (call_of(WIPE, tool=None), declaring(WIPE, left_catalogue=True)),
        "by the catalogue's": (call_of(WIPE, tool=None, path="/wipe"), declaring(WIPE, left_catalogue=True)),
        "a URI of its template": (call_of(PAGE, tool=None), declaring(PAGE, left_catalogue=True)),
    },
    "deny route_refused": {
        "in the refuse list": (call_of(PURGE, tool=None, route_refused=True), FACTS),
        "a followed redirect": (call_of(PURGE), facts_with(redirected=True)),
    },
    "deny unknown_upstream": {"no such name": (call_of(READ, tool=None, upstream=None), FACTS)},
    "deny tool_disabled": {"before a later deny": (GET, replace(declaring(READ, disabled=True), session=None))},
    "quarantine session_foreign": {"another id": (call_of(READ, session_id="another"), FACTS)},
    "deny session_required": {"none opened": (GET, facts_with(session=None))},
    "deny session_ended": {"ended": (GET, facts_with(session=replace(SESSION, ended=True)))},
    "deny session_expired": {"at the very instant": (GET, facts_with(session=replace(SESSION, expires_at=NOW)))},
    "deny not_delegated": {"write does not imply read": (GET, agent(delegation=("crm:write",)))},
    "deny delegator_lacks_permission": {"demoted": (GET, role("crm:write", "billing:*"))},
    "deny writes_off": {
        "a write": (call_of(WRITE), credential(writes_enabled=False)),
        "a later round is judged too": (call_of(REFUND, continues="earlier"), credential(writes_enabled=False)),
        "it outranks a step-up": (PAY, credential(writes_enabled=False)),
    },
    "deny rule": {"no approval outranks it": (ruled(Verdict.STEP_UP, Verdict.DENY), approval())},
    "quarantine rule": {"it outranks a deny": (ruled(Verdict.DENY, Verdict.QUARANTINE), role())},
    "revoke rule": {"the worst of several": (ruled(Verdict.REVOKE, Verdict.QUARANTINE), FACTS)},
    "deny rule_error": {
        "a missing field": (ruled(Verdict.REVOKE, args={}), FACTS),
        "no boolean": (ruled(Verdict.STEP_UP, when="args.amount"), approval()),
    },
    "deny rate_limited": {"any one of its limits": (LIMITED, facts_with(usage=(3, 3)))},
    "step_up approval_required": {
        "a rule asks": (ruled(Verdict.STEP_UP), FACTS),
        "not asked yet": (PAY, facts_with(open_approvals=19)),
        "already among twenty open": (PAY, replace(approval(status=ApprovalStatus.PENDING), open_approvals=20)),
        "spent": (PAY, approval(status=ApprovalStatus.SPENT)),
        "too late": (PAY, approval(expires_at=NOW)),
        "other arguments": (PAY, approval(digest="another")),
        "another resource": (PAY, approval(digest=None, resource="another")),
        "the approver may not decide": (PAY, approved_by("billing:refund")),
        "the approver lacks the tool's permission": (PAY, approved_by("approvals:decide")),
        "the caller hung up": (call_of(REFUND, hung_up=True), approval()),
    },
    "deny approval_denied": {
        "even beside an approval": (
            PAY,
            facts_with(approvals=(APPROVAL, replace(APPROVAL, status=ApprovalStatus.DENIED))),
        ),
    },
    "deny approval_invalid": {
        "an unknown token": (call_of(REFUND, names_approval=True), approval()),
        "a token for another tool": (call_of(READ, names_approval=True), approval(named=True)),
    },
    "deny too_many_approvals": {"twenty open": (PAY, facts_with(open_approvals=20))},
    "deny stored_requests_full": {"no room": (call_of(REFUND, no_room="It is full."), facts_with())},
    "deny check_failed": {"a time with no zone": (GET, facts_with(now=NOW.replace(tzinfo=None)))},
}


@pytest.mark.parametrize(("expected", "label"), [(expected, label) for expected in CASES for label in CASES[expected]])
def test_each_case_gets_its_verdict_and_reason(expected, label):
    decision = decide(*CASES[expected][label])

    assert f"{decision.verdict} {decision.reason}" == expected


def test_every_reason_has_a_case():
    assert {expected.split()[1] for expected in CASES} == set(Reason) - GIVEN_ELSEWHERE


def test_every_check_is_recorded_even_after_one_has_failed():
    decision = decide(PAY, replace(role(), session=None))

    assert {name: result for name, result in decision.checks.items() if result != "passed"} == {
        "session": "session_required",
        "authority": "delegator_lacks_permission",
        "presence": "approval_required",
    }


def test_no_other_check_runs_for_a_stopped_agent():
    assert decide(GET, agent(suspended=True)).checks == {"identity": "agent_suspended"}


def test_a_refusal_by_another_check_spends_nothing():
    assert decide(PAY, replace(approval(), session=None)).approval is None


def test_the_approval_for_exactly_this_call_is_spent_before_one_issued_ahead():
    ahead = replace(APPROVAL, id="ahead", digest=None)

    assert decide(PAY, facts_with(approvals=(ahead, APPROVAL))).approval == APPROVAL


def test_a_denial_carries_the_humans_note():
    assert "wrong charge" in decide(PAY, approval(status=ApprovalStatus.DENIED, note="wrong charge")).detail
