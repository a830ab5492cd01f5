"""What passes between an agent and an upstream during one call, put in the terms of the agent's era."""

import asyncio
import hashlib
import re
import secrets
from contextlib import suppress

from aiohttp import web
from msgspec.structs import replace

from gateway.core.mcp import wire
from gateway.core.mcp.wire import Code, Envelope, Members
from gateway.core.reasons import Verdict
from gateway.gate.mcp.mail import CANCEL
from gateway.gate.mcp.rounds import ROUND_LIFE
from gateway.gate.ticket import Ruling, Ticket
from gateway.mcp.reply import Reply
from gateway.mcp.visit import Visit

_INPUT = "input"  # the key of the one request that a legacy upstream makes at a time
_QUESTION_ID = re.compile(r"([\w.]+ [0-9a-f]{24}) [0-9a-f]{16}", re.ASCII)
_NO_ANSWER = wire.result(action="cancel")


def address_of_call(session: str, request_id: object) -> str:
    return f"{session} {hashlib.sha256(wire.encode(request_id)).hexdigest()[:24]}"


def address_of_level(session: str) -> str:
    return f"{session} level"


def address_in(question_id: object) -> str | None:
    found = _QUESTION_ID.fullmatch(question_id) if isinstance(question_id, str) else None
    return found[1] if found else None


class Conversation:
    def __init__(self, visit: Visit, reply: Reply) -> None:
        self._visit, self._reply = visit, reply
        session = visit.client.session
        self._address = address_of_call(session, visit.message.id) if session else secrets.token_hex(16)
        self.box = visit.gate.mail.box(visit.caller, self._address)
        self.elicits = visit.client.elicits if visit.client.is_modern or reply.can_stream else ()
        self.digest = ""  # of the call, less any answers
        self.rounds_so_far = 0
        self._log_level: str | None = None
        # A modern client cannot be asked within a call. Its reply is ended, and its next request takes over.
        self._is_parked = False
        self._taken_over_at: str | None = None
        reply.is_last_on_connection = visit.client.is_modern and bool(self.elicits)

    @property
    def level_to_ask_for(self) -> str | None:
        """A legacy client's own level is looked up only if the upstream does log."""
        if not self._visit.client.is_modern:
            return wire.LOG_LEVELS[0]
        level = self._visit.message.meta.get(wire.META_LOG_LEVEL)
        return level if level in wire.LOG_LEVELS else None

    def connected(self) -> bool:
        return not self.box.cancelled if self._is_parked else self._visit.incoming.connected()

    def cancelled(self) -> bool:
        return self.box.cancelled or (self._visit.client.is_modern and not self.connected())

    def is_wanted(self) -> bool:
        return not self.box.cancelled and self.connected()

    async def tell(self, notification: Envelope) -> bool:
        if self._is_parked:
            return await self._post(notification)
        params, token = notification.params or {}, self._visit.message.meta.get("progressToken")
        if notification.method == wire.PROGRESS:
            wanted, params = token is not None, params | wire.written(progressToken=token)
        elif notification.method == wire.LOG:
            wanted = await self._logs(wire.member(params, "level", str))
        else:
            wanted = not self._visit.client.is_modern
        if not (wanted and self._reply.can_stream and self.connected()):
            return False
        await self._reply.send(wire.request(str(notification.method), params))
        return True

    def can_ask(self, elicitation: Members) -> bool:
        return (wire.member(elicitation, "mode", str) or "form") in self.elicits

    async def ask(self, elicitation: Members, ruling: Ruling) -> Envelope:
        if not self.can_ask(elicitation):
            return wire.error(Code.INVALID_REQUEST, "The client cannot ask its user in this way.")
        if self._visit.client.is_modern:
            return await self._ask_in_a_round(elicitation, ruling)
        answer = await self.ask_within(elicitation, ROUND_LIFE.total_seconds())
        # It is more of the agent's words for the upstream, so the call must still be allowed.
        gate, call = self._visit.gate, replace(ruling.call, continues=ruling.id)
        again = await gate.judge(Ticket(ruling.caller, call, self.is_wanted))
        return await gate.mcp.hand_over(again, answer) if again.decision.verdict is Verdict.ALLOW else _NO_ANSWER

    async def ask_within(self, elicitation: Members, seconds: float) -> Envelope:
        """Of a legacy client. The answer comes in a request of its own, whose id leads back to this call."""
        question_id = f"{self._address} {secrets.token_hex(8)}"
        if wire.member(elicitation, "mode", str) == "url":
            elicitation = wire.written(elicitationId=secrets.token_hex(16)) | elicitation
        with self.box.expecting() as letters, suppress(TimeoutError):
            await self._reply.send(wire.request(wire.ELICIT, elicitation, question_id))
            async with asyncio.timeout(seconds):
                while not self.box.cancelled:
                    for answer in wire.envelopes_in(await letters.get()):
                        if answer.id == question_id:
                            return answer
        await self._reply.send(wire.request(wire.CANCELLED, wire.written(requestId=question_id)))
        return _NO_ANSWER

    async def finish(self, answer: Envelope) -> web.StreamResponse:
        if self._is_parked and self._reply.sent is not None:
            await self._post(Envelope("2.0", result=answer.result, error=answer.error))
            return self._reply.sent
        return await self._reply.finish(answer)

    async def open_round(
        self, asking: Members, ruling: Ruling, state: bytes | None = None, address: str | None = None
    ) -> str:
        asked = wire.member(asking, "inputRequests", Members) or ()
        return await self._visit.gate.rounds.open(ruling, self.digest, self.rounds_so_far + 1, asked, state, address)

    async def park(self, asking: Members, ruling: Ruling) -> Members | None:
        """Ends a modern client's reply with a result that asks for input. The params of its next request, if any."""
        token = await self.open_round(asking, ruling, address=self._address)
        self.rounds_so_far += 1
        answer = Envelope("2.0", result=asking | wire.written(requestState=token))
        parked = self._visit.gate.mail.parked(self._visit.caller, self.box)
        with parked, self.box.expecting() as letters, suppress(TimeoutError):
            if self._is_parked:
                await self._post(answer)
            else:
                self._is_parked = True
                await self._reply.finish(answer, at_once=True)
            self._taken_over_at = None
            letter = await asyncio.wait_for(letters.get(), ROUND_LIFE.total_seconds())
            if letter != CANCEL:
                (resumed,) = wire.envelopes_in(letter)
                self._taken_over_at = str(resumed.id)
                return resumed.params or {}
        return None

    async def _ask_in_a_round(self, elicitation: Members, ruling: Ruling) -> Envelope:
        params = {key: value for key, value in elicitation.items() if key != "elicitationId"}
        resumed = await self.park(input_required({_INPUT: params}), ruling)
        if self.box.cancelled:
            raise ConnectionAbortedError
        answers = wire.member(resumed, "inputResponses", dict[str, Members]) or {}
        return Envelope("2.0", result=answers[_INPUT]) if _INPUT in answers else _NO_ANSWER

    async def _post(self, message: Envelope) -> bool:
        if self._taken_over_at:
            await self._visit.gate.mail.post(self._visit.caller, self._taken_over_at, wire.encode(message))
        return self._taken_over_at is not None

    async def _logs(self, level: str | None) -> bool:
        visit = self._visit
        if self._log_level is None:
            session = visit.client.session
            chosen = await visit.gate.mail.recall(visit.caller, address_of_level(session)) if session else None
            self._log_level = chosen.decode() if chosen else self.level_to_ask_for
        return self._log_level is not None and level in wire.LOG_LEVELS[wire.LOG_LEVELS.index(self._log_level) :]


def input_required(elicitations: dict[str, Members]) -> Members:
    requests = {key: {"method": wire.ELICIT, "params": params} for key, params in elicitations.items()}
    return wire.written(resultType="input_required", inputRequests=requests)
