"""`/mcp` and `/mcp/<upstream>`. Every message goes through the gate, and no worker remembers a client."""

import asyncio
import math
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

from aiohttp import web

from gateway.core.http import paths
from gateway.core.mcp import wire
from gateway.core.mcp.client import Client, read_client
from gateway.core.mcp.messages import Message, read_message
from gateway.core.mcp.wire import Envelope
from gateway.core.reasons import Reason, Refusal, Verdict, ambiguous
from gateway.gate.gate import Gate
from gateway.gate.personal import PersonalAgents
from gateway.gate.undecided import UNDECIDED, as_refusal
from gateway.mcp import built_in, calling, own_messages, refusals
from gateway.mcp.conversation import Conversation
from gateway.mcp.reply import Reply, without_a_message
from gateway.mcp.visit import Visit
from gateway.proxy.incoming import Incoming
from gateway.proxy.own_paths import STOPPED_FOR_NOW
from gateway.proxy.reading import SMALL_BODY
from gateway.proxy.server import report_undecided
from gateway.proxy.well_known import WellKnown
from gateway.store.gate import Caller

NAME = "mcp"

_CALLS = (wire.CALL_TOOL, wire.GET_PROMPT, wire.READ_RESOURCE, wire.COMPLETE)
_SECONDS_TO_READ_A_SHED_MESSAGE = 1
_UNREAD = Message(None, None)
_UNKNOWN_CLIENT = Client(is_modern=False)


class McpServer:
    def __init__(self, gate: Gate, personal: PersonalAgents, well_known: WellKnown) -> None:
        self._gate, self._personal, self._well_known = gate, personal, well_known

    async def authenticate(self, incoming: Incoming) -> Caller | None:
        """By a person's JWT, which counts only as the bearer. Raises Refusal or Unavailable."""
        jwt, scope = _jwt(incoming), _scope(incoming)
        # A path is recorded in the trail, where a JWT must not get.
        if jwt is None or "." in paths.decode(scope):
            return None
        return await self._personal.caller(jwt, scope, incoming.source)

    async def respond(self, incoming: Incoming, caller: Caller) -> web.StreamResponse:
        scope = _scope(incoming)
        visit = Visit(self._gate, incoming, caller, scope, _UNREAD, _UNKNOWN_CLIENT)
        reply = Reply(visit, partial(self._well_known.challenge, scope))
        try:
            return await _respond(visit, reply)
        finally:
            reply.stop_keeping_alive()

    async def shed(self, incoming: Incoming, caller: Caller, refusal: Refusal) -> web.StreamResponse:
        """A small message that is at hand is read all the same, so that a request can be answered in its own terms."""
        request, header = incoming.request, incoming.header
        if (size := request.content_length or math.inf) <= SMALL_BODY:
            with suppress(Refusal, TimeoutError, ConnectionError, EOFError, web.RequestPayloadError):
                async with asyncio.timeout(_SECONDS_TO_READ_A_SHED_MESSAGE):
                    message = read_message(await request.content.readexactly(int(size)))
                client = read_client(message, header("MCP-Protocol-Version"), header("Mcp-Session-Id"))
                visit = Visit(self._gate, incoming, caller, _scope(incoming), message, client)
                reply = Reply(visit, partial(self._well_known.challenge, visit.scope))
                return await reply.finish(refusals.render(refusal, _answerable(visit)))
        return self.refuse(incoming, refusal)

    def refuse(self, incoming: Incoming, refusal: Refusal) -> web.StreamResponse:
        """Before the message has been read."""
        return without_a_message(refusals.render(refusal, None), partial(self._well_known.challenge, _scope(incoming)))


def _scope(incoming: Incoming) -> str:
    return incoming.target.partition("?")[0].strip("/")


def _jwt(incoming: Incoming) -> str | None:
    """The bearer, if it could be one. No credential has a dot."""
    scheme, _, bearer = incoming.request.headers.get("Authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" and "." in bearer else None


def _require_jwt_kept_out(visit: Visit) -> None:
    """Of the message, parts of which go upstream and into the trail."""
    if (jwt := _jwt(visit.incoming)) and jwt.encode() in visit.message.whole:
        raise ambiguous("The message holds your token. Send that only in the Authorization header.")


async def _respond(visit: Visit, reply: Reply) -> web.StreamResponse:
    site = visit.incoming.site
    if visit.incoming.request.method != "POST":
        # There is no stream to open and no session to end, but a dead credential learns that first.
        ruling = await visit.judge_caller()
        if ruling.decision.reason not in (Reason.ALLOWED, *STOPPED_FOR_NOW):
            return await reply.finish(refusals.of_ruling(ruling, site, None))
        return web.Response(status=405, headers={"Allow": "POST"})
    try:
        await visit.read()
        _require_jwt_kept_out(visit)
    except Refusal as flaw:
        return await reply.finish(await _told(visit, _refuse(visit, reply, flaw)))

    message = visit.message
    if message.is_request:
        reply.keep_alive()
    name = message.params.get("name")
    is_built_in = message.method == wire.CALL_TOOL and isinstance(name, str) and name in built_in.READERS
    if message.is_request and message.method in _CALLS and not is_built_in:
        conversation = Conversation(visit, reply)
        with conversation.box:
            return await conversation.finish(await _told(visit, calling.call(visit, reply, conversation)))
    answer = await _told(visit, _answer_itself(visit, reply))
    return await reply.finish(answer) if message.is_request or answer.error else web.Response(status=202)


async def _refuse(visit: Visit, reply: Reply, flaw: Refusal) -> Envelope:
    ruling = await visit.judge_caller(flaw)
    reply.headers["Remit-Decision"] = ruling.id
    return refusals.of_ruling(ruling, visit.incoming.site, None, flaw)


async def _answer_itself(visit: Visit, reply: Reply) -> Envelope:
    action, flaw = None, None
    try:
        action = own_messages.read(visit, reply)
    except Refusal as raised:
        flaw = raised
    ruling = await visit.judge_caller(flaw)
    # A stopped agent may still connect, and finds its lists empty. So it is its model that hears why, at a call.
    only_connects = ruling.decision.reason in STOPPED_FOR_NOW and visit.message.method not in (wire.CALL_TOOL, None)
    if action and (ruling.decision.verdict is Verdict.ALLOW or only_connects):
        return await action(visit, ruling)
    reply.headers["Remit-Decision"] = ruling.id
    return refusals.of_ruling(ruling, visit.incoming.site, _answerable(visit), flaw)


async def _told(visit: Visit, work: Awaitable[Envelope]) -> Envelope:
    """What the gate could not even decide is told like any refusal, since a 503 tears some clients down."""
    try:
        return await work
    except UNDECIDED as failure:
        refusal = as_refusal(failure)
    report_undecided(refusal, visit.incoming, visit.caller)
    return refusals.render(refusal, _answerable(visit))


def _answerable(visit: Visit) -> str | None:
    return visit.message.method if visit.message.is_request else None
