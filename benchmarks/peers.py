"""MCP `tools/call` and memory: Remit beside other gateways, one at a time."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count

import aiohttp
import uvloop

from benchmarks import peers_start, processes
from benchmarks.results import Row
from benchmarks.upstream import BODY
from benchmarks.work import BY_NAME
from gateway.core.mcp import wire

_CALL = BY_NAME["mcp-legacy"]  # the era that every peer speaks
_PATIENCE_SECONDS = 60
_SUCCESS = "success"
_PROOF = json.loads(BODY)["name"]  # both upstreams send it


@dataclass(frozen=True)
class Rival:
    title: str
    start: Callable
    must: int
    aim: int
    is_weighed: bool = True


RIVALS = {
    "contextforge": Rival("ContextForge", peers_start.contextforge, must=100, aim=200),
    "litellm": Rival("LiteLLM", peers_start.litellm, must=100, aim=200),
    "mcp-proxy": Rival("mcp-proxy", peers_start.mcp_proxy, must=10, aim=20, is_weighed=False),
}


def measure(options, running, names):
    (name,) = names
    rival, folder = RIVALS[name], running.folder / name
    folder.mkdir()
    rates, workers, supervisors, replies = [], [], [], Counter()
    with ExitStack() as stack:
        peer = rival.start(stack, folder, running.upstream_urls)
        _turn(peer, 1, Counter(), connections=4)  # fills its caches
        running.warm_up(_CALL)
        for _ in range(options.rounds):
            running.catch_up()
            theirs = _turn(peer, options.seconds, replies, _CALL.connections)
            their_memory = processes.resident_mebibytes([peer.pid])  # without its helpers, which share its pages
            rates.append((theirs, running.turn(_CALL, options.seconds)["rate"]))
            workers.append((their_memory, processes.resident_mebibytes(running.workers())))
            supervisors.append(processes.resident_mebibytes([running.supervisor]))

    successes = replies.pop(_SUCCESS)
    note = f"{rival.title} had {successes:,} successes, and these failures: {dict(replies)}" if replies else ""
    yield Row.of(name, f"MCP tools/call, beside {rival.title}", "/s", rates, must=rival.must, aim=rival.aim, note=note)
    if rival.is_weighed:
        title, targets = f"Memory of a worker, beside {rival.title}", {"must": 1 / 3, "aim": 1 / 5}
        yield Row.of(f"memory-{name}", title, "MiB", workers, higher_is_better=False, **targets)
        yield Row.alone(f"memory-supervisor-{name}", "Memory of the supervisor meanwhile", "MiB", supervisors)


def _turn(peer, seconds, replies, connections):
    """Successes a second. Calls are sent for `seconds`, and then each is awaited and counted.

    A peer can take as long as a turn to answer 64 calls. wrk would drop those in flight, which would understate the
    peer and leave it working through Remit's turn.
    """
    start = time.monotonic()
    seen = uvloop.run(_call_until(peer, start + seconds, connections))
    elapsed = time.monotonic() - start
    processes.settle(peer.pid)
    if not seen[_SUCCESS]:
        raise SystemExit(f"No call succeeded: {dict(seen)}")
    replies.update(seen)
    return seen[_SUCCESS] / elapsed


async def _call_until(peer, deadline, connections):
    seen, ids, message = Counter(), count(1), json.loads(_CALL.body)
    message["params"]["name"] = peer.tool
    headers = {"Accept": _CALL.headers["Accept"], "MCP-Protocol-Version": wire.LEGACY_VERSIONS[0]}
    if peer.token:
        headers["Authorization"] = f"Bearer {peer.token}"

    async def caller():
        while time.monotonic() < deadline:
            try:
                async with http.post(f"http://127.0.0.1:{peer.port}/mcp/", json=message | {"id": next(ids)}) as reply:
                    seen[_kind(reply.status, await reply.text())] += 1
            except (aiohttp.ClientError, TimeoutError) as error:
                seen[type(error).__name__] += 1

    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(_PATIENCE_SECONDS)) as http:
        await asyncio.gather(*(caller() for _ in range(connections)))
    return seen


def _kind(status, text):
    """A success is a result, in JSON or as the last event of a stream, that holds what the upstream sent."""
    if status != 200:
        return f"HTTP {status}"
    try:
        message = json.loads(text.rpartition("\ndata:")[2].removeprefix("data:"))
    except ValueError:
        return "no message"
    result = message.get("result", {})
    if _PROOF in str(result.get("content")) and not result.get("isError"):
        return _SUCCESS
    return str(result or message.get("error"))[:120]
