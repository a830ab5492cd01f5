"""The gate's check of a tool's rules and limits, and the arguments that it is given."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from gateway.core.http.fields import FieldPath
from gateway.core.model import Call, Facts, Finding, Rule
from gateway.core.reasons import SEVERITY, Reason, Refusal, Verdict, ambiguous
from gateway.core.rules.conditions import RuleError, condition

MAX_READ = 2**18  # rules run while other calls wait
MAX_ITEMS = 2000  # a loop that searches a list costs the product of their lengths

_with_floats = msgspec.json.Decoder(dict[str, Any], float_hook=float).decode
_AFTERMATH = {
    Verdict.QUARANTINE: "The agent is now in quarantine until an operator lifts it.",
    Verdict.REVOKE: "The agent is now revoked for good.",
}


def rules_and_limits(call: Call, facts: Facts) -> Finding | None:
    """Every rule is asked. The most severe finding counts, and among equals the first."""
    tool = call.tool
    if tool is None or not (tool.rules or tool.limits):
        return None
    findings = [found for number, rule in enumerate(tool.rules, 1) if (found := _finding(number, rule, call, facts))]
    if call.misplaced:
        findings.append(Finding(Verdict.DENY, Reason.AMBIGUOUS_REQUEST, call.misplaced))
    if call.is_counted and facts.usage:
        reached = (limit for limit, used in zip(tool.limits, facts.usage, strict=True) if used >= limit.calls)
        findings += [Finding(Verdict.DENY, Reason.RATE_LIMITED, f"The limit is {limit}.") for limit in reached]
    if findings and all(finding.verdict is Verdict.STEP_UP for finding in findings):  # the approver hears of each
        return Finding(Verdict.STEP_UP, Reason.APPROVAL_REQUIRED, " ".join(filter(None, (f.detail for f in findings))))
    return max(findings, key=lambda finding: SEVERITY[finding.verdict], default=None)


def _finding(number: int, rule: Rule, call: Call, facts: Facts) -> Finding | None:
    try:
        if not condition(rule.when).holds(call.args or {}, facts):
            return None
    except RuleError as error:
        return Finding(Verdict.DENY, Reason.RULE_ERROR, f"It is rule {number}. {error}".strip())
    if rule.then is Verdict.STEP_UP:
        return Finding(Verdict.STEP_UP, Reason.APPROVAL_REQUIRED, rule.message)
    detail = f"{rule.message or f'It is rule {number}.'} {_AFTERMATH.get(rule.then, '')}"
    return Finding(rule.then, Reason.RULE, detail.strip())


def fields_read(rules: Iterable[Rule]) -> tuple[FieldPath, ...]:
    return tuple(dict.fromkeys(path for rule in rules for path in condition(rule.when).reads.fields))


def as_args(paths: Iterable[FieldPath], values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` are by dotted name. What leads to an absent field is there, so that `has(args.a.b)` is false."""
    args: dict[str, Any] = {}
    for path in sorted(paths, key=len, reverse=True):  # a field that is read whole replaces its parts
        parent = args
        for step in path[:-1]:
            parent = parent.setdefault(step, {})
        parent.pop(path[-1], None)
        if (name := ".".join(path)) in values:
            parent[path[-1]] = values[name]
    try:
        encoded = msgspec.json.encode(args)
    except UnicodeError:
        raise ambiguous("A field that this tool's rules read is not valid UTF-8.") from None
    if len(encoded) > MAX_READ:
        raise Refusal(Reason.TOO_LARGE, f"The fields that this tool's rules read may add up to {MAX_READ:,} bytes.")
    args = _with_floats(encoded)
    if len(encoded) > MAX_ITEMS and _items_in(args) > MAX_ITEMS:
        raise Refusal(
            Reason.TOO_LARGE, f"The fields that this tool's rules read may hold {MAX_ITEMS:,} items and keys."
        )
    return args


def _items_in(args: dict[str, Any]) -> int:
    """It stops counting once there are too many."""
    values, count = list(args.values()), 0
    while values and count <= MAX_ITEMS:
        if isinstance(value := values.pop(), dict | list):
            count += len(value)
            values += value.values() if isinstance(value, dict) else value
    return count
