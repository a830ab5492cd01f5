"""From a request to a ticket for the gate, and to what would be sent if the gate allows it."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from msgspec.structs import replace

from gateway.catalogue.model import Catalogue, HttpUpstream
from gateway.core import tokens
from gateway.core.http.multipart import Content
from gateway.core.http.request import Description, Endpoint, Head, describe, read_head
from gateway.core.model import Call, Surface
from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.gate.forward import Outbound
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ticket
from gateway.limits import parser
from gateway.proxy import uploads
from gateway.proxy.incoming import Incoming, seconds_to_wait
from gateway.store.gate import Caller
from gateway.store.stored_requests import StoredRequest

# A larger body is read only for an agent that is alive, and is parsed aside, so that other calls go on.
SMALL_BODY = 2**17
_MANY_CALLS = 100


async def read_call(incoming: Incoming, caller: Caller, gate: Gate, spool: ExitStack) -> tuple[Ticket, Outbound | None]:
    """A flaw in the request goes on the ticket, for the gate to judge and record."""
    while True:
        catalogue = gate.catalogue.current
        ticket, outbound = await _read_by(catalogue, incoming, caller, gate, spool)
        # A body can be sent slowly enough to outlast a reload, and must not be judged by the old catalogue.
        if outbound is None or gate.catalogue.current is catalogue:
            return ticket, outbound


async def _read_by(
    catalogue: Catalogue, incoming: Incoming, caller: Caller, gate: Gate, spool: ExitStack
) -> tuple[Ticket, Outbound | None]:
    upstream = catalogue.upstream(caller.organization, incoming.name)
    if not isinstance(upstream, HttpUpstream):
        elsewhere = Refusal(Reason.UNKNOWN_UPSTREAM, f"It speaks MCP, at /mcp/{upstream.name}.") if upstream else None
        return Ticket(
            caller, incoming.bare_call(Surface.HTTP, flaw=incoming.flaw or elsewhere), incoming.connected
        ), None
    tool = None
    try:
        head = _read_head(incoming, upstream)
        if head.endpoint and (tool := head.endpoint.tool):
            if head.body_first and incoming.body is None:
                incoming.body = await read_body(incoming, caller, gate, Surface.HTTP, upstream.api.max_body, spool)
            return await read_tool_call(incoming, caller, Surface.HTTP, upstream, head, head.endpoint, incoming.body)
        call = Call(
            Surface.HTTP,
            incoming.source,
            head.method,
            head.path,
            upstream.name,
            resource=head.path,
            session_id=incoming.session_id(),
            route_refused=head.endpoint is not None,
            traceparent=incoming.traceparent,
        )
    except Refusal as flaw:
        call = replace(incoming.bare_call(Surface.HTTP, upstream.name, flaw), tool=tool)
    return Ticket(caller, call, incoming.connected), None


def _read_head(incoming: Incoming, upstream: HttpUpstream) -> Head:
    request = incoming.request
    if incoming.flaw:
        raise incoming.flaw
    if (incoming.header("Transfer-Encoding") or "chunked").lower() != "chunked":
        raise ambiguous("The only Transfer-Encoding that is read is chunked.")
    if "websocket" in request.headers.get("Upgrade", "").lower():
        raise Refusal(Reason.MALFORMED_REQUEST, "WebSockets are not carried, because their messages cannot be judged.")
    size = uploads.declared_size(request)
    return read_head(upstream.api, request.method, incoming.target, request.headers.items(), size)


async def read_body(
    incoming: Incoming, caller: Caller, gate: Gate, surface: Surface, limit: int, spool: ExitStack
) -> Content:
    if (incoming.request.content_length or math.inf) > SMALL_BODY or is_one_of_a_slow_crowd(incoming):
        await gate.refuse_if_stopped(caller, incoming.bare_call(surface))
    return await uploads.read_whole(incoming.request, incoming.claim, limit, spool)


def is_one_of_a_slow_crowd(incoming: Incoming) -> bool:
    """With bodies that never come, a stopped agent could otherwise keep its whole share of calls."""
    return incoming.claim.owners[0].calls > _MANY_CALLS and not incoming.request.content.is_eof()


async def parsing[T](incoming: Incoming, size: int, parse: Callable[[], T]) -> T:
    return await parser.in_turn(incoming.claim, parse) if size > SMALL_BODY else parse()


async def read_tool_call(
    incoming: Incoming,
    caller: Caller,
    surface: Surface,
    upstream: HttpUpstream,
    head: Head,
    endpoint: Endpoint,
    content: Content | None,
) -> tuple[Ticket, Outbound]:
    described = await parsing(incoming, len(content or b""), partial(describe, upstream.api, head, endpoint, content))
    ticket = tool_ticket(incoming, caller, surface, head.method, head.path, upstream.name, endpoint, described)
    if ticket.call.involves_approval:
        ticket.unstored_request = StoredRequest(head.method, head.target, head.digested_headers, content or b"")

    outbound = Outbound(upstream, head, None, None, incoming.gateway_url, incoming.connected)
    if isinstance(content, bytes):
        outbound.body = content
    elif content is not None:
        outbound.body, outbound.body_size = uploads.from_spool(content), len(content)
    elif head.body_type:
        outbound.body, outbound.body_size = uploads.as_it_comes(incoming.request), incoming.request.content_length
    return ticket, outbound


def tool_ticket(
    incoming: Incoming,
    caller: Caller,
    surface: Surface,
    method: str,
    path: str,
    upstream: str,
    endpoint: Endpoint,
    described: Description,
) -> Ticket:
    """With what the `Remit-*` headers add."""
    token, wait = incoming.header("Remit-Approval"), incoming.header("Remit-Wait")
    call = Call(
        surface,
        incoming.source,
        method,
        path,
        upstream,
        endpoint.tool,
        described.resource,
        described.digest,
        described.fields,
        incoming.session_id(),
        names_approval=token is not None,
        withheld=described.withheld,
        misplaced=described.misplaced,
        args=described.args,
        traceparent=incoming.traceparent,
    )
    return Ticket(
        caller,
        call,
        incoming.connected,
        approval_token_hash=None if token is None else tokens.hash_of(token),
        hold=endpoint.hold if wait is None else seconds_to_wait(wait, "Remit-Wait"),
    )
