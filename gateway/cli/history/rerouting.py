"""Where a recorded call leads in another catalogue, and what that tool's rules would be given."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from gateway.catalogue.model import Catalogue, HttpUpstream, McpUpstream, Upstream
from gateway.cli.history.gaps import CannotReplay, Gap
from gateway.core.http.fields import FieldPath, Fields, pick
from gateway.core.http.paths import read_path
from gateway.core.http.request import Endpoint
from gateway.core.mcp import wire
from gateway.core.mcp.routes import any_mcp_route_matches, is_mcp
from gateway.core.model import Call, Finding, Surface, Tool, upstream_of
from gateway.core.reasons import Refusal, Verdict
from gateway.core.rules.check import as_args
from gateway.core.rules.reading import reads_of

_reads_of = cache(reads_of)


@dataclass(slots=True)
class Rerouted:
    call: Call
    endpoint: Endpoint | None = None
    parameters: dict[str, str] = field(default_factory=dict)


def reroute(call: Call, catalogue: Catalogue, organization: str) -> Rerouted:
    """Raises CannotReplay."""
    upstream = catalogue.upstream(organization, call.upstream or _upstream_asked_for(call))
    if upstream is None or (call.surface is Surface.HTTP and not isinstance(upstream, HttpUpstream)):
        return Rerouted(replace(call, upstream=None, tool=None, route_refused=False))
    if call.upstream is None:
        raise CannotReplay(Gap.DECLARATIONS_NOT_READ)
    try:
        endpoint, parameters = _find(call, upstream)
    except Refusal as flaw:
        return Rerouted(replace(call, flaw=Finding(Verdict.DENY, flaw.reason, flaw.detail)))
    tool = endpoint.tool if endpoint else None
    return Rerouted(replace(call, tool=tool, route_refused=endpoint is not None and tool is None), endpoint, parameters)


def _upstream_asked_for(call: Call) -> str:
    first = call.path.removeprefix("/").partition("/")[0]
    return first if call.surface is Surface.HTTP else upstream_of(first)


def _find(call: Call, upstream: Upstream) -> tuple[Endpoint | None, dict[str, str]]:
    if isinstance(upstream, McpUpstream):
        return _find_at_mcp_server(call, upstream)
    if call.surface is Surface.HTTP:
        return _by_path(call, upstream)
    # Over MCP an HTTP tool is asked for by name, and its request is built from its route.
    if (named := _by_name(call, upstream)) is None or call.method == wire.GET_PROMPT:
        return None, {}
    if is_mcp(call.method) or (found := _by_path(call, upstream))[0] is not named:
        raise CannotReplay(Gap.REQUEST_DIFFERS)
    return found


def _by_path(call: Call, upstream: HttpUpstream) -> tuple[Endpoint | None, dict[str, str]]:
    segments, _ = read_path(call.path, encoded_slashes=upstream.api.encoded_slashes)
    return upstream.api.router.match(call.method, segments)


def _by_name(call: Call, upstream: Upstream) -> Endpoint | None:
    return upstream.endpoints.get(call.tool.name if call.tool else f"{upstream.name}_{call.path.removeprefix('/')}")


def _find_at_mcp_server(call: Call, upstream: McpUpstream) -> tuple[Endpoint | None, dict[str, str]]:
    method = _method_of(call.tool) if call.tool else call.method  # a completion counts as what it completes
    if not is_mcp(method):
        raise CannotReplay(Gap.REQUEST_DIFFERS)
    if method == wire.READ_RESOURCE:
        if call.tool and not any_mcp_route_matches(call.tool.routes, method, call.path):  # it took the URI's query
            raise CannotReplay(Gap.REQUEST_DIFFERS)
        return upstream.api.router.match(method, call.path)
    named = _by_name(call, upstream)
    if named and named.tool and _method_of(named.tool) == method:
        return named, {}
    found, _ = upstream.api.router.match(method, call.path.removeprefix("/"))
    if found and call.tool is None:  # the upstream's own name works at /mcp/<upstream> only, and which is not recorded
        raise CannotReplay(Gap.REQUEST_DIFFERS)
    return found, {}


def _method_of(tool: Tool) -> str:
    return tool.routes[0].partition(" ")[0]


def args_of(recorded: Call, rerouted: Rerouted) -> dict[str, Any] | None:
    """Raises CannotReplay."""
    if not (rerouted.endpoint and (paths := rerouted.endpoint.rule_fields)):
        return None
    values: dict[str, Any] = {}
    try:
        for path in paths:
            if path[0] in rerouted.parameters:
                values |= pick([path], [Fields(list(rerouted.parameters.items()))], [path])
            else:
                values |= _recorded_value(recorded, path)
        return as_args(paths, values)
    except Refusal:
        raise CannotReplay(Gap.REQUEST_DIFFERS) from None


def _recorded_value(call: Call, path: FieldPath) -> dict[str, Any]:
    """By its dotted name; empty if it was absent. It may have been recorded as a part of what holds it."""
    tool, fields, wanted = call.tool, call.fields or {}, ".".join(path)
    is_bare = tool and tool.resource is None and call.resource == call.path  # it had no query, body or arguments
    for length in range(len(path), 0, -1):
        name = ".".join(path[:length])
        if tool is None or name not in tool.recorded:
            continue
        if name in call.withheld:
            raise CannotReplay(Gap.FIELD_WITHHELD, wanted)
        if name == wanted and name in fields:
            return {wanted: fields[name]}
        holder = Fields([(name, msgspec.json.decode(fields[name]))] if name in fields else [])
        found = pick([inside := (name, *path[length:])], [holder], [inside])
        if not (found or is_bare or _was_read_strictly(tool, path)):
            raise CannotReplay(Gap.FIELD_MAY_BE_HIDDEN, wanted)
        return found
    if is_bare:
        return {}
    raise CannotReplay(Gap.FIELD_NOT_RECORDED, wanted)


def _was_read_strictly(tool: Tool, path: FieldPath) -> bool:
    """`record` and `resource` take a field for absent where a rule would refuse the call as ambiguous."""
    return any(path[: len(read)] == read for rule in tool.rules for read in _reads_of(rule.when).fields)
