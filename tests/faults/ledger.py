"""All that a run saw, in a SQLite file, so that a million calls need not fit in memory.

Each kind of row has a table of its name. Times are those of `time.monotonic` in the suite's one process.
"""

import sqlite3
from collections import defaultdict
from typing import NamedTuple

_ROWS_AT_ONCE = 1000


class Call(NamedTuple):
    """As its caller knows it. `request` is what the upstream should see, if anything."""

    mark: int
    grant_id: int
    organization: str
    kind: str
    request: str
    sent_at: float
    result: str
    decision: str | None


class Arrival(NamedTuple):
    """At the upstream."""

    mark: int | None
    at: float
    request: str
    decision: str | None
    organization: str | None


class Narrowing(NamedTuple):
    """`round` counts those of its subject. `undone_at` is before the first request to undo it was sent."""

    kind: str
    grant_id: int
    subject: str
    round: int
    acknowledged_at: float
    undone_at: float
    event_is_confirmed: bool  # its last event was written by the very request that was acknowledged


class Approval(NamedTuple):
    """That a human gave, or tried to."""

    id: str
    request: str


class Outage(NamedTuple):
    """A time in which the database could commit nothing."""

    began_at: float
    ended_at: float


class Kill(NamedTuple):
    """Of a worker, with the counts that it had not yet written."""

    at: float


class Recovery(NamedTuple):
    """From a fault's end to an allowed call of each organization through each node."""

    fault: int
    kind: str
    seconds: float


class Complaint(NamedTuple):
    """Something wrong that was seen on the spot."""

    text: str


class Decision(NamedTuple):
    """From the trail."""

    id: str
    seq: int
    organization: str
    mark: int | None
    verdict: str
    approval: str | None
    follows_from_record: bool
    stopped_for: str | None = None  # the reason, if it is a denial by the identity check


class Counted(NamedTuple):
    """From the trail: so many calls repeated that decision."""

    decision: str
    calls: int


class Unforwarded(NamedTuple):
    """From the trail: an outcome which says that the upstream saw nothing."""

    decision: str


class Span(NamedTuple):
    """From the trail: the events that began and ended one narrowing."""

    subject: str
    round: int
    narrowed_seq: int
    undone_seq: float


_TABLES = (Call, Arrival, Narrowing, Approval, Outage, Kill, Recovery, Complaint, Decision, Counted, Unforwarded, Span)


def traceparent(mark):
    """A mark travels as the trace id, which reaches the trail and the upstream, and is no part of the digest."""
    return f"00-{mark:032x}-0000000000000001-01"


def mark_in(traceparent):
    return int(traceparent[3:35], 16) if traceparent else None


def reply_to(mark):
    """What the upstream answers, so that a reply which reaches another caller shows."""
    return f"for call {mark}."


class Ledger:
    def __init__(self, path):
        self._database = sqlite3.connect(path)
        self._database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        self._unwritten = defaultdict(list)
        for table in _TABLES:
            self._database.execute(f"CREATE TABLE {table.__name__} ({', '.join(table._fields)})")

    def add(self, row):
        rows = self._unwritten[type(row)]
        rows.append(row)
        if len(rows) >= _ROWS_AT_ONCE:
            self._write()

    def query(self, statement, **values):
        self._write()
        return self._database.execute(statement, values)

    def close(self):
        self._write()
        self._database.close()

    def _write(self):
        with self._database:
            for table, rows in self._unwritten.items():
                places = ", ".join("?" * len(table._fields))
                self._database.executemany(f"INSERT INTO {table.__name__} VALUES ({places})", rows)
        self._unwritten.clear()
