"""From a request for a tool, a prompt or a resource to a ticket for the gate, and to what would be sent."""

from functools import partial

from msgspec import Raw, Struct
from msgspec.structs import replace

from gateway.catalogue.model import HttpUpstream, McpUpstream, Upstream
from gateway.core import tracing
from gateway.core.http.request import Endpoint, read_head
from gateway.core.mcp import calls, mirrors, wire
from gateway.core.mcp.calls import Wanted
from gateway.core.mcp.messages import Message, ProtocolError
from gateway.core.mcp.routes import name_in
from gateway.core.model import Call, Finding, Surface, upstream_of
from gateway.core.reasons import Reason, Refusal, Verdict, ambiguous
from gateway.core.text import storable
from gateway.gate.forward import Outbound
from gateway.gate.mcp.forward import McpOutbound
from gateway.gate.ticket import Ticket
from gateway.mcp.conversation import Conversation
from gateway.mcp.visit import Visit
from gateway.proxy.reading import parsing, read_tool_call, tool_ticket
from gateway.store.stored_requests import StoredRequest

_JSON = [("content-type", "application/json")]


class Reading(Struct):
    ticket: Ticket
    outbound: Outbound | McpOutbound | None = None
    flaw: Refusal | None = None


class _Found(Struct):
    wanted: Wanted  # under the name that it has within its upstream
    upstream: Upstream | None = None
    endpoint: Endpoint | None = None
    parameters: dict[str, str] | None = None


async def read_call(visit: Visit, message: Message, conversation: Conversation) -> Reading:
    """A flaw in the request goes on the ticket, for the gate to judge and record."""
    found = _Found(Wanted(str(message.method), ""))
    try:
        found.wanted = calls.wanted_by(message)
        _find(visit, found)
        if found.upstream is None or found.endpoint is None:
            return Reading(Ticket(visit.caller, _unmapped(visit, found), visit.incoming.connected))
        if visit.size > found.upstream.api.max_body:
            raise Refusal(Reason.TOO_LARGE, f"A call to this upstream may be {found.upstream.api.max_body:,} bytes.")
        if isinstance(found.upstream, HttpUpstream):
            return await _read_http_tool(visit, message, found.upstream, found.endpoint)
        return await _read_mcp_call(visit, message, conversation, found, found.upstream, found.endpoint)
    except Refusal as flaw:
        finding = Finding(Verdict.DENY, flaw.reason, storable(flaw.detail))
        call = replace(_bare_call(visit, found), tool=found.endpoint.tool if found.endpoint else None, flaw=finding)
        return Reading(Ticket(visit.caller, call, visit.incoming.connected), flaw=flaw)


def _find(visit: Visit, found: _Found) -> None:
    method, name = found.wanted.method, found.wanted.name
    if method == wire.READ_RESOURCE:
        _find_resource(visit, found)
        return
    owner = visit.scope or upstream_of(name)
    upstream = found.upstream = visit.gate.catalogue.current.upstream(visit.caller.organization, owner)
    if upstream is None:
        return
    if not visit.scope:
        found.wanted = Wanted(method, name.partition("_")[2])
    elif isinstance(upstream, McpUpstream):
        found.endpoint = upstream.api.router.match(method, name)[0]
    named = upstream.endpoints.get(f"{owner}_{found.wanted.name}")
    if found.endpoint is None and named and named.tool:
        is_of_this_kind = (
            name_in(named.tool.routes, method) if isinstance(upstream, McpUpstream) else method == wire.CALL_TOOL
        )
        found.endpoint = named if is_of_this_kind else None


def _find_resource(visit: Visit, found: _Found) -> None:
    uri = found.wanted.name
    for upstream in visit.upstreams():
        if isinstance(upstream, McpUpstream):
            endpoint, parameters = upstream.api.router.match(wire.READ_RESOURCE, uri)
            if endpoint and found.endpoint:
                raise ambiguous("Two upstreams have this resource. Connect to /mcp/ and the upstream's name.")
            if endpoint:
                found.upstream, found.endpoint, found.parameters = upstream, endpoint, parameters
    if found.endpoint is None:
        detail, data = "The catalogue has no such resource.", {"uri": uri}
        raise ProtocolError(wire.Code.INVALID_PARAMS, detail, status=200, data=data, reason=Reason.ROUTE_REFUSED)


def _bare_call(visit: Visit, found: _Found) -> Call:
    path, upstream = found.wanted.path, found.upstream.name if found.upstream else None
    source, parent = visit.incoming.source, visit.incoming.traceparent
    return Call(Surface.MCP, source, found.wanted.method, path, upstream, resource=path, traceparent=parent)


def _unmapped(visit: Visit, found: _Found) -> Call:
    return replace(_bare_call(visit, found), session_id=visit.incoming.session_id())


async def _read_http_tool(visit: Visit, message: Message, upstream: HttpUpstream, endpoint: Endpoint) -> Reading:
    """Its request is built, and then read as if the agent had sent it."""
    arguments = calls.arguments_of(message)
    layout = upstream.layouts[endpoint.tool.name if endpoint.tool else ""]
    built = await parsing(
        visit.incoming, visit.size, partial(layout.request, arguments, message.as_written.get("arguments"))
    )
    headers = [*built.headers, *tracing.as_headers(visit.incoming.traceparent)]
    head = read_head(upstream.api, built.method, built.target, headers, len(built.body or b""))
    if head.endpoint is not endpoint:
        raise ambiguous("With these arguments the request would be another tool's, or no tool's.")
    return Reading(
        *await read_tool_call(visit.incoming, visit.caller, Surface.MCP, upstream, head, endpoint, built.body)
    )


async def _read_mcp_call(
    visit: Visit, message: Message, conversation: Conversation, found: _Found, upstream: McpUpstream, endpoint: Endpoint
) -> Reading:
    gate, wanted, method = visit.gate, found.wanted, str(message.method)
    tool, routes = (endpoint.tool.name, endpoint.tool.routes) if endpoint.tool else ("", ())
    arguments = calls.arguments_of(message)
    if method == wire.CALL_TOOL and (pinned := (await gate.definitions.pinned(visit.caller, upstream)).get(tool)):
        mirrors.require_marked_agreement(
            pinned.marks, arguments, visit.incoming.header, required=visit.client.is_modern
        )

    own_name = None if wanted.method == wire.READ_RESOURCE else name_in(routes, wanted.method)
    wanted = Wanted(wanted.method, own_name or wanted.name)
    described, conversation.digest = await parsing(
        visit.incoming,
        visit.size,
        partial(calls.describe, upstream.api, message, wanted, endpoint, found.parameters or {}),
    )
    ticket = tool_ticket(
        visit.incoming, visit.caller, Surface.MCP, method, wanted.path, upstream.name, endpoint, described
    )
    params = calls.passed_params(message, wanted, own_name)
    meta = calls.passed_meta(message, is_approved=ticket.call.involves_approval)

    continues = None
    if "requestState" in message.params:
        answers = message.params.get("inputResponses")
        answered = answers if isinstance(answers, dict) else ()
        continues = await gate.rounds.find(visit.caller, conversation.digest, message.text("requestState"), answered)
        conversation.rounds_so_far = continues.number
        ticket.call = replace(ticket.call, continues=continues.decision_id)
        if continues.state is not None:
            params["requestState"] = Raw(continues.state)
    elif ticket.call.involves_approval:
        body = bytes(message.as_written["arguments"]) if arguments else b""
        ticket.unstored_request = StoredRequest(method, tool, _JSON + calls.beside_arguments(message), body)

    outbound = McpOutbound(
        upstream,
        method,
        wanted.name,
        params,
        meta,
        arguments,
        conversation.elicits,
        "progressToken" in message.meta,
        conversation.level_to_ask_for,
        continues,
        visit.incoming.claim.hold_reply,
    )
    return Reading(ticket, outbound)
