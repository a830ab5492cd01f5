"""Decides one organization's calls in the order of their arrival, each in the light of those before it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import timedelta
from operator import add

from msgspec.structs import replace

from gateway.core.decide import decide
from gateway.core.model import (
    MAX_OPEN_APPROVALS,
    OWN_SURFACES,
    Approval,
    ApprovalStatus,
    Call,
    Decision,
    DecisionRecord,
    Declaration,
    Facts,
    Limit,
    Tool,
)
from gateway.core.reasons import Verdict
from gateway.gate.memory import good_until, is_plain
from gateway.gate.repeats import Draft, may_be_counted
from gateway.gate.ticket import Ruling, Ticket
from gateway.store.gate import Action, Caller, Consequence, Entry, Premise, Reading, Use, decision_entry

_MOST_RACES = 2
_PROMPT_SPEND = timedelta(milliseconds=250)
_PROMPT_TRIES = 2  # then a slow database must not keep an approved call from running


class Batch:
    def __init__(self, catalogued: Mapping[str, Tool], repeats: Draft) -> None:
        self.premises: list[Premise] = []
        self.entries: list[Entry] = []
        self.consequences: list[Consequence] = []
        self.put_off: set[str] = set()  # agents with a call that waits for a fresh read, and so do their later ones
        self._catalogued = catalogued
        self._repeats = repeats
        # What this batch has done so far, by agent, that the facts read for it do not show.
        self._stopped: dict[str, Verdict] = {}
        self._spent: set[str] = set()
        self._asked: defaultdict[str, list[Approval]] = defaultdict(list)
        self._allowed: Counter[tuple[str, str]] = Counter()  # whatever the limit, which a reload may change
        self._uses: dict[tuple[str, str, Limit], Use] = {}

    @property
    def uses(self) -> list[Use]:
        return list(self._uses.values())

    def rule(self, ticket: Ticket, reading: Reading) -> Ruling | None:
        """None if the call must come again, by itself: a human has nothing to read yet, or it keeps losing races.

        Also None if it is put off: remembered facts did not lead to a plain decision, for it or for one before it.
        """
        caller, call = ticket.caller, ticket.call
        if reading.facts.agent.id in self.put_off:
            return None
        if call.involves_approval and not ticket.connected():
            call = replace(call, hung_up=True)
        facts = self._up_to_date(reading.facts, call)
        decision = decide(call, facts)
        if reading.is_remembered and not is_plain(ticket, decision):
            self.put_off.add(facts.agent.id)
            return None
        if call.is_counted and _steps_aside(ticket, decision):
            return None

        if decision.verdict is Verdict.STEP_UP and decision.approval is None:
            if ticket.unstored_request:
                return None
            decision = replace(decision, approval=self._ask(ticket, reading, facts))
        elif decision.verdict in (Verdict.QUARANTINE, Verdict.REVOKE):
            self._stop(ticket, reading, decision.verdict)
        elif decision.human_present and decision.approval:
            self._spend(ticket, reading, decision.approval)
        elif may_be_counted(decision) and (same := self._repeats.repeated(reading.decision_id, facts, decision.reason)):
            return Ruling(same, caller, call, facts, decision, reading.stamp, is_repeat=True)

        if decision.verdict is Verdict.ALLOW and call.is_counted:
            self._count(caller, call, facts)

        # An agent that only asks about itself has called no tool; its refusals are recorded all the same.
        if call.surface not in OWN_SURFACES or decision.verdict is not Verdict.ALLOW:
            self.premises.append(_premise(caller, call, reading, decision))
            record = DecisionRecord(call, facts, decision)
            self.entries.append(decision_entry(reading.decision_id, caller.agent_id, record))
        return Ruling(reading.decision_id, caller, call, facts, decision, reading.stamp)

    def _up_to_date(self, facts: Facts, call: Call) -> Facts:
        if facts.declarations and facts.declarations[0].routes:  # a declared tool's own comes with none
            facts = replace(facts, declarations=tuple(map(self._with_lost_routes, facts.declarations)))
        if verdict := self._stopped.get(facts.agent.id):
            agent = replace(facts.agent, quarantined=True, revoked=verdict is Verdict.REVOKE)
            facts = replace(facts, agent=agent)
        if (self._spent or self._asked) and call.involves_approval:
            asked = self._asked[facts.agent.id]
            known = [replace(a, status=ApprovalStatus.SPENT) if a.id in self._spent else a for a in facts.approvals]
            known += [approval for approval in asked if approval.digest == call.digest]
            facts = replace(facts, approvals=tuple(known), open_approvals=facts.open_approvals + len(asked))
        if self._uses and call.is_counted:
            earlier = [self._allowed[counted_for, tool] for counted_for, tool, _ in _counters(call, facts)]
            facts = replace(facts, usage=tuple(map(add, facts.usage, earlier, strict=False)))
        return facts

    def _count(self, caller: Caller, call: Call, facts: Facts) -> None:
        counters = _counters(call, facts)
        self._allowed.update({(counted_for, tool) for counted_for, tool, _ in counters})
        for key in counters:
            counted_for, tool, limit = key
            calls = self._allowed[counted_for, tool]
            self._uses[key] = Use(caller.agent_id, counted_for, tool, calls, limit.seconds, limit.calls)

    def _with_lost_routes(self, declaration: Declaration) -> Declaration:
        """Routes that the catalogue still has say nothing new, and would only swell the record."""
        tool = self._catalogued.get(declaration.tool)
        lost = tuple(route for route in declaration.routes if tool is None or route not in tool.routes_opened)
        return replace(declaration, routes=lost, left_catalogue=bool(lost))

    def _stop(self, ticket: Ticket, reading: Reading, verdict: Verdict) -> None:
        self._stopped[reading.facts.agent.id] = verdict
        agent_id, cause = ticket.caller.agent_id, reading.decision_id
        self.consequences.append(Consequence("revoke" if verdict is Verdict.REVOKE else "quarantine", agent_id, cause))

    def _spend(self, ticket: Ticket, reading: Reading, approval: Approval) -> None:
        """A write that was kept waiting is decided again, because its caller may have hung up meanwhile."""
        caller, ticket.tries_to_spend = ticket.caller, ticket.tries_to_spend + 1
        if ticket.tries_to_spend <= _PROMPT_TRIES:
            until = reading.facts.now + _PROMPT_SPEND
            self.premises.append(Premise(caller.agent_id, caller.credential_id, reading.stamp, until=until))
        self._spent.add(approval.id)
        self.consequences.append(_about_approval("spend", ticket, reading, approval))

    def _ask(self, ticket: Ticket, reading: Reading, facts: Facts) -> Approval:
        call, tool = ticket.call, ticket.call.tool
        if tool is None or facts.session is None:
            raise ValueError("only a call to a tool, in a session, can be stepped up")
        expires_at = facts.now + timedelta(seconds=tool.approval_wait)
        approval = Approval(
            reading.decision_id, ApprovalStatus.PENDING, tool.name, call.resource, expires_at, call.digest
        )
        asked = self._asked[facts.agent.id]
        asked.append(approval)
        self.consequences.append(
            _about_approval("ask", ticket, reading, approval)._replace(
                permission=tool.permission,
                purpose=facts.session.purpose,
                expires_at=expires_at,
                most_open=MAX_OPEN_APPROVALS - len(asked),
            )
        )
        return approval


def _steps_aside(ticket: Ticket, decision: Decision) -> bool:
    """A batch that wants all that is left of a limit loses to any smaller one, and might until it has no tries left."""
    gives_way = decision.verdict is Verdict.ALLOW and ticket.races >= _MOST_RACES
    if decision.verdict is not Verdict.STEP_UP:
        ticket.races = 0 if gives_way else ticket.races + 1
    return gives_way


def _counters(call: Call, facts: Facts) -> list[tuple[str, str, Limit]]:
    tool = call.tool
    return [(facts.counted_for(limit), tool.name, limit) for limit in tool.limits] if tool else []


def _about_approval(action: Action, ticket: Ticket, reading: Reading, approval: Approval) -> Consequence:
    return Consequence(
        action,
        ticket.caller.agent_id,
        reading.decision_id,
        ticket.approval_query(),
        reading.approvals_stamp,
        approval.id,
    )


def _premise(caller: Caller, call: Call, reading: Reading, decision: Decision) -> Premise:
    """Only an allow rests on its session and on the clock. An agent can open and end sessions at will, and must
    not be able to keep its refusals from being committed that way. Remembered facts are checked in full, since a
    fresh read follows if they fail.
    """
    session = reading.facts.session
    if session is None or not (decision.verdict is Verdict.ALLOW or reading.is_remembered):
        return Premise(caller.agent_id, caller.credential_id, reading.stamp)
    is_newest = reading.is_remembered and call.session_id is None
    return Premise(caller.agent_id, caller.credential_id, reading.stamp, session.id, good_until(reading), is_newest)
