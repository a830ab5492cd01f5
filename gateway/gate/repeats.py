"""Keeps a stopped credential from filling the trail: past a rate, its refusals are recorded as counts.

Only the recording changes. Each call is still decided from fresh facts, and is answered with the id of a committed
decision that refused the same agent for the same reason.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from copy import replace
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from uuid import UUID

from gateway import logs
from gateway.core.model import Decision, Facts, Repeats
from gateway.core.reasons import Reason, Verdict
from gateway.gate.ticket import Ruling
from gateway.store.gate import Entry, repeats_entry

IN_FULL_A_MINUTE = 60  # of one agent's refusals
MORE_CREDENTIALS = 20  # that still get one decision of their own in that minute
MOST_NAMED = 50  # credentials, and addresses, in one count
COUNT_SECONDS = 10

_MINUTE = timedelta(minutes=1)


def may_be_counted(decision: Decision) -> bool:
    """Never a quarantine or a revocation, which change something."""
    return decision.verdict is Verdict.DENY and decision.checks.get("identity") == decision.reason


@dataclass(slots=True)
class _Minute:
    """One agent's refusals in full, since the first that found no minute running."""

    began: datetime
    recorded: int = 0
    newest: dict[tuple[str | None, Reason], str] = field(default_factory=dict)  # by prefix, and under None of any

    def covers(self, moment: datetime) -> bool:
        return abs(moment - self.began) < _MINUTE

    def repeated(self, prefix: str, reason: Reason) -> str | None:
        if self.recorded < IN_FULL_A_MINUTE:
            return None
        has_too_many = self.recorded >= IN_FULL_A_MINUTE + MORE_CREDENTIALS
        return self.newest.get((prefix, reason)) or (self.newest.get((None, reason)) if has_too_many else None)

    def add(self, prefix: str, reason: Reason, decision_id: str) -> None:
        self.recorded += 1
        self.newest[prefix, reason] = self.newest[None, reason] = decision_id


class Draft:
    """One batch's view: what is committed, and what will be if the batch is. Never another batch's hopes."""

    def __init__(self, committed: dict[str, _Minute]) -> None:
        self._committed = committed
        self._minutes: dict[str, _Minute] = {}

    def repeated(self, decision_id: str, facts: Facts, reason: Reason) -> str | None:
        """The decision that this refusal repeats, or None if it is to be recorded in full."""
        if (minute := self._minutes.get(facts.agent.id)) is None:
            known = self._committed.get(facts.agent.id)
            minute = (
                replace(known, newest={**known.newest}) if known and known.covers(facts.now) else _Minute(facts.now)
            )
            self._minutes[facts.agent.id] = minute
        if (earlier := minute.repeated(facts.credential.prefix, reason)) is None:
            minute.add(facts.credential.prefix, reason, decision_id)
        return earlier


@dataclass(slots=True)
class _Count:
    agent_id: UUID
    agent_key: str
    reason: Reason
    first_at: datetime
    last_at: datetime
    calls: int = 0
    credentials: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)

    def add(self, ruling: Ruling) -> None:
        now = ruling.facts.now
        self.calls, self.first_at, self.last_at = self.calls + 1, min(self.first_at, now), max(self.last_at, now)
        for named, name in ((self.credentials, ruling.facts.credential.prefix), (self.sources, ruling.call.source)):
            if name in named or len(named) < MOST_NAMED:
                named[name] += 1


class RepeatCounter:
    """Of one organization, in one worker."""

    def __init__(self, organization: str, record: Callable[[Entry], None]) -> None:
        self._organization = organization
        self._record = record
        self._minutes: dict[str, _Minute] = {}  # by agent, oldest first
        self._counts: dict[str, _Count] = {}  # by the decision that is repeated
        self._timer: asyncio.TimerHandle | None = None

    def draft(self) -> Draft:
        return Draft(self._minutes)

    def note(self, ruling: Ruling) -> None:
        """Takes a refusal that `may_be_counted`, once its batch has been committed."""
        facts, reason = ruling.facts, ruling.decision.reason
        if not ruling.is_repeat:
            self._minute_of(facts).add(facts.credential.prefix, reason, ruling.id)
            return
        if ruling.id not in self._counts:
            self._counts[ruling.id] = _Count(ruling.caller.agent_id, facts.agent.key, reason, facts.now, facts.now)
        self._counts[ruling.id].add(ruling)
        self._timer = self._timer or asyncio.get_running_loop().call_later(COUNT_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        counts, self._counts, self._timer = self._counts, {}, None
        for decision_id, count in counts.items():
            agent, reason = count.agent_key, count.reason
            when, named = (count.first_at, count.last_at), (dict(count.credentials), dict(count.sources))
            repeats = Repeats(decision_id, agent, reason, count.calls, *when, *named)
            self._record(repeats_entry(count.agent_id, repeats))
            who = {"organization": self._organization, "agent": agent}
            logs.info("refusal_repeated", decision_id=decision_id, reason=reason, **who, calls=count.calls)

    def _minute_of(self, facts: Facts) -> _Minute:
        minutes = self._minutes
        if (minute := minutes.get(facts.agent.id)) is None or not minute.covers(facts.now):
            minutes.pop(facts.agent.id, None)
            while minutes and not minutes[oldest := next(iter(minutes))].covers(facts.now):
                del minutes[oldest]
            minute = minutes[facts.agent.id] = _Minute(facts.now)
        return minute
