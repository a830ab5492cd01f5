"""What holds of `decide` on every generated case."""

from dataclasses import dataclass

import msgspec
import pytest
from msgspec.structs import replace

from gateway.core.decide import decide
from gateway.core.model import DecisionRecord
from gateway.core.reasons import SEVERITY, Reason, Verdict
from tests.core.cases import generated
from tests.core.reference import needs_approval, reference
from tests.core.test_decide_reasons import GIVEN_ELSEWHERE


@pytest.fixture(scope="module")
def decided():
    return [(call, facts, decide(call, facts)) for call, facts in generated(12_000)]


def test_decide_agrees_with_the_reference(decided):
    for call, facts, decision in decided:
        assert (decision.verdict, decision.reason) == reference(call, facts), (call, facts)


def test_the_cases_reach_every_verdict_and_every_reason(decided):
    assert {decision.verdict for *_, decision in decided} == set(Verdict)
    assert {decision.reason for *_, decision in decided} == set(Reason) - GIVEN_ELSEWHERE - {Reason.CHECK_FAILED}


def less_one(items):
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def demoted(person):
    return [replace(person, permissions=fewer) for fewer in less_one(person.permissions)] if person else []


def narrower_delegations(facts):
    return [replace(facts, agent=replace(facts.agent, delegation=fewer)) for fewer in less_one(facts.agent.delegation)]


def narrower_roles(facts):
    return [replace(facts, delegator=person) for person in demoted(facts.delegator)]


def narrower_approvers(facts):
    return [
        replace(facts, approvals=tuple(replace(a, **{who: person}) if a is approval else a for a in facts.approvals))
        for approval in facts.approvals
        for who in ("approver", "first_approver")
        for person in demoted(getattr(approval, who))
    ]


@pytest.mark.parametrize("narrowings", [narrower_delegations, narrower_roles, narrower_approvers])
def test_removing_a_permission_never_turns_a_refusal_into_an_allow(decided, narrowings):
    changes = {
        (before.verdict is Verdict.ALLOW, decide(call, narrower).verdict is Verdict.ALLOW)
        for call, facts, before in decided[:4000]
        for narrower in narrowings(facts)
    }

    assert changes == {(True, True), (True, False), (False, False)}


def test_a_human_is_present_exactly_when_an_allow_spends_an_approval_for_this_call(decided):
    assert any(decision.human_present for *_, decision in decided)
    for call, facts, decision in decided:
        assert decision.human_present == (decision.verdict is Verdict.ALLOW and needs_approval(call))
        if decision.human_present:
            assert call.involves_approval
            spent = decision.approval
            assert (spent.status, spent.tool, spent.resource) == ("approved", call.tool.name, call.resource)
            assert spent.digest in (None, call.digest)
            assert spent.expires_at > facts.now
            assert not call.hung_up


def test_rules_and_limits_only_narrow(decided):
    pairs = {
        (SEVERITY[decision.verdict], SEVERITY[decide(replace(call, tool=call.tool.without_rules), facts).verdict])
        for call, facts, decision in decided
        if call.tool
    }

    assert all(with_them >= without for with_them, without in pairs)
    assert any(with_them > without for with_them, without in pairs)


@dataclass
class Unreadable:
    """Facts of which one fails when it is read."""

    facts: object
    broken: str
    was_read: bool = False

    def __getattr__(self, name):
        if name == self.broken:
            self.was_read = True
            raise RuntimeError(name)
        return getattr(self.facts, name)


@pytest.mark.parametrize("broken", ["now", "credential", "agent", "delegator", "session", "declarations", "approvals"])
def test_an_error_inside_a_check_is_a_deny(decided, broken):
    denied = 0
    for call, facts, before in decided[:2000]:
        unreadable = Unreadable(facts, broken)
        decision = decide(call, unreadable)
        if unreadable.was_read and before.verdict in (Verdict.ALLOW, Verdict.STEP_UP):
            assert (decision.verdict, decision.reason, decision.human_present) == ("deny", "check_failed", False)
            denied += 1
    assert denied


def test_a_stored_record_is_enough_to_decide_again(decided):
    for call, facts, decision in decided[:2000]:
        stored = msgspec.json.decode(msgspec.json.encode(DecisionRecord(call, facts, decision)), type=DecisionRecord)
        assert decide(stored.call, stored.facts) == decision
