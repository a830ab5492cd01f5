"""A record as an export holds it: one line, which the database renders."""

import hashlib
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

import msgspec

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


class Hashed(NamedTuple):
    seq: int
    id: UUID
    sha256: bytes

    @property
    def month(self) -> str:
        """By the id and not by `at`, because that is what the table is partitioned by."""
        made = datetime.fromtimestamp((self.id.int >> 80) // 1000, UTC)
        return f"{made.year}-{made.month:02}"


_decode = msgspec.json.Decoder(Record).decode


def read_record(line: bytes) -> tuple[Record, bytes]:
    """With its detail, unparsed. Raises ValueError."""
    head, _, detail = line.partition(_DETAIL_BEGINS)
    return _decode(head + b"}"), detail[:-1]


def hashed(record: Record, line: bytes) -> Hashed:
    return Hashed(record.seq, record.id, hashlib.sha256(line).digest())
