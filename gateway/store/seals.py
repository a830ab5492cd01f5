"""Seals, and the trail's records in the order in which they are sealed."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from gateway.core.seals.documents import MOST_RECORDS, Seal, Signed
from gateway.core.seals.records import Hashed
from gateway.store import rows, trail_order
from gateway.store.database import Connection
from gateway.store.trail_order import IN_INDEX_ORDER

# Every seal ever made depends on these very bytes, so this must never change. It is here and not in a function,
# which the database's owner could replace, and no setting of a session affects it.
LINE = """concat(
    '{"type":"record","seq":', seq,
    ',"id":"', id,
    '","at":', rtrim(to_json(at AT TIME ZONE 'UTC')::text, '"'),
    'Z","kind":', to_json(kind),
    ',"agent_id":', coalesce(to_json(agent_id), 'null'),
    ',"tool":', coalesce(to_json(tool), 'null'),
    ',"verdict":', coalesce(to_json(verdict), 'null'),
    ',"reason":', coalesce(to_json(reason), 'null'),
    ',"detail":', replace(replace(detail::text, chr(10), ' '), chr(13), ' '),
    '}'
)"""
LOWEST_SEQ = -(2**63)

# Only tampering makes two records share a `seq`, and the id keeps a page's edge from hiding one of them.
_IN_ORDER = "(SELECT * FROM trail WHERE seq BETWEEN $1 AND $2 AND {} ORDER BY seq, id LIMIT $3) it"
_SELECT = "SELECT number, last_seq, convert_to(line, 'UTF8') AS line FROM seals"


@dataclass(frozen=True, slots=True)
class StoredSeal:
    number: int
    last_seq: int
    line: bytes


@dataclass(frozen=True, slots=True)
class Line:
    seq: int
    id: UUID
    is_in_range: bool
    text: bytes


async def last_seq_drawn(tx: Connection) -> int:
    return int(await tx.fetchval("SELECT coalesce(pg_sequence_last_value('trail_order'), 0)"))


async def add(tx: Connection, seal: Signed[Seal]) -> bool:
    """False if another node made that seal first."""
    query = "INSERT INTO seals (number, last_seq, at, line) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1"
    return bool(await tx.fetchval(query, seal.body.number, seal.body.last_seq, seal.body.at, seal.line.decode()))


async def newest(tx: Connection) -> StoredSeal | None:
    return await rows.find(tx, StoredSeal, f"{_SELECT} ORDER BY number DESC LIMIT 1")


async def find(tx: Connection, number: int) -> StoredSeal | None:
    return await rows.find(tx, StoredSeal, f"{_SELECT} WHERE number = $1", number)


async def following(tx: Connection, after: int, last: int, limit: int) -> list[StoredSeal]:
    query = f"{_SELECT} WHERE number > $1 AND number <= $2 ORDER BY number LIMIT $3"
    return await rows.every(tx, StoredSeal, query, after, last, limit)


async def last_before(tx: Connection, moment: datetime) -> StoredSeal | None:
    """By its records too, since the gateway's clock may be behind the database's."""
    query = f"{_SELECT} WHERE at < $1 AND last_seq <= coalesce($2, last_seq) ORDER BY at DESC LIMIT 1"
    return await rows.find(tx, StoredSeal, query, moment, await trail_order.seq_before(tx, moment))


async def first_covering(tx: Connection, moment: datetime) -> StoredSeal | None:
    """The first that is later than `moment` and than its records. Those of earlier months are all looked at."""
    await tx.execute(IN_INDEX_ORDER)
    last_seq = await tx.fetchval(
        """
        SELECT greatest(
            (SELECT max(seq) FROM trail WHERE id < first_id(date_trunc('month', $1::timestamptz, 'UTC'))),
            (SELECT max(seq) FROM (
                SELECT seq FROM trail WHERE id < first_id($1 + interval '1 ms') ORDER BY id DESC LIMIT $2
            ) latest),
            0
        )
        """,
        moment,
        MOST_RECORDS,
    )
    query = f"{_SELECT} WHERE at > $1 AND last_seq >= $2 ORDER BY at LIMIT 1"
    return await rows.find(tx, StoredSeal, query, moment, last_seq)


async def hashes(tx: Connection, after_seq: int, last_seq: int) -> list[Hashed]:
    """As many as one seal may hold."""
    await tx.execute(IN_INDEX_ORDER)
    query = f"SELECT seq, id, sha256(convert_to({LINE}, 'UTF8')) FROM {_IN_ORDER.format('seq > $1')}"
    return [Hashed(*row) for row in await tx.fetch(query, after_seq, last_seq, MOST_RECORDS)]


async def lines(
    tx: Connection, after: tuple[int, UUID], last_seq: int, limit: int, since: datetime | None, until: datetime | None
) -> list[Line]:
    await tx.execute(IN_INDEX_ORDER)
    query = f"""
        SELECT seq, id, at BETWEEN coalesce($5, at) AND coalesce($6, at), convert_to({LINE}, 'UTF8')
        FROM {_IN_ORDER.format("(seq > $1 OR id > $4)")}
    """
    return [Line(*row) for row in await tx.fetch(query, after[0], last_seq, limit, after[1], since, until)]


async def lag_seconds(tx: Connection) -> float:
    return await trail_order.lag_seconds(tx, "SELECT last_seq FROM seals ORDER BY number DESC LIMIT 1")


async def archive_statements(tx: Connection) -> list[bytes]:
    return [row[0].encode() for row in await tx.fetch("SELECT line FROM archived_months ORDER BY month")]
