"""The two tools that every agent has. They do what `/_remit/approvals` and `/_remit/sessions` do over HTTP."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from uuid import UUID

import msgspec

from gateway.catalogue.schema import MAX_HOLD_SECONDS
from gateway.core.mcp import wire
from gateway.core.mcp.wire import Envelope
from gateway.core.model import MAX_PURPOSE_LENGTH, MAX_SESSION_LIFE
from gateway.core.reasons import Reason, Refusal
from gateway.gate import self_service
from gateway.gate.ticket import Ruling
from gateway.mcp.reply import Reply
from gateway.mcp.visit import Visit
from gateway.proxy.own_paths import approval_status, read_new_session

WAIT_FOR_APPROVAL = "remit_wait_for_approval"
OPEN_SESSION = "remit_open_session"
DEFAULT_WAIT_SECONDS = 45

DEFINITIONS: list[dict[str, Any]] = [
    {
        "name": WAIT_FOR_APPROVAL,
        "description": "Waits for a human to answer a call that needs approval. Show them the link first. "
        "This does not run the call: once it is approved, repeat that call unchanged.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "approval_id": {"type": "string", "description": "From the refusal that asked for approval."},
                "seconds": {"type": "integer", "description": f"How long to wait; {DEFAULT_WAIT_SECONDS} if absent."},
            },
            "required": ["approval_id"],
        },
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    },
    {
        "name": OPEN_SESSION,
        "description": "Begins a run of work with a stated purpose, which humans see beside your calls. "
        "Without a live session no other tool is listed or allowed.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "purpose": {"type": "string", "maxLength": MAX_PURPOSE_LENGTH, "description": "What this run is for."},
                "ttl_seconds": {"type": "integer", "minimum": 1, "maximum": int(MAX_SESSION_LIFE.total_seconds())},
            },
            "required": ["purpose"],
        },
        "annotations": {"destructiveHint": False, "openWorldHint": False},
    },
]

# Reading comes before the gate, so that a malformed call is recorded; acting comes after it.
Action = Callable[[Visit, Ruling], Awaitable[Envelope]]


class _Wait(msgspec.Struct, forbid_unknown_fields=True):
    approval_id: UUID
    seconds: Annotated[float, msgspec.Meta(ge=0)] = DEFAULT_WAIT_SECONDS


def _wait_for_approval(arguments: dict[str, Any], reply: Reply) -> Action:
    try:
        wanted = msgspec.json.decode(wire.encode(arguments), type=_Wait, strict=False)
    except msgspec.ValidationError:
        raise Refusal(Reason.MALFORMED_REQUEST, 'Send "approval_id", and if you like "seconds".') from None

    async def act(visit: Visit, ruling: Ruling) -> Envelope:
        seconds, incoming = min(wanted.seconds, MAX_HOLD_SECONDS), visit.incoming
        approval = await self_service.await_approval(
            visit.gate, ruling, wanted.approval_id, seconds, incoming.connected
        )
        return _told(approval_status(approval, incoming.site))

    return act


def _open_session(arguments: dict[str, Any], reply: Reply) -> Action:
    purpose, life = read_new_session(arguments)

    async def act(visit: Visit, ruling: Ruling) -> Envelope:
        session = await self_service.open_session(visit.gate, ruling, purpose, life)
        if reply.can_stream and not visit.client.is_modern:  # a modern client is told to cache no list
            await reply.send(wire.request("notifications/tools/list_changed"))
        return _told(session)

    return act


def _told(value: object) -> Envelope:
    text = wire.encode(value).decode()
    return wire.result(content=[{"type": "text", "text": text}], structuredContent=value, isError=False)


READERS = {WAIT_FOR_APPROVAL: _wait_for_approval, OPEN_SESSION: _open_session}
