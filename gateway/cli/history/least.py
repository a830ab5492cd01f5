"""The least tools and delegation that cover an agent's calls, as `decide` judges them."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.core.decide import ASKS_A_HUMAN, PASSED, decide
from gateway.core.model import Call, Declaration, Facts, Tool, upstream_of
from gateway.core.reasons import Reason, Verdict

_PASSING = (Verdict.ALLOW, Verdict.STEP_UP)
_FOR_WANT = (Reason.TOOL_UNDECLARED, Reason.TOOL_WITHDRAWN, Reason.NOT_DELEGATED)

_Sample = tuple[Call, Facts]


class Calls:
    """How many there were to each tool, and one that stands for them."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.samples: dict[str, _Sample] = {}


def sort_out(decisions: Iterable[Any], offered: Mapping[str, Tool]) -> tuple[Calls, Calls]:
    """Those that passed, approvals aside; and those refused only for want of a declaration or a permission."""
    passed, wanted = Calls(), Calls()
    for decision in decisions:
        if (tool := offered.get(decision["tool"])) is None:
            continue
        if decision["verdict"] in _PASSING:
            passed.counts[tool.name] += 1
            if tool.name not in passed.samples:
                passed.samples[tool.name] = _with_any_role(_sample(decision, tool))
        elif decision["reason"] in _FOR_WANT and decision["checks"].get("rules", PASSED) in (PASSED, ASKS_A_HUMAN):
            sample = _sample(decision, tool)
            if _covers([tool.name], [tool.permission or ""], [sample]):
                wanted.counts[tool.name] += 1
                wanted.samples.setdefault(tool.name, sample)
    return passed, wanted


def least_for(samples: Collection[_Sample]) -> tuple[list[str], list[str]]:
    """The tools, and the permissions. An ambient tool is left out if the calls pass without it."""
    used = {call.tool.name: call.tool for call, _ in samples if call.tool}
    tools, delegation = sorted(used), sorted({tool.permission for tool in used.values() if tool.permission})
    for name in sorted(used):
        if _covers(fewer := [other for other in tools if other != name], delegation, samples):
            tools = fewer
    return tools, delegation


def least_within(
    held: Collection[str], delegated: Collection[str], samples: Collection[_Sample]
) -> tuple[list[str], list[str]]:
    """As `least_for`, but nothing that the agent lacks now."""

    def bringing(tool: Tool) -> list[str]:
        return [name for name in sorted(held) if tool.ambient and upstream_of(name) == upstream_of(tool.name)]

    open_to_it = [
        (call, facts) for call, facts in samples if call.tool and (call.tool.name in held or bringing(call.tool))
    ]
    used = {call.tool.name: call.tool for call, _ in open_to_it if call.tool}
    tools, delegation = least_for(open_to_it)
    kept = {name if name in held else bringing(used[name])[0] for name in tools}
    return sorted(kept), [permission for permission in delegation if permission in delegated]


def not_covered(tools: Collection[str], delegation: Collection[str], samples: Iterable[_Sample]) -> list[_Sample]:
    return [sample for sample in samples if not _covers(tools, delegation, [sample])]


def _covers(tools: Iterable[str], delegation: Iterable[str], samples: Iterable[_Sample]) -> bool:
    declarations, delegated = tuple(map(Declaration, tools)), tuple(delegation)

    def passes(call: Call, facts: Facts) -> bool:
        agent = replace(facts.agent, delegation=delegated)
        return decide(call, replace(facts, declarations=declarations, agent=agent)).verdict in _PASSING

    return all(passes(*sample) for sample in samples)


def _sample(decision: Any, tool: Tool) -> _Sample:
    """With the tool as it is now. Approvals are left out, since they grant no authority."""
    call = msgspec.convert(decision["call"] | {"tool": None, "fields": None, "names_approval": False}, Call)
    facts = msgspec.convert(decision["facts"] | {"approvals": [], "open_approvals": 0}, Facts)
    return replace(call, tool=tool), facts


def _with_any_role(sample: _Sample) -> _Sample:
    """The tool may since have come to need more than the call had. It is still one that the agent uses."""
    call, facts = sample
    delegator = replace(facts.delegator, permissions=("*",)) if facts.delegator else None
    return call, replace(facts, delegator=delegator, credential=replace(facts.credential, writes_enabled=True))
