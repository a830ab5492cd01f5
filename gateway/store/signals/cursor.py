"""Reading an organization's allowed calls in the order of the trail, one gateway at a time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

import msgspec
from msgspec import Struct

from gateway import logs
from gateway.core.model import Effect
from gateway.core.signals import Allowed
from gateway.store import rows, trail_order
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Position:
    seq: int
    at: datetime


@dataclass(frozen=True, slots=True)
class Chunk:
    calls: list[Allowed]
    end: Position


# As little of a `DecisionRecord` as the signals need. The rest is skipped without being built.
class _Tool(Struct, gc=False):
    name: str
    effect: Effect


class _Call(Struct, gc=False):
    source: str
    tool: _Tool | None = None
    resource: str = ""
    continues: str | None = None


class _Record(Struct, gc=False):
    call: _Call


_decode = msgspec.json.Decoder(_Record).decode


async def claim(tx: Connection, holder: UUID, lease: timedelta) -> Position | None:
    """Takes or renews the lease. None while another gateway has it."""
    query = """
        INSERT INTO signal_cursors AS it (holder, held_until) VALUES ($1, now() + $2)
        ON CONFLICT (organization_id) DO UPDATE SET holder = $1, held_until = excluded.held_until
        WHERE it.holder = $1 OR it.held_until < now()
        RETURNING seq, at
    """
    return await rows.find(tx, Position, query, holder, lease)


async def advance(tx: Connection, start: Position, end: Position) -> bool:
    """False if another gateway has read on meanwhile. Then nothing of this chunk may be written."""
    query = "UPDATE signal_cursors SET seq = $2, at = $3 WHERE seq = $1 RETURNING true"
    return bool(await tx.fetchval(query, start.seq, end.seq, end.at))


async def read(tx: Connection, after: int, through: int, most: int) -> Chunk | None:
    """`most` counts records of every kind, so that a flood of refusals cannot make a chunk slow."""
    last = """
        SELECT max(seq) AS seq, max(at) AS at
        FROM (SELECT seq, at FROM trail WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3) chunk HAVING count(*) > 0
    """
    allowed = """
        SELECT id, at, agent_id, detail FROM trail WHERE seq > $1 AND seq <= $2 AND verdict = 'allow' ORDER BY seq
    """
    await tx.execute(trail_order.IN_INDEX_ORDER)
    if (end := await rows.find(tx, Position, last, after, through, most)) is None:
        return None
    calls = []
    for decision_id, at, agent_id, detail in await tx.fetch(allowed, after, end.seq):
        try:
            call = _decode(detail).call
        except msgspec.DecodeError, RecursionError:
            logs.warning("signals_skipped_record", id=str(decision_id))
            continue
        if (tool := call.tool) and not call.continues:
            is_irreversible = tool.effect is Effect.IRREVERSIBLE
            calls.append(Allowed(decision_id, at, agent_id, tool.name, is_irreversible, call.resource, call.source))
    return Chunk(calls, end)


async def lag_seconds(tx: Connection) -> float:
    return await trail_order.lag_seconds(tx, "SELECT seq FROM signal_cursors")
