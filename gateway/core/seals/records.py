"""A record as an export holds it: one line, which the database renders."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import msgspec

from gateway.core.reasons import Reason, Verdict

RECORD_BEGINS = b'{"type":"record",'
_DETAIL_BEGINS = b',"detail":'


class Record(msgspec.Struct, frozen=True):
    """All but the detail, which is most of the line and is seldom needed."""

    seq: int
    id: UUID
    at: str
    kind: str
    agent_id: UUID | None
    tool: str | None
    verdict: str | None
    reason: str | None

    @property
    def moment(self) -> datetime:
        """A time that no gateway writes counts as the earliest."""
        try:
            return datetime.fromisoformat(self.at).astimezone(UTC)
        except ValueError, OverflowError:
            return datetime.min.replace(tzinfo=UTC)

    @property
    def may_be_late(self) -> bool:
        """These wait out a database's outage in the gateway's memory, and keep their time."""
        refusal = ("decision", Verdict.DENY, Reason.CANNOT_DECIDE)
        return self.kind in ("outcome", "repeats") or (self.kind, self.verdict, self.reason) == refusal


class Hashed(NamedTuple):
    seq: int
    id: UUID
    sha256: bytes

    @property
    def month(self) -> str:
        """By the id and not by `at`, because that is what the table is partitioned by."""
        return _month_of_day(int.from_bytes(self.id.bytes[:6]) // 86_400_000)


@lru_cache(maxsize=64)
def _month_of_day(day: int) -> str:
    made = datetime.fromtimestamp(day * 86_400, UTC)
    return f"{made.year}-{made.month:02}"


_decode = msgspec.json.Decoder(Record).decode


def read_record(line: bytes) -> tuple[Record, bytes]:
    """With its detail, unparsed. Raises ValueError."""
    head, _, detail = line.partition(_DETAIL_BEGINS)
    return _decode(head + b"}"), detail[:-1]


def hashed(record: Record, line: bytes) -> Hashed:
    return Hashed(record.seq, record.id, hashlib.sha256(line).digest())
