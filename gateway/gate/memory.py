"""The facts behind recent plain decisions, so that the next such call needs the database only to commit.

Nothing is trusted for being here. The commit checks these facts exactly as it checks those that were read a moment
ago, and any decision but a plain one is made again from a fresh read.
"""

import time
from collections.abc import Hashable
from datetime import datetime, timedelta

from msgspec.structs import replace

from gateway.core.model import OWN_SURFACES, Decision, Facts
from gateway.core.reasons import Reason, Verdict
from gateway.gate.ticket import Ticket
from gateway.store.gate import Reading, decision_ids

MAX_REMEMBERED = 20_000
CLOCK_SECONDS = 2  # how long the database's time is told by ours
MOST_LAG = timedelta(seconds=2)  # of a time so told, at the commit

_LACKS_AUTHORITY = (Reason.NOT_DELEGATED, Reason.DELEGATOR_LACKS_PERMISSION, Reason.WRITES_OFF)


class Memory:
    def __init__(self) -> None:
        self._facts: dict[Hashable, tuple[Facts, str]] = {}
        self._database_time: datetime | None = None
        self._read_at = 0.0

    def recall(self, tickets: list[Ticket]) -> list[Reading | None]:
        if (now := self._now()) is None:
            return [None] * len(tickets)
        ids, found = decision_ids(now), (self._facts.get(_key(ticket)) for ticket in tickets)
        return [known and Reading(replace(known[0], now=now), known[1], None, next(ids), True) for known in found]

    def set_clock(self, database_time: datetime) -> None:
        """A reading that was slow to arrive must not turn it back."""
        if (now := self._now()) is None or now < database_time:
            self._database_time, self._read_at = database_time, time.monotonic()

    def keep(self, ticket: Ticket, reading: Reading) -> None:
        if len(self._facts) >= MAX_REMEMBERED:
            del self._facts[next(iter(self._facts))]
        # What the commit does not check must not be recorded as known. It counts the limits itself.
        facts = replace(reading.facts, approvals=(), open_approvals=0, usage=(), redirected=False)
        self._facts[_key(ticket)] = facts, reading.stamp

    def forget(self, ticket: Ticket) -> None:
        self._facts.pop(_key(ticket), None)

    def _now(self) -> datetime | None:
        elapsed = time.monotonic() - self._read_at
        if self._database_time is None or elapsed > CLOCK_SECONDS:
            return None
        return self._database_time + timedelta(seconds=elapsed)


def good_until(reading: Reading) -> datetime:
    """Our clock stands still while the machine sleeps, so the commit checks a time that was told by it."""
    facts = reading.facts
    if reading.is_remembered:
        return min(facts.credential.expires_at, facts.now + MOST_LAG)
    return facts.credential.expires_at


def is_plain(ticket: Ticket, decision: Decision) -> bool:
    """An allow that spends nothing, or a lack of authority in a live session. The commit checks all behind either."""
    call = ticket.call
    if decision.verdict is Verdict.ALLOW:
        return not decision.human_present and call.surface not in OWN_SURFACES
    return decision.reason in _LACKS_AUTHORITY and not (call.involves_approval or call.is_counted)


def _key(ticket: Ticket) -> Hashable:
    call = ticket.call
    return ticket.caller.secret_hash, call.session_id, call.tool and call.tool.name
