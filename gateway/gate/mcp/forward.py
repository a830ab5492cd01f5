"""Sends an allowed call to an MCP upstream, and relays what is said before its answer."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from msgspec import Struct

from gateway.catalogue.model import McpUpstream, Server
from gateway.core import tracing
from gateway.core.mcp import calls, mirrors, wire
from gateway.core.mcp.wire import Envelope, Members
from gateway.core.model import Effect
from gateway.core.reasons import Reason
from gateway.gate.escort import Escort, allowed_tool, identity_headers
from gateway.gate.mcp.definitions import Definitions
from gateway.gate.mcp.mail import CANCEL, Mail
from gateway.gate.mcp.rounds import Rounds
from gateway.gate.ticket import Ruling
from gateway.gate.watch import HUNG_UP, TIMED_OUT, Exchange
from gateway.store.database import Unavailable
from gateway.store.rounds import Round
from gateway.upstream.http import Broken
from gateway.upstream.mcp.client import McpClient
from gateway.upstream.mcp.session import REMIT
from gateway.upstream.mcp.transport import Request

__all__ = ["REMIT", "Conversation", "McpForwarder", "McpOutbound"]


class Conversation(Protocol):
    """The agent's end of a call."""

    def is_wanted(self) -> bool:
        """Its caller is there, and has not cancelled."""

    def cancelled(self) -> bool: ...

    async def tell(self, notification: Envelope) -> bool:
        """Whether it was passed on."""

    async def ask(self, elicitation: Members, ruling: Ruling) -> Envelope: ...


class McpOutbound(Struct):
    upstream: McpUpstream
    method: str
    name: str  # the upstream's own, or a URI
    params: Members
    meta: Members
    arguments: dict[str, Any]
    elicits: tuple[str, ...]
    wants_progress: bool
    log_level: str | None
    continues: Round | None
    hold_reply: Callable[[int], None]


class McpForwarder:
    def __init__(self, escort: Escort, client: McpClient, definitions: Definitions, mail: Mail, rounds: Rounds) -> None:
        self._escort, self._client, self._definitions = escort, client, definitions
        self._mail, self._rounds = mail, rounds

    async def forward(self, ruling: Ruling, outbound: McpOutbound, conversation: Conversation) -> Envelope:
        """The upstream's answer. Raises Refusal or CutShort if there is none."""
        upstream, facts, effect = outbound.upstream, ruling.facts, allowed_tool(ruling).effect
        # A new owner does not inherit what the agent left in a session.
        owner = facts.agent.id, facts.delegator and facts.delegator.id

        async def send(exchange: Exchange) -> Envelope:
            if outbound.continues:
                await self._take_round(ruling, outbound, exchange)
            exchange.cancelled, start = conversation.cancelled, exchange.active_at
            if effect is not Effect.READ:
                exchange.connected = lambda: True  # only its answer says what a write did, whoever still listens
            request = Request(
                outbound.method,
                outbound.params,
                outbound.meta,
                effect,
                identity_headers(ruling),
                elicits=outbound.elicits,
                wants_progress=outbound.wants_progress,
                log_level=outbound.log_level,
                on_sent=exchange.begin,
                hold_reply=outbound.hold_reply,
                tracing=tracing.as_headers(ruling.call.traceparent),
            )
            session = await self._client.session(upstream.peer, owner, request)
            if session.is_modern and isinstance(upstream.peer.place, Server):
                request.mirrors = await self._mirrors(ruling, outbound)
            try:
                answer = await self._client.request(
                    upstream.peer,
                    owner,
                    request,
                    lambda message: _relay(message, ruling, exchange, conversation),
                    # A legacy client that hangs up has not cancelled.
                    lambda: conversation.cancelled() or exchange.cut_because not in (None, HUNG_UP),
                    session,
                )
            finally:
                if exchange.cut_because == TIMED_OUT:
                    session.check_pulse()
            self._escort.upstream_seconds(upstream.name).observe(time.monotonic() - start)
            calls.drop_remits_meta(answer)
            return _noted(answer, exchange)

        return await self._escort.run(ruling, upstream.timeout, conversation.is_wanted, send)

    async def resume(self, ruling: Ruling, outbound: McpOutbound, address: str, conversation: Conversation) -> Envelope:
        """Brings the user's input to a call that a legacy upstream holds open, perhaps through another worker."""

        async def send(exchange: Exchange) -> Envelope:
            await self._take_round(ruling, outbound, exchange)
            exchange.cancelled, reply_to = conversation.cancelled, secrets.token_hex(16)
            letter = wire.encode(wire.request("resume", outbound.params, reply_to))
            with self._mail.box(ruling.caller, reply_to) as box, box.expecting() as letters:
                try:
                    exchange.begin()
                    await self._mail.post(ruling.caller, address, letter)
                    while (message := wire.envelopes_in(await letters.get())[0]).method is not None:
                        await _relay(message, ruling, exchange, conversation)
                except Unavailable:
                    raise Broken from None
                except BaseException:
                    with suppress(Unavailable):
                        await self._mail.post(ruling.caller, address, CANCEL)
                    raise
            return _noted(message, exchange)

        return await self._escort.run(ruling, outbound.upstream.timeout, conversation.is_wanted, send)

    async def hand_over(self, ruling: Ruling, answer: Envelope) -> Envelope:
        """A legacy user's answer, which goes to the upstream within the call that asked for it."""

        async def send(exchange: Exchange) -> Envelope:
            return answer

        return await self._escort.run(ruling, math.inf, lambda: True, send)

    async def _take_round(self, ruling: Ruling, outbound: McpOutbound, exchange: Exchange) -> None:
        """Of several requests that were allowed to continue one round, only the first goes on."""
        try:
            if outbound.continues is None or await self._rounds.take(ruling.caller, outbound.continues):
                return
            exchange.cut_because = Reason.ROUND_INVALID
        except Unavailable:
            exchange.cut_because = Reason.CANNOT_DECIDE
        raise Broken

    async def _mirrors(self, ruling: Ruling, outbound: McpOutbound) -> list[tuple[str, str]]:
        marks: mirrors.Marks = {}
        if outbound.method == wire.CALL_TOOL:
            caller, upstream, tool = ruling.caller, outbound.upstream, allowed_tool(ruling).name
            pinned = (await self._definitions.pinned(caller, upstream)).get(tool)
            if pinned := pinned or await self._definitions.unpinned(caller, upstream, tool):
                marks = pinned.upstreams_marks
        name = outbound.name if outbound.method in mirrors.NAMED_BY else None
        return mirrors.rebuilt(outbound.method, name, marks, outbound.arguments)


async def _relay(message: Envelope, ruling: Ruling, exchange: Exchange, conversation: Conversation) -> Envelope | None:
    exchange.active_at = time.monotonic()
    if message.id is None:
        exchange.answered |= await conversation.tell(message)
        return None
    if message.method != wire.ELICIT:
        return None
    # It is a person who is slow now, and not the upstream.
    exchange.answered, exchange.active_at = True, math.inf
    answer = await conversation.ask(message.params or {}, ruling)
    exchange.active_at = time.monotonic()
    return answer


def _noted(answer: Envelope, exchange: Exchange) -> Envelope:
    exchange.is_error = answer.is_error
    exchange.remark = "input_required" if answer.needs_input else None
    return answer
