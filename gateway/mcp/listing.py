"""The lists: what the gate would let this credential call now, approvals aside."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from gateway.catalogue.model import HttpUpstream, McpUpstream, Upstream
from gateway.core.mcp import wire
from gateway.core.mcp.routes import name_in, sample_of
from gateway.core.mcp.wire import Envelope, Members
from gateway.core.model import Effect, Tool, upstream_of
from gateway.core.reasons import Refusal
from gateway.gate import self_service
from gateway.gate.ticket import Ruling
from gateway.mcp import built_in
from gateway.mcp.visit import Visit

_Lister = Callable[[Upstream, list[Tool]], Awaitable[list[Any]]]


async def tools(visit: Visit, ruling: Ruling) -> Envelope:
    listed = await _from_each(visit, ruling, partial(_definitions, visit, wire.CALL_TOOL))
    return wire.result(tools=listed + built_in.DEFINITIONS)


async def prompts(visit: Visit, ruling: Ruling) -> Envelope:
    return wire.result(prompts=await _from_each(visit, ruling, partial(_definitions, visit, wire.GET_PROMPT)))


async def resources(visit: Visit, ruling: Ruling) -> Envelope:
    return wire.result(resources=await _from_each(visit, ruling, partial(_resources, visit, "resources", "uri")))


async def templates(visit: Visit, ruling: Ruling) -> Envelope:
    listed = await _from_each(visit, ruling, partial(_resources, visit, "resourceTemplates", "uriTemplate"))
    return wire.result(resourceTemplates=listed)


async def _from_each(visit: Visit, ruling: Ruling, lister: _Lister) -> list[Any]:
    """Side by side, so that a slow upstream costs only its own time."""
    open_to_it: dict[str, list[Tool]] = {}
    for tool in self_service.callable_tools(visit.gate, ruling):
        open_to_it.setdefault(upstream_of(tool.name), []).append(tool)
    lists = (
        lister(upstream, open_to_it[upstream.name]) for upstream in visit.upstreams() if upstream.name in open_to_it
    )
    return [item for listed in await asyncio.gather(*lists) for item in listed]


async def _definitions(visit: Visit, method: str, upstream: Upstream, tools: list[Tool]) -> list[Any]:
    if isinstance(upstream, HttpUpstream):
        offered = [tool for tool in tools if method == wire.CALL_TOOL and upstream.layouts[tool.name].usable_routes]
        return [_http_definition(upstream, tool, _name(visit, tool, None)) for tool in offered]
    own_names = {tool: name for tool in tools if (name := name_in(tool.routes, method))}
    if not own_names:
        return []
    pinned = await visit.gate.definitions.served(visit.caller, upstream, method, [tool.name for tool in own_names])
    return [
        # `execution` would offer tasks, which are not carried.
        {key: value for key, value in pinned[tool.name].definition.items() if key != "execution"}
        | {"name": _name(visit, tool, own_name)}
        for tool, own_name in own_names.items()
        if tool.name in pinned
    ]


def _name(visit: Visit, tool: Tool, own_name: str | None) -> str:
    return own_name or tool.name.partition("_")[2] if visit.scope else tool.name


def _http_definition(upstream: HttpUpstream, tool: Tool, name: str) -> dict[str, Any]:
    return {
        "name": name,
        "description": ", ".join(tool.routes),
        "inputSchema": upstream.layouts[tool.name].input_schema(),
        "annotations": {
            "readOnlyHint": tool.effect is Effect.READ,
            "destructiveHint": tool.effect is Effect.IRREVERSIBLE,
        },
        **upstream.endpoints[tool.name].definition,
    }


async def _resources(visit: Visit, key: str, field: str, upstream: Upstream, tools: list[Tool]) -> list[Members]:
    readable = {tool for tool in tools if name_in(tool.routes, wire.READ_RESOURCE)}
    if not (readable and isinstance(upstream, McpUpstream)):
        return []

    def is_readable(item: Members) -> bool:
        try:
            endpoint, _ = upstream.api.router.match(wire.READ_RESOURCE, sample_of(wire.member(item, field, str) or ""))
        except Refusal:
            return False
        return endpoint is not None and endpoint.tool in readable

    listed = await visit.gate.definitions.listed(upstream, str(visit.message.method), key)
    return list(filter(is_readable, listed))
