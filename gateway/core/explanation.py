"""Why a call was allowed or refused, in plain sentences. All that is said comes from the records given."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from gateway.core.decide import ASKS_A_HUMAN, PASSED
from gateway.core.display import visible
from gateway.core.model import (
    Approval,
    ApprovalStatus,
    Call,
    DecisionRecord,
    Effect,
    Facts,
    Outcome,
    OutcomeState,
    Person,
    Surface,
)
from gateway.core.reasons import Reason, Verdict


@dataclass(frozen=True, slots=True)
class Decided:
    id: str
    record: DecisionRecord
    outcome: Outcome | None


@dataclass(frozen=True, slots=True)
class ApprovalEvent:
    """One person's answer to a request."""

    id: str
    at: datetime
    granted: bool
    email: str
    role: str
    proof: str | None
    note: str | None


@dataclass(frozen=True, slots=True)
class Repeated:
    """All the calls that were refused as a decision was, and only counted."""

    calls: int
    first_at: datetime
    last_at: datetime
    credentials: dict[str, int]
    sources: dict[str, int]


@dataclass(frozen=True, slots=True)
class History:
    """What the trail holds about one decision."""

    decided: Decided
    earlier_rounds: list[Decided]  # oldest first
    approval: Approval | None  # this round's, or the one that the first round spent
    approval_events: list[ApprovalEvent]
    repeats: Repeated | None


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    sentences: list[str]


_VERDICTS = {
    Verdict.ALLOW: "It was allowed, because every check passed",
    Verdict.STEP_UP: "It was not let through",
    Verdict.DENY: "It was refused",
    Verdict.QUARANTINE: "It was refused and the agent was put in quarantine",
    Verdict.REVOKE: "It was refused and the agent was revoked",
}
_EFFECTS = {Effect.READ: "only read", Effect.WRITE: "could write", Effect.IRREVERSIBLE: "was irreversible"}
_ENDINGS = {
    OutcomeState.COMPLETE: "The upstream answered",
    OutcomeState.CUT_SHORT: "The reply began and was cut short",
    OutcomeState.UNKNOWN: "The call was sent and no reply came, so it may or may not have run",
    OutcomeState.NOT_FORWARDED: "The upstream saw nothing",
}


def summary(record: DecisionRecord) -> str:
    call, decision = record.call, record.decision
    wanted = f"to call {call.tool.name} on {_quoted(call.resource)}" if call.tool else f"for {_request(call)}"
    why = "" if decision.verdict is Verdict.ALLOW else f": {decision.reason.error} ({decision.reason})"
    asked = f"At {_moment(record.facts.now)}, {record.facts.agent.key} asked {wanted}."
    return _one_line(f"{asked} {_VERDICTS[decision.verdict]}{why}.")


def sections(history: History) -> list[Section]:
    record = history.decided.record
    parts: dict[str, Iterable[str]] = {
        "Who": _who(record.facts),
        "What": _what(record.call),
        "Checks": _checks(record),
        "Earlier rounds": _rounds(history.earlier_rounds),
        "Approval": _approval(history),
        "Outcome": [_ending(history.decided)],
        "Repeats": _repeats(history.repeats) if history.repeats else [],
    }
    return [Section(title, said) for title, part in parts.items() if (said := list(map(_one_line, part)))]


def _who(facts: Facts) -> Iterator[str]:
    agent, credential, session = facts.agent, facts.credential, facts.session
    if person := facts.delegator:
        yield f"{agent.key} worked for {_with_role(person)}."
    else:
        yield f"{agent.key} had no delegator."
    yield f"Its delegation was {_listed(agent.delegation, 'empty')}."
    yield (
        f"It showed the {credential.kind} credential {credential.prefix}, with writes "
        f"{'on' if credential.writes_enabled else 'off'} and an expiry of {_moment(credential.expires_at)}."
    )
    if session:
        yield f"Its session was {session.id}, with the stated purpose {_quoted(session.purpose)}."
    else:
        yield "It had no session of its own."


def _what(call: Call) -> Iterator[str]:
    protocol = "MCP" if call.surface in (Surface.MCP, Surface.MCP_GATEWAY) else "HTTP"
    upstream = f", for the upstream {call.upstream}" if call.upstream else ""
    yield f"The request was {_request(call)}{upstream}. It came over {protocol} from {call.source}."
    if tool := call.tool:
        yield f"As defined then, {tool.name} {_EFFECTS[tool.effect]} and needed {tool.permission or 'no permission'}."
        yield f"It covered {_listed(tool.routes, 'no route')}."
        for number, rule in enumerate(tool.rules, start=1):
            yield f"Its rule {number} was {rule.then} when {_quoted(rule.when)}."
        if tool.limits:
            yield f"It was limited to {_listed(map(str, tool.limits), '')}."
        if tool.approvers > 1:
            yield f"An approval took {tool.approvers} people."
        if not tool.self_approval:
            yield "The agent's delegator could not approve it."
    else:
        yield "It was not mapped to a tool."
    for name, value in (call.fields or {}).items():
        yield f"Its field {_quoted(name)} was {bytes(value).decode(errors='backslashreplace')}."
    if call.digest:
        yield f"Its digest was {call.digest}."
    if call.traceparent:
        yield f"Its traceparent was {call.traceparent}."


def _checks(record: DecisionRecord) -> Iterator[str]:
    decision = record.decision
    for check, result in decision.checks.items():
        if result == PASSED:
            yield f"{check}: passed{_why_passed(check, record)}."
        elif result == ASKS_A_HUMAN:
            yield f"{check}: a rule asked for a human's approval."
        else:
            yield f"{check}: failed, {Reason(result).error} ({result})."
    if decision.reason is Reason.CANNOT_DECIDE:
        yield "That result could not be committed, so it did not count."
    elif "presence" not in decision.checks:
        yield "No further check ran."
    if decision.detail:
        yield f"The agent was told: {_quoted(decision.detail)}"


def _why_passed(check: str, record: DecisionRecord) -> str:
    call, tool = record.call, record.call.tool
    match check:
        case "identity":
            return ", the credential and the agent were alive"
        case "request":
            return ", it was well formed"
        case "session":
            return ", it was the agent's own, and live"
        case _ if tool is None:
            return ", there was no tool to ask this of"
        case "declared" if tool.ambient:
            return ", the tool was ambient, and the agent had declared a tool of its upstream"
        case "declared":
            return ", the agent had declared the tool"
        case "enabled":
            return ", the tool was not switched off"
        case "authority":
            held = f"both the delegation and the role held {tool.permission}" if tool.permission else "none was needed"
            return f", {held}" if tool.effect is Effect.READ else f", {held}, and writes were on"
        case "rules":
            return ", no rule or limit stood against it" if tool.rules or tool.limits else ", the tool had none"
        case "presence" if call.continues:
            return ", a later round needs no approval of its own"
        case "presence":
            by_a_rule = record.decision.checks.get("rules") == ASKS_A_HUMAN
            was_needed = by_a_rule or call.names_approval or tool.effect is Effect.IRREVERSIBLE
            return ", a human had approved the call" if was_needed else ", no approval was needed"
    return ""


def _rounds(earlier: list[Decided]) -> Iterator[str]:
    if earlier and (before := earlier[0].record.call.continues):
        yield f"The rounds up to decision {before} are not shown."
    for decided in earlier:
        yield f"Decision {decided.id} allowed a round at {_moment(decided.record.facts.now)}. {_ending(decided)}"


def _approval(history: History) -> Iterator[str]:
    if (approval := history.approval) is None:
        return
    if approval.digest is None:
        yield f"Approval {approval.id} was issued ahead, for any one call of {approval.tool} on this resource."
    else:
        yield f"Approval {approval.id} was asked for exactly this call."
    decided_at = history.decided.record.facts.now
    for event in history.approval_events:
        yield (
            f"{'Later, at' if event.at > decided_at else 'At'} {_moment(event.at)}, {event.email} (role {event.role}) "
            f"{'approved' if event.granted else 'denied'} it"
            f"{f', proving presence with a {event.proof}' if event.proof else ''} (event {event.id})."
        )
        if event.note:
            yield f"Their note was {_quoted(event.note)}."
    if approval.status is ApprovalStatus.PENDING:
        yield f"It was then waiting for an answer, until {_moment(approval.expires_at)}."
    first_round = next(iter(history.earlier_rounds), history.decided)
    if first_round.record.decision.human_present:
        yield f"Decision {first_round.id} spent it."
        for person, proof in ((approval.first_approver, approval.first_proof), (approval.approver, approval.proof)):
            if person:
                yield f"It rested on the {proof} of {_with_role(person)}."


def _ending(decided: Decided) -> str:
    outcome = decided.outcome
    if decided.record.decision.verdict is not Verdict.ALLOW:
        return f"{_ENDINGS[OutcomeState.NOT_FORWARDED]}."
    if outcome is None:
        return "No outcome is on record: the call is still running, or its gateway was killed."
    details = (
        outcome.status and f"status {outcome.status}",
        outcome.is_error and "an error",
        outcome.cause,
        outcome.seconds is not None and f"after {outcome.seconds:.3f} seconds",
    )
    known = ", ".join(detail for detail in details if isinstance(detail, str))
    return f"{_ENDINGS[outcome.state]}{f' ({known})' if known else ''}."


def _repeats(repeats: Repeated) -> Iterator[str]:
    yield (
        f"From {_moment(repeats.first_at)} to {_moment(repeats.last_at)}, {repeats.calls:,} more of the agent's calls "
        "met the same refusal and got this decision's id. What they asked for is not recorded."
    )
    for what, named in (("credential", repeats.credentials), ("address", repeats.sources)):
        yield f"By {what}: {', '.join(f'{name} ({calls:,})' for name, calls in named.items())}."


def _with_role(person: Person) -> str:
    return f"{person.email}, whose role then was {person.role} ({_listed(person.permissions, 'no permissions')})"


def _request(call: Call) -> str:
    return _quoted(f"{call.method} {call.path}")


def _listed(names: Iterable[str], if_none: str) -> str:
    return ", ".join(names) or if_none


def _moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _quoted(text: str) -> str:
    """So that an agent's words cannot end the quotation and pass for the gateway's."""
    return json.dumps(text, ensure_ascii=False)


def _one_line(sentence: str) -> str:
    return visible(sentence).replace("\n", "\\n")
