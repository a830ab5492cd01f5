"""The gate's statements. The tuples here mirror the composite types of the gate's migration."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple
from uuid import UUID

import msgspec

from gateway.core.model import DecisionRecord, Facts, Outcome, Repeats
from gateway.core.tokens import Token
from gateway.store.database import Connection, Database

Action = Literal["quarantine", "revoke", "spend", "ask"]

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_REDIRECT_MEMORY = timedelta(minutes=10)

_NEXT_DIGIT = dict(zip("02468ace", "13579bdf", strict=True))
_decode_facts = msgspec.json.Decoder(Facts).decode
_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True, slots=True)
class Caller:
    """Someone who showed a genuine secret. Whether it is still alive is for `decide` to say."""

    secret_hash: bytes = field(repr=False)
    organization_id: UUID
    organization: str
    agent_id: UUID
    credential_id: UUID
    showed_jwt: bool = False


class ApprovalQuery(NamedTuple):
    tool: str
    resource: str
    digest: str | None
    token_hash: bytes | None
    awaited: str | None


class FactsQuery(NamedTuple):
    credential: UUID
    secret_hash: bytes
    session: str | None = None
    tools_named_like: str | None = None  # whose declarations to read, unless `tool` is declared
    tool: str | None = None
    path: str | None = None
    approvals: ApprovalQuery | None = None
    limits: list[tuple[int, bool]] | None = None  # seconds, and whether it is for each session


class Reading(NamedTuple):
    facts: Facts
    stamp: str
    approvals_stamp: str | None
    decision_id: str
    is_remembered: bool = False


class Premise(NamedTuple):
    agent_id: UUID
    credential: UUID
    stamp: str
    live_session: str | None = None
    until: datetime | None = None
    is_newest_session: bool = False


class Consequence(NamedTuple):
    action: Action
    agent_id: UUID
    decision_id: str
    approvals: ApprovalQuery | None = None
    approvals_stamp: str | None = None
    approval_id: str | None = None
    permission: str | None = None
    purpose: str | None = None
    expires_at: datetime | None = None
    most_open: int | None = None


class Use(NamedTuple):
    """A batch's allowed calls to a tool, and one of its limits."""

    agent_id: UUID
    counted_for: str  # the agent's id, or its session's
    tool: str
    calls: int
    seconds: int
    most: int


class Entry(NamedTuple):
    id: str
    at: datetime
    agent_id: UUID
    kind: str
    tool: str | None
    verdict: str | None
    reason: str | None
    detail: str


def decision_entry(decision_id: str, agent_id: UUID, record: DecisionRecord) -> Entry:
    tool, decision = record.call.tool, record.decision
    if record.call.args is not None:
        record = DecisionRecord(msgspec.structs.replace(record.call, args=None), record.facts, decision)
    return Entry(
        decision_id,
        record.facts.now,
        agent_id,
        "decision",
        tool.name if tool else None,
        decision.verdict,
        decision.reason,
        _encode(record).decode(),
    )


def outcome_entry(decision_id: str, agent_id: UUID, decided_at: datetime, outcome: Outcome) -> Entry:
    next_id = decision_id[:-1] + _NEXT_DIGIT[decision_id[-1]]
    at = decided_at + timedelta(0, outcome.seconds or 0)
    return Entry(next_id, at, agent_id, "outcome", None, None, None, _encode(outcome).decode())


def repeats_entry(agent_id: UUID, repeats: Repeats) -> Entry:
    """It has no tool and no verdict, so that no search for decisions meets it."""
    at = repeats.last_at
    return Entry(next(decision_ids(at)), at, agent_id, "repeats", None, None, repeats.reason, _encode(repeats).decode())


async def find_callers(database: Database, shown: Sequence[Token]) -> dict[bytes, Caller]:
    """By the secret's hash."""
    async with database.connection() as connection:
        query = "SELECT * FROM find_credentials($1, $2)"
        found = await connection.fetch(query, [token.prefix for token in shown], [token.hash for token in shown])
    return {row["hash"]: Caller(*row) for row in found}


async def read(connection: Connection, organization: UUID, queries: Sequence[FactsQuery]) -> list[Reading]:
    """One reading for each query, in order, each with a new id for the decision that it will lead to."""
    found = await connection.fetch("SELECT * FROM gate_read($1, $2)", organization, queries)
    if len(found) != len(queries):
        raise LookupError("a credential has vanished from the database")
    facts = [_decode_facts(row[0]) for row in found]
    ids = decision_ids(facts[0].now) if facts else iter(())
    return [Reading(its_facts, row[1], row[2], next(ids)) for its_facts, row in zip(facts, found, strict=True)]


def decision_ids(moment: datetime) -> Iterator[str]:
    """Rising, even, and laid out as `new_id` does in the database."""
    milliseconds, microseconds = divmod((moment - _EPOCH) // _MICROSECOND, 1000)
    time, chance = f"{milliseconds:012x}", secrets.token_hex(6)
    stem = f"{time[:8]}-{time[8:]}-7{microseconds * 4096 // 1000:03x}-8{chance[:3]}-{chance[4:]}"
    return (f"{stem}{even:04x}" for even in range(0, 2**16, 2))


async def write(
    connection: Connection,
    organization: UUID,
    premises: Sequence[Premise] = (),
    decisions: Sequence[Entry] = (),
    consequences: Sequence[Consequence] = (),
    late: Sequence[Entry] = (),
    uses: Sequence[Use] = (),
) -> set[str]:
    """Commits durably, and returns the agents whose decisions were left out because their facts changed."""
    query = "SELECT gate_write($1, $2, $3, $4, $5, $6)"
    return set(await connection.fetchval(query, organization, premises, decisions, consequences, late, uses))


async def remember_redirect(tx: Connection, agent_id: UUID, path: str) -> None:
    query = """
        INSERT INTO redirects (workload_id, target_hash, expires_at)
        VALUES ($1, sha256(convert_to($2, 'UTF8')), now() + $3)
        ON CONFLICT (workload_id, target_hash, organization_id) DO UPDATE SET expires_at = excluded.expires_at
    """
    await tx.execute(query, agent_id, path, _REDIRECT_MEMORY)
