"""The signals that have been raised."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from gateway.core.signals import Episode, Evidence, Kind, in_words
from gateway.store import rows
from gateway.store.database import Connection


@dataclass(frozen=True, slots=True)
class Signal:
    id: UUID
    kind: Kind
    at: datetime
    last_seen_at: datetime
    summary: str
    evidence: Evidence
    active: bool
    reviewed_at: datetime | None
    reviewed_by: str | None
    note: str | None


_ACTIVE = "it.reviewed_at IS NULL AND it.last_seen_at > now() - interval '24 hours'"
_SELECT = f"""
    SELECT id, kind, at, last_seen_at, evidence, {_ACTIVE} AS active, reviewed_at, reviewed_by, note FROM signals it
"""


async def find(tx: Connection, agent_id: UUID, signal_id: UUID) -> Signal | None:
    return await rows.find(tx, _signal, f"{_SELECT} WHERE agent_id = $1 AND id = $2", agent_id, signal_id)


async def page(tx: Connection, window: rows.Window, agent_id: UUID, only_active: bool) -> rows.Page[Signal]:
    return await rows.page(
        tx, _signal, _SELECT, window, {"agent_id = ?": agent_id, f"? AND {_ACTIVE}": only_active or None}
    )


async def review(tx: Connection, agent_id: UUID, signal_id: UUID, by: str, note: str | None) -> bool:
    """False if there is none, or someone has already."""
    query = """
        UPDATE signals SET reviewed_at = now(), reviewed_by = $3, note = $4
        WHERE agent_id = $1 AND id = $2 AND reviewed_at IS NULL RETURNING true
    """
    return bool(await tx.fetchval(query, agent_id, signal_id, by, note))


async def active_by_agent(tx: Connection, agent_ids: Collection[UUID]) -> dict[UUID, int]:
    query = f"SELECT agent_id, count(*) FROM signals it WHERE agent_id = ANY ($1) AND {_ACTIVE} GROUP BY agent_id"
    return {row[0]: row[1] for row in await tx.fetch(query, agent_ids)}


async def active_by_key_and_kind(tx: Connection) -> dict[tuple[str, str], int]:
    query = f"""
        SELECT w.agent_key, it.kind, count(*) FROM signals it JOIN workloads w ON w.id = it.agent_id
        WHERE {_ACTIVE} GROUP BY w.agent_key, it.kind
    """
    return {(key, kind): count for key, kind, count in await tx.fetch(query)}


async def episodes(tx: Connection, agent_ids: Collection[UUID], since: datetime) -> list[Episode]:
    """Oldest first."""
    query = """
        SELECT agent_id, kind, subject, at, last_seen_at, evidence, id, reviewed_at IS NOT NULL AS is_reviewed
        FROM signals WHERE agent_id = ANY ($1) AND at > $2 ORDER BY id
    """
    return await rows.every(tx, _episode, query, agent_ids, since)


async def add(tx: Connection, new: Iterable[Episode]) -> None:
    query = "INSERT INTO signals (agent_id, kind, subject, at, last_seen_at, evidence) VALUES ($1, $2, $3, $4, $5, $6)"
    await tx.executemany(query, [(e.agent_id, e.kind, e.subject, e.at, e.last_seen_at, _written(e)) for e in new])


async def extend(tx: Connection, longer: Iterable[Episode]) -> None:
    query = "UPDATE signals SET last_seen_at = $2, evidence = $3 WHERE id = $1"
    await tx.executemany(query, [(episode.id, episode.last_seen_at, _written(episode)) for episode in longer])


def _written(episode: Episode) -> str:
    return msgspec.json.encode(episode.evidence).decode()


def _episode(kind: str, evidence: str, **columns: Any) -> Episode:
    return Episode(kind=Kind(kind), evidence=msgspec.json.decode(evidence, type=Evidence), **columns)


def _signal(kind: str, evidence: str, **columns: Any) -> Signal:
    found = msgspec.json.decode(evidence, type=Evidence)
    return Signal(kind=Kind(kind), summary=in_words(Kind(kind), found), evidence=found, **columns)
