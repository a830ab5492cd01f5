"""What a gateway signs: a seal, an export's header, and the statement that a month was archived.

Each is one line of JSON. The signature covers its type and the bytes of its body, so nothing is ever re-encoded.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, ClassVar, Literal
from uuid import UUID

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from gateway.core.seals.records import Hashed

MOST_RECORDS = 10_000  # under one seal
ID_BYTES_IN_MARK = 2
MARK_BYTES = 6

Key = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Link(msgspec.Struct, frozen=True):
    number: int
    sha256: str


class Month(msgspec.Struct, frozen=True):
    """The hash is the proof. The marks, one for each record, only say where to look when it does not match."""

    count: int
    sha256: str
    marks: bytes

    @classmethod
    def of(cls, records: Sequence[Hashed]) -> Month:
        whole = hashlib.sha256(b"".join(record.sha256 for record in records)).hexdigest()
        return cls(len(records), whole, b"".join(map(mark_of, records)))


class Document(msgspec.Struct, frozen=True, kw_only=True):
    TYPE: ClassVar[str]
    format: Literal[1] = 1
    organization: UUID
    at: Moment


class Seal(Document, frozen=True, kw_only=True):
    """Month by month, so that one month can be archived and the rest still checked."""

    TYPE = "seal"
    number: int
    previous: Link | None
    after_seq: int
    last_seq: int
    # When the gateway last left no record unsealed. It is about `at`, except while a backlog is sealed in parts.
    caught_up_at: Moment | None
    months: dict[str, Month]


class Header(Document, frozen=True, kw_only=True):
    TYPE = "header"
    name: str
    since: Moment | None
    until: Moment | None
    keys: list[Key]
    after: Link | None
    after_seq: int  # this and the next as that seal has them
    caught_up_at: Moment | None
    last: Link
    archives: list[str]  # the hashes of the lines that may excuse missing records
    former_id: UUID | None  # if the gateway knew this name as another organization's


class Archived(Document, frozen=True, kw_only=True):
    TYPE = "archived"
    month: str
    last_seal: int
    file: str
    file_sha256: str
    problems: int  # that the file had; the records that would show them are gone


class _Envelope(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: str
    body: msgspec.Raw
    key: Key
    signature: bytes


@dataclass(frozen=True, slots=True)
class Signed[D: Document]:
    body: D
    line: bytes
    key: str
    sha256: str
    is_genuine: bool  # signed by `key`, whoever's that is

    def is_by(self, keys: Collection[str]) -> bool:
        return self.is_genuine and self.key in keys


def sign[D: Document](document: D, signer: Ed25519PrivateKey) -> Signed[D]:
    body, key = msgspec.json.encode(document), public_key(signer)
    envelope = _Envelope(document.TYPE, msgspec.Raw(body), key, signer.sign(_message(document.TYPE, body)))
    return Signed(document, msgspec.json.encode(envelope), key, hash_of(body), True)


def read[D: Document](kind: type[D], line: bytes) -> Signed[D] | None:
    """None if the line is not of that kind."""
    try:
        envelope = msgspec.json.decode(line, type=_Envelope)
        if envelope.type != kind.TYPE:
            return None
        body = bytes(envelope.body)
        document = msgspec.json.decode(body, type=kind)
    except ValueError, RecursionError:
        return None
    try:
        signer = Ed25519PublicKey.from_public_bytes(bytes.fromhex(envelope.key))
        signer.verify(envelope.signature, _message(kind.TYPE, body))
        is_genuine = True
    except InvalidSignature:
        is_genuine = False
    return Signed(document, line, envelope.key, hash_of(body), is_genuine)


def link_to(seal: Signed[Seal]) -> Link:
    return Link(seal.body.number, seal.sha256)


def hash_of(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()


def public_key(signer: Ed25519PrivateKey) -> str:
    return signer.public_key().public_bytes_raw().hex()


def mark_of(record: Hashed) -> bytes:
    """The end of the id tells an edited record from a new one, and helps to name one that is gone."""
    return record.id.bytes[-ID_BYTES_IN_MARK:] + record.sha256[: MARK_BYTES - ID_BYTES_IN_MARK]


def months_of(records: Iterable[Hashed]) -> dict[str, Month]:
    by_month = defaultdict(list)
    for record in records:
        by_month[record.month].append(record)
    return {month: Month.of(its_records) for month, its_records in by_month.items()}


def _message(kind: str, body: bytes) -> bytes:
    return f"remit {kind}\n".encode() + body
