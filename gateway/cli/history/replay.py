"""Recorded calls, decided again under another catalogue, each on the facts of its own time."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from gateway.catalogue.model import Catalogue
from gateway.cli.history.gaps import CannotReplay, Gap
from gateway.cli.history.rerouting import Rerouted, args_of, reroute
from gateway.cli.history.usage import Usage
from gateway.core.decide import decide, identity
from gateway.core.model import OWN_SURFACES, Call, Decision, DecisionRecord, Declaration, Tool
from gateway.core.reasons import Reason, Verdict


@dataclass(slots=True)
class _Group:
    example: str  # the first decision's id
    count: int = 0


class Replay:
    """Calls before `since` only fill the limits' windows. `declarable` names the tools that the gateway has now."""

    def __init__(self, catalogue: Catalogue, organization: str, declarable: Collection[str], since: datetime) -> None:
        self._catalogue, self._organization, self._declarable, self._since = catalogue, organization, declarable, since
        self._tools = catalogue.tools(organization)
        self._usage = Usage()
        self._calls = 0
        self._changes: dict[tuple[str | None, ...], _Group] = {}
        self._gaps: dict[tuple[str | None, ...], _Group] = {}

    def add(self, decision_id: str, record: DecisionRecord) -> None:
        """In the trail's order."""
        call, before = record.call, record.decision
        after, why_not = before, None
        try:
            if call.surface not in OWN_SURFACES and identity(call, record.facts) is None:  # else the file has no say
                rerouted = self._rerouted(record)
                call = rerouted.call
                after = self._decided(record, rerouted) if record.facts.now >= self._since else before
        except CannotReplay as gap:
            why_not = gap.gap, str(gap)
        if call.tool and call.is_counted:
            self._usage.count(record, call.tool, after.verdict)
        if record.facts.now < self._since:
            return

        self._calls += 1
        tool = call.tool or record.call.tool
        about = (record.facts.agent.key, tool.name if tool else None)
        if why_not:
            self._gaps.setdefault((*about, *why_not), _Group(decision_id)).count += 1
        elif after.verdict is not before.verdict:
            change = (*about, before.verdict, after.verdict, after.reason)
            self._changes.setdefault(change, _Group(decision_id)).count += 1

    def report(self) -> dict[str, Any]:
        changes = _listed(self._changes, "agent_key", "tool", "from", "to", "reason")
        gaps = _listed(self._gaps, "agent_key", "tool", "reason", "detail")
        return {
            "since": self._since.isoformat(),
            "calls": self._calls,
            "changed": sum(group["count"] for group in changes),
            "not_replayed": sum(group["count"] for group in gaps),
            "changes": changes,
            "cannot_replay": gaps,
        }

    def _rerouted(self, record: DecisionRecord) -> Rerouted:
        if record.decision.reason is Reason.CANNOT_DECIDE:
            raise CannotReplay(Gap.NOT_DECIDED)
        if record.call.flaw or record.decision.reason is Reason.AMBIGUOUS_REQUEST:
            raise CannotReplay(Gap.MALFORMED_REQUEST)
        return reroute(record.call, self._catalogue, self._organization)

    def _decided(self, record: DecisionRecord, rerouted: Rerouted) -> Decision:
        call, facts, old = rerouted.call, record.facts, record.call.tool
        if old and call.tool != old:
            facts = replace(facts, declarations=self._declarations(record, old, call))
        if call.tool and call.is_counted:
            facts = replace(facts, usage=self._usage.before(record, call.tool))
        try:
            call = replace(call, args=args_of(record.call, rerouted))
        except CannotReplay:
            if call.tool == old and facts == record.facts:  # nothing differs, whatever the field was
                return record.decision
            raise
        decision = decide(call, facts)
        is_another_tool = old and call.tool and call.tool.name != old.name
        if is_another_tool and record.decision.approval and decision.verdict is Verdict.STEP_UP:
            raise CannotReplay(Gap.APPROVALS_NOT_READ)
        return decision

    def _declarations(self, record: DecisionRecord, old: Tool, call: Call) -> tuple[Declaration, ...]:
        """As the gate would have read them. Of a call to a declared tool, it read no other declaration."""
        recorded, new = record.facts.declarations, call.tool
        only_its_own = any(each.tool == old.name and each.withdrawn_at is None for each in recorded)
        if only_its_own and new and new.name != old.name and new.name in self._declarable and not new.ambient:
            raise CannotReplay(Gap.DECLARATIONS_NOT_READ)

        def with_lost_routes(declaration: Declaration) -> Declaration:
            if not (declaration.tool == old.name or old.ambient):
                return declaration
            declared = self._tools.get(declaration.tool)
            lost = [route for route in old.routes if declared is None or route not in declared.routes_opened]
            routes = (*declaration.routes, *lost)
            return replace(declaration, routes=routes, left_catalogue=bool(routes))

        return tuple(map(with_lost_routes, recorded))


def _listed(groups: dict[tuple[str | None, ...], _Group], *names: str) -> list[dict[str, Any]]:
    largest_first = sorted(groups.items(), key=lambda item: -item[1].count)
    return [
        dict(zip(names, key, strict=True)) | {"count": group.count, "example": group.example}
        for key, group in largest_first
    ]
