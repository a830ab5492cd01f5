"""How much of each limit the replayed allows would have used."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from gateway.core.model import DecisionRecord, Facts, Limit, Tool
from gateway.core.reasons import Verdict

_SWEEP_EVERY = timedelta(hours=1)

_Counter = tuple[str, str, Limit]


@dataclass(slots=True)
class _Window:
    """Allows in the replay, and by how many they exceed those on record."""

    calls: deque[tuple[datetime, int, int]] = field(default_factory=deque)
    replayed: int = 0
    surplus: int = 0

    def add(self, at: datetime, replayed: int, surplus: int) -> None:
        self.calls.append((at, replayed, surplus))
        self.replayed += replayed
        self.surplus += surplus

    def forget_up_to(self, moment: datetime) -> None:
        while self.calls and self.calls[0][0] <= moment:
            _, replayed, surplus = self.calls.popleft()
            self.replayed -= replayed
            self.surplus -= surplus


class Usage:
    """It holds only what is inside a limit's window, however long the trail."""

    def __init__(self) -> None:
        self._windows: dict[_Counter, _Window] = {}
        self._swept: datetime | None = None

    def before(self, record: DecisionRecord, tool: Tool) -> tuple[int, ...]:
        """A limit that stood then starts from the gate's own count, which went by the time of each commit."""
        old, facts = record.call.tool, record.facts
        known = dict(zip(old.limits, facts.usage, strict=False)) if old and old.name == tool.name else {}
        return tuple(
            max(known[limit] + window.surplus, 0) if limit in known else window.replayed
            for limit, window in self._windows_of(tool, facts)
        )

    def count(self, record: DecisionRecord, tool: Tool, verdict: Verdict) -> None:
        replayed, recorded = verdict is Verdict.ALLOW, record.decision.verdict is Verdict.ALLOW
        if replayed or recorded:
            for _, window in self._windows_of(tool, record.facts):
                window.add(record.facts.now, replayed, replayed - recorded)
        self._sweep(record.facts.now)

    def _windows_of(self, tool: Tool, facts: Facts) -> Iterator[tuple[Limit, _Window]]:
        for limit in tool.limits:
            counter = (facts.counted_for(limit), tool.name, limit)
            window = self._windows.get(counter) or self._windows.setdefault(counter, _Window())
            window.forget_up_to(facts.now - timedelta(seconds=limit.seconds))
            yield limit, window

    def _sweep(self, now: datetime) -> None:
        if self._swept is None or now - self._swept > _SWEEP_EVERY:
            for (_, _, limit), window in self._windows.items():
                window.forget_up_to(now - timedelta(seconds=limit.seconds))
            self._windows, self._swept = {key: kept for key, kept in self._windows.items() if kept.calls}, now
