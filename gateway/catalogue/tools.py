"""One entry under `tools:`, with the safe defaults filled in. Each function raises ValueError."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from gateway.catalogue.rules import as_rules
from gateway.catalogue.schema import ToolSection
from gateway.core.http.request import Endpoint
from gateway.core.http.resource import ResourceTemplate
from gateway.core.http.routes import SAFE_METHODS, Route
from gateway.core.mcp import wire
from gateway.core.mcp.http_tools import Layout
from gateway.core.mcp.routes import parse_uri
from gateway.core.model import Effect, Tool
from gateway.core.redaction import Redaction
from gateway.core.rules.check import fields_read
from gateway.core.text import fold

MAX_TOOL_NAME = 64


def routes_of(short_name: str, entry: ToolSection) -> tuple[str, ...]:
    if entry.route:
        return tuple(map(str, entry.route))
    if entry.uri:
        return tuple(f"{wire.READ_RESOURCE} {uri}" for uri in entry.uri)
    return (f"{wire.GET_PROMPT} {entry.prompt}" if entry.prompt else f"{wire.CALL_TOOL} {entry.name or short_name}",)


def template_of(entry: ToolSection) -> ResourceTemplate | None:
    if entry.resource is None:
        return None
    names = [set(route.names) for route in _paths(entry)]
    return ResourceTemplate.parse(entry.resource, set.intersection(*names) if names else ())


def endpoint_of(
    upstream: str,
    short_name: str,
    entry: ToolSection,
    template: ResourceTemplate | None,
    ambient_routes: tuple[str, ...],
) -> Endpoint:
    tool = _tool(upstream, short_name, entry, ambient_routes)
    rule_fields = fields_read(tool.rules)
    fields = tuple(dict.fromkeys((*(template.fields if template else ()), *entry.record, *rule_fields)))
    tool = replace(tool, recorded=tuple(map(".".join, fields)))
    given = {"description": entry.description, "inputSchema": entry.input_schema, "outputSchema": entry.output_schema}
    definition = {key: value for key, value in given.items() if value}
    redaction = _redaction(entry, template)
    listed = [tuple(re.findall(r"[^.\[\]]+", name)) for name in entry.query_arguments]
    in_query = tuple(path for path in rule_fields if any(path[: len(steps)] == steps for steps in listed))
    return Endpoint(
        tool,
        entry.description,
        entry.hold,
        template,
        fields,
        redaction,
        rule_fields,
        definition,
        in_query,
        always_has_body=bool(entry.body_format or entry.body_argument),
    )


def layout_of(entry: ToolSection) -> Layout:
    return Layout(
        tuple(entry.route),
        frozenset(entry.query_arguments),
        frozenset(entry.header_arguments),
        entry.body_argument,
        entry.body_format,
    )


def _tool(upstream: str, short_name: str, entry: ToolSection, ambient_routes: tuple[str, ...]) -> Tool:
    name = f"{upstream}_{short_name}"
    if len(name) > MAX_TOOL_NAME:
        raise ValueError(f"its full name, {name}, is over {MAX_TOOL_NAME} characters; shorten it")
    effect = _effect(entry)
    if entry.ambient and effect is not Effect.READ:
        raise ValueError("only a tool that reads can be ambient; remove 'ambient'")
    permission = entry.permission or f"{upstream}:{'read' if effect is Effect.READ else 'write'}"
    tool = Tool(
        name=name,
        effect=effect,
        permission=None if permission == "none" else permission,
        routes=routes_of(short_name, entry),
        ambient=entry.ambient,
        ambient_routes=ambient_routes,
        approval_wait=round(entry.approval_wait),
        approvers=entry.approvers,
        self_approval=entry.self_approval,
        resource=entry.resource,
        rules=as_rules(entry.rules, entry.bind),
        limits=tuple(dict.fromkeys(entry.limit)),
    )
    if (entry.approvers > 1 or not entry.self_approval) and not tool.may_ask_a_human:
        raise ValueError("nobody approves this tool's calls; add 'effect: irreversible'")
    return tool


def _effect(entry: ToolSection) -> Effect:
    if sum(map(bool, (entry.name, entry.prompt, entry.uri))) > 1:
        raise ValueError("it can stand for a tool (name), a prompt or a resource (uri); keep one")
    if entry.prompt or entry.uri:
        if entry.effect not in (None, Effect.READ):
            raise ValueError("a prompt or a resource only reads; remove 'effect'")
        return Effect.READ
    only_reads = entry.route and all(route.method in SAFE_METHODS for route in entry.route)
    return entry.effect or (Effect.READ if only_reads else Effect.IRREVERSIBLE)


def _redaction(entry: ToolSection, template: ResourceTemplate | None) -> Redaction:
    redaction = Redaction(frozenset(fold(path[-1]) for path in entry.redact))
    in_resource = [".".join(path) for path in template.fields] if template else []
    for name in (*in_resource, *(name for route in _paths(entry) for name in route.names)):
        if redaction.covers(name):
            raise ValueError(f"{name} is in the path or the resource, which everyone sees; take it out of 'redact'")
    return redaction


def _paths(entry: ToolSection) -> Collection[Route]:
    return entry.route or [parse_uri(uri) for uri in entry.uri]
