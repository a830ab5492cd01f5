"""From a request to a ticket for the gate, and to what would be sent if the gate allows it."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from msgspec.structs import replace

from gateway.catalogue.model import Catalogue, Upstream
from gateway.core import tokens
from gateway.core.http.request import Endpoint, Head, describe, read_head
from gateway.core.model import Call, Surface
from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.gate.forward import Outbound
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ticket
from gateway.proxy import uploads
from gateway.proxy.incoming import Incoming, seconds_to_wait
from gateway.store.gate import Caller
from gateway.store.stored_requests import StoredRequest

# A larger body is read only for an agent that is alive, and is parsed aside, so that other calls go on.
_SMALL_BODY = 2**17
_parser = ThreadPoolExecutor(1, "parser")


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
    if upstream is None:
        return Ticket(caller, incoming.bare_call(Surface.HTTP, flaw=incoming.flaw), incoming.connected), None
    tool = None
    try:
        head = _read_head(incoming, upstream)
        if head.endpoint and (tool := head.endpoint.tool):
            if head.body_first and incoming.body is None:
                if (incoming.request.content_length or math.inf) > _SMALL_BODY:
                    await gate.refuse_if_stopped(caller, incoming.bare_call(Surface.HTTP))
                incoming.body = await uploads.read_whole(incoming.request, upstream.api.max_body, spool)
            return await _read_tool_call(incoming, caller, upstream, head, head.endpoint)
        call = Call(
            Surface.HTTP,
            incoming.source,
            head.method,
            head.path,
            upstream.name,
            resource=head.path,
            session_id=incoming.session_id(),
            route_refused=head.endpoint is not None,
        )
    except Refusal as flaw:
        call = replace(incoming.bare_call(Surface.HTTP, upstream.name, flaw), tool=tool)
    return Ticket(caller, call, incoming.connected), None


def _read_head(incoming: Incoming, upstream: Upstream) -> Head:
    request = incoming.request
    if incoming.flaw:
        raise incoming.flaw
    if (incoming.header("Transfer-Encoding") or "chunked").lower() != "chunked":
        raise ambiguous("The only Transfer-Encoding that is read is chunked.")
    if "websocket" in request.headers.get("Upgrade", "").lower():
        raise Refusal(Reason.MALFORMED_REQUEST, "WebSockets are not carried, because their messages cannot be judged.")
    size = uploads.declared_size(request)
    return read_head(upstream.api, request.method, incoming.target, request.headers.items(), size)


async def _read_tool_call(
    incoming: Incoming, caller: Caller, upstream: Upstream, head: Head, endpoint: Endpoint
) -> tuple[Ticket, Outbound]:
    request, api = incoming.request, upstream.api
    session_id, token, wait = incoming.session_id(), incoming.header("Remit-Approval"), incoming.header("Remit-Wait")
    hold = endpoint.hold if wait is None else seconds_to_wait(wait, "Remit-Wait")

    content = incoming.body
    if content and len(content) > _SMALL_BODY:
        described = await asyncio.get_running_loop().run_in_executor(_parser, describe, api, head, endpoint, content)
    else:
        described = describe(api, head, endpoint, content)

    call = Call(
        Surface.HTTP,
        incoming.source,
        head.method,
        head.path,
        upstream.name,
        endpoint.tool,
        described.resource,
        described.digest,
        described.fields,
        session_id,
        names_approval=token is not None,
    )
    ticket = Ticket(caller, call, incoming.connected, hold=hold)
    if call.involves_approval:
        ticket.approval_token_hash = None if token is None else tokens.hash_of(token)
        ticket.unstored_request = StoredRequest(head.method, head.target, head.digested_headers, content or b"")

    outbound = Outbound(upstream, head, None, None, incoming.gateway_url, incoming.connected)
    if isinstance(content, bytes):
        outbound.body = content
    elif content is not None:
        outbound.body, outbound.body_size = uploads.from_spool(content), len(content)
    elif head.body_type:
        outbound.body, outbound.body_size = uploads.as_it_comes(request), request.content_length
    return ticket, outbound
