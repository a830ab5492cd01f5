"""What MCP upstreams say that they offer, and what of it is pinned."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Hashable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

from gateway import logs
from gateway.catalogue.model import McpUpstream
from gateway.core.http.json_body import in_key_order, read_json
from gateway.core.mcp import wire
from gateway.core.mcp.mirrors import Marks, marks_of
from gateway.core.mcp.wire import Members
from gateway.core.reasons import Refusal
from gateway.store import pins
from gateway.store.database import Database, Unavailable
from gateway.store.gate import Caller
from gateway.upstream.http import Broken
from gateway.upstream.mcp.client import McpClient

FRESH_SECONDS = 10
MAX_DEFINITION = 2**18

_LISTS = {wire.CALL_TOOL: ("tools/list", "tools"), wire.GET_PROMPT: ("prompts/list", "prompts")}
_LOOK_SECONDS = 90
# A first look may have to start a process. After a failure, one dead upstream must not hold up every list.
_WAIT_SECONDS, _WAIT_AFTER_FAILURE = 10, 1


@dataclass(frozen=True, slots=True)
class Pinned:
    definition: dict[str, Any]
    marks: Marks  # of what clients are served
    upstreams_marks: Marks


@dataclass(slots=True)
class _Look:
    task: asyncio.Task[Any]
    awaited_until: float
    stale_at: float = float("inf")


class Definitions:
    def __init__(self, database: Database, client: McpClient) -> None:
        self._database = database
        self._client = client
        self._looks: dict[Hashable, _Look] = {}

    async def pinned(self, caller: Caller, upstream: McpUpstream) -> dict[str, Pinned]:
        """By the tool's full name, as of a few seconds ago. The upstream is not asked."""
        look = self._look((upstream, "pins"), partial(self._read_pins, caller, upstream))
        found: dict[str, Pinned] | None = look.task.result() if look.task.done() else await _awaited(look)
        return found or {}

    async def served(
        self, caller: Caller, upstream: McpUpstream, method: str, tools: Collection[str]
    ) -> dict[str, Pinned]:
        """As they are now. The upstream is asked for changes too, but waited for only if one of `tools` has no pin."""
        look = self._look((upstream, method), partial(self._observe, caller, upstream, method))
        found = await self._read_pins(caller, upstream)
        if not found.keys() >= set(tools):
            await _awaited(look)
            found = await self._read_pins(caller, upstream)
        return found

    async def unpinned(self, caller: Caller, upstream: McpUpstream, tool: str) -> Pinned | None:
        """For an allowed call to a tool that nobody has listed yet."""
        await _awaited(self._look((upstream, wire.CALL_TOOL), partial(self._observe, caller, upstream, wire.CALL_TOOL)))
        return (await self.pinned(caller, upstream)).get(tool)

    async def listed(self, upstream: McpUpstream, method: str, key: str) -> list[Members]:
        """Resources, which come and go, and are not pinned."""
        found: list[Members] | None = await _awaited(
            self._look((upstream, method), partial(self._client.listing, upstream.peer, method, key))
        )
        return found or []

    def close(self) -> None:
        for look in self._looks.values():
            look.task.cancel()

    def _look(self, key: tuple[McpUpstream, str], find: Callable[[], Awaitable[object]]) -> _Look:
        """One at a time, and its result stands for a few seconds. A failure gives None."""
        now, last = time.monotonic(), self._looks.get(key)
        if last and now < last.stale_at:
            return last

        async def run() -> object:
            try:
                found = await asyncio.wait_for(find(), _LOOK_SECONDS)
                look.stale_at = time.monotonic() + FRESH_SECONDS
                return found
            except (Broken, TimeoutError, Unavailable) as failure:
                logs.warning("mcp_list_failed", upstream=key[0].name, why=str(failure))
            except Exception:
                logs.exception("mcp_list_failed", upstream=key[0].name)
            look.stale_at = time.monotonic() + 1
            return None

        has_failed = last is not None and last.task.result() is None
        look = _Look(asyncio.create_task(run()), now + (_WAIT_AFTER_FAILURE if has_failed else _WAIT_SECONDS))
        # Each reload makes new upstreams, and the old ones' looks must not be kept for ever.
        self._looks = {each: kept for each, kept in self._looks.items() if kept.stale_at + 3600 > now} | {key: look}
        return look

    async def _observe(self, caller: Caller, upstream: McpUpstream, method: str) -> bool:
        seen: dict[str, str] = {}
        for item in await self._client.listing(upstream.peer, *_LISTS[method]):
            endpoint, _ = upstream.api.router.match(method, wire.member(item, "name", str) or "")
            if endpoint and endpoint.tool and (text := _canonical(item)):
                seen.setdefault(endpoint.tool.name, text)
        async with self._database.transaction(caller.organization_id) as tx:
            await pins.observe(tx, seen)
        self._looks.pop((upstream, "pins"), None)
        return True

    async def _read_pins(self, caller: Caller, upstream: McpUpstream) -> dict[str, Pinned]:
        async with self._database.transaction(caller.organization_id) as tx:
            stored = {pin.tool: pin for pin in await pins.of_upstream(tx, upstream.name)}
        found = {}
        for name, endpoint in upstream.endpoints.items():
            pin = stored.get(name)
            if pin or "inputSchema" in endpoint.definition:
                served = (_value(pin.pinned) if pin else {}) | dict(endpoint.definition)
                latest = _value(pin.offered or pin.pinned) if pin else served
                found[name] = Pinned(served, marks_of(served.get("inputSchema")), marks_of(latest.get("inputSchema")))
        return found


async def _awaited(look: _Look) -> Any:
    if not look.task.done():
        await asyncio.wait([look.task], timeout=max(look.awaited_until - time.monotonic(), 0))
    return look.task.result() if look.task.done() else None


def _canonical(item: Members) -> str | None:
    text = wire.encode(item)
    try:
        return in_key_order(read_json(text)[0]).decode() if len(text) <= MAX_DEFINITION else None
    except Refusal:
        return None


@lru_cache(maxsize=1024)
def _value(text: str) -> dict[str, Any]:
    value: dict[str, Any] = read_json(text.encode())[0]
    return value
