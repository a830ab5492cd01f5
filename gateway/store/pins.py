"""Pinned definitions: what agents are told of a tool stays as first seen, until an operator accepts a change."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from gateway.core.model import upstream_of
from gateway.store import database, outbox, rows, trail
from gateway.store.database import Connection

# For each tool. Past this its offer stays as last recorded, and catches up at the first look of the next hour.
MOST_CHANGES_AN_HOUR = 6

_HOUR_IS_OVER = "counted_since <= now() - interval '1 hour'"
_MAY_CHANGE = f"(changes < {MOST_CHANGES_AN_HOUR} OR {_HOUR_IS_OVER})"
_PIN = "tool, pinned, pinned_at, offered, offered_at"
_SELECT = f"SELECT {_PIN} FROM pins"


@dataclass(frozen=True, slots=True)
class Pin:
    tool: str
    pinned: str
    pinned_at: datetime
    offered: str | None
    offered_at: datetime | None


def hash_of(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()


async def of_upstream(tx: Connection, upstream: str) -> list[Pin]:
    return await rows.every(tx, Pin, f"{_SELECT} WHERE starts_with(tool, $1) ORDER BY tool", f"{upstream}_")


async def of_tools(tx: Connection, tools: Collection[str]) -> list[Pin]:
    return await rows.every(tx, Pin, f"{_SELECT} WHERE tool = ANY ($1) ORDER BY tool", list(tools))


async def tools_with_offers(tx: Connection) -> set[str]:
    return {row["tool"] for row in await tx.fetch("SELECT tool FROM pins WHERE offered IS NOT NULL")}


async def find(tx: Connection, tool: str, *, for_update: bool = False) -> Pin | None:
    return await rows.find(tx, Pin, f"{_SELECT} WHERE tool = $1 {'FOR UPDATE' if for_update else ''}", tool)


async def accept(tx: Connection, tool: str) -> Pin:
    """The next change is news again, however many came before."""
    query = f"""
        UPDATE pins SET pinned = offered, pinned_at = clock_timestamp(), offered = NULL, offered_at = NULL,
            changes = 0, announced_at = NULL
        WHERE tool = $1 RETURNING {_PIN}
    """
    return await rows.one(tx, Pin, query, tool)


async def observe(tx: Connection, definitions: Mapping[str, str]) -> None:
    """Takes note of what an upstream gives now, as canonical JSON by the full names of catalogued tools."""
    query = f"SELECT tool, coalesce(offered, pinned) AS latest, {_MAY_CHANGE} AS may FROM pins WHERE tool = ANY ($1)"
    known = await tx.fetch(query, list(definitions))
    settled = {row["tool"] for row in known if row["latest"] == definitions[row["tool"]] or not row["may"]}
    # In one order, so that workers which look at once wait for each other and never deadlock.
    unsettled = sorted(definitions.keys() - settled)
    if not unsettled:
        return
    await database.lock(tx, alone=False)
    offered = []
    for tool in unsettled:
        if not await _pin_if_new(tx, tool, definitions[tool]) and await _follow(tx, tool, definitions[tool]):
            offered.append(tool)
    await _announce(tx, offered)


async def _pin_if_new(tx: Connection, tool: str, definition: str) -> bool:
    query = "INSERT INTO pins (tool, pinned) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true"
    if is_new := bool(await tx.fetchval(query, tool, definition)):
        await _record(tx, "definition_pinned", tool, sha256=hash_of(definition), definition=definition)
    return is_new


async def _follow(tx: Connection, tool: str, definition: str) -> bool:
    """Makes or withdraws an offer, unless another worker just has. True if it made one."""
    query = f"""
        UPDATE pins SET
            offered = nullif($2, pinned),
            offered_at = CASE WHEN pinned <> $2 THEN clock_timestamp() END,
            changes = CASE WHEN {_HOUR_IS_OVER} THEN 1 ELSE changes + 1 END,
            counted_since = CASE WHEN {_HOUR_IS_OVER} THEN now() ELSE counted_since END
        WHERE tool = $1 AND coalesce(offered, pinned) <> $2 AND {_MAY_CHANGE} RETURNING pinned
    """
    pinned = await tx.fetchval(query, tool, definition)
    if pinned is None:
        return False
    if pinned == definition:
        await _record(tx, "definition_restored", tool, sha256=hash_of(pinned))
        return False
    await _record(tx, "definition_offered", tool, sha256=hash_of(definition), pinned_sha256=hash_of(pinned))
    return True


async def _announce(tx: Connection, offered: list[str]) -> None:
    """A tool is news once a day. Those that change together, as in an upgrade, share one notification."""
    query = """
        UPDATE pins SET announced_at = now()
        WHERE tool = ANY ($1) AND (announced_at IS NULL OR announced_at <= now() - interval '1 day') RETURNING tool
    """
    news = sorted((row["tool"] for row in await tx.fetch(query, offered)), reverse=True)
    for first_of_its_upstream in {upstream_of(tool): tool for tool in news}.values():
        await outbox.announce_definition(tx, first_of_its_upstream)


async def _record(tx: Connection, action: str, tool: str, **detail: str) -> None:
    await trail.record_event(tx, action, trail.Author("upstream", name=upstream_of(tool)), None, tool=tool, **detail)
