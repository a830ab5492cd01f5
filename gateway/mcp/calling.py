"""A call's stages, in order: read, judge, forward. Each round of a call that needs input goes through all three."""

from functools import partial

from msgspec import Struct

from gateway.catalogue.model import Program
from gateway.core.mcp import http_tools, wire
from gateway.core.mcp.messages import Message
from gateway.core.mcp.wire import Code, Envelope, Members
from gateway.core.reasons import Reason, Refusal, Verdict
from gateway.gate.escort import CutShort
from gateway.gate.forward import Answer, Outbound
from gateway.gate.mcp.forward import McpOutbound
from gateway.gate.mcp.rounds import MOST_ROUNDS, ROUND_LIFE
from gateway.gate.ticket import Ruling
from gateway.gate.undecided import UNDECIDED, as_refusal
from gateway.limits.shares import Claim
from gateway.mcp import refusals
from gateway.mcp.conversation import Conversation, input_required
from gateway.mcp.reading import Reading, read_call
from gateway.mcp.reply import Reply
from gateway.mcp.visit import Visit
from gateway.proxy.refusals import awaited_approval
from gateway.store.database import Unavailable

# Together they stay under the minute after which the TypeScript SDK gives up.
SECONDS_TO_OPEN_LINK = 20
SECONDS_TO_APPROVE = 35

# As a `requestState` it grants nothing. It says that the link has been offered, and asks the gate to wait.
_APPROVAL = "remit_approval"
_AFTER_A_ROUND = "The upstream got the call, but not the input that it asked for. Check before you repeat the call."


async def call(visit: Visit, reply: Reply, conversation: Conversation) -> Envelope:
    message = visit.message
    for _ in range(MOST_ROUNDS + 2):
        is_under_way = message is not visit.message and message.params.get("requestState") != _APPROVAL
        answer = await (_later_round if is_under_way else _round)(visit, message, reply, conversation)
        if isinstance(answer, Message):
            message = answer
            continue
        if visit.client.is_modern or not answer.needs_input or answer.result is None:
            return answer
        # A legacy client knows nothing of rounds, so the gateway plays them for it.
        if (answered := await _with_answers(visit.message, answer.result, conversation)) is None:
            return wire.error(Code.INTERNAL_ERROR, "Remit: the upstream asked for input that this client did not give.")
        message = answered
    return wire.error(Code.INTERNAL_ERROR, f"Remit: the upstream still asked for input after {MOST_ROUNDS} rounds.")


async def _later_round(visit: Visit, message: Message, reply: Reply, conversation: Conversation) -> Envelope | Message:
    """The client made one call, which has reached the upstream, so it must not hear that nothing was sent."""
    try:
        return await _round(visit, message, reply, conversation)
    except UNDECIDED as failure:
        refusal = as_refusal(failure)
    raise Refusal(refusal.reason, refusal.detail, _AFTER_A_ROUND)


async def _round(visit: Visit, message: Message, reply: Reply, conversation: Conversation) -> Envelope | Message:
    """The answer, or else the next round."""
    site = visit.incoming.site
    may_offer_link = "url" in conversation.elicits and not {"requestState", "inputResponses"} & message.params.keys()
    message, link_was_opened = _without_approval_round(message)
    reading = await read_call(visit, message, conversation)
    reading.ticket.connected = conversation.is_wanted
    if link_was_opened:
        reading.ticket.hold = SECONDS_TO_APPROVE
    reply.is_last_on_connection |= _may_park(visit, reading)

    ruling = await visit.gate.judge(reading.ticket)
    reply.headers["Remit-Decision"] = ruling.id
    if may_offer_link and (approval := awaited_approval(ruling, site)):
        text = (
            f"A human must approve this call of {ruling.call.tool and ruling.call.tool.name}. Open the link to answer."
        )
        asking = input_required({_APPROVAL: wire.written(mode="url", url=approval["url"], message=text)})
        return wire.result(**asking, requestState=_APPROVAL)
    if ruling.decision.verdict is not Verdict.ALLOW:
        return refusals.of_ruling(ruling, site, message.method, reading.flaw)

    try:
        return await _forward(visit, ruling, reading, conversation)
    except CutShort as cut:
        failure = cut.refusal
    except Refusal as raised:
        failure = raised
    except Unavailable:  # in the midst of the call, so "nothing was sent" would be untrue
        failure = Refusal(Reason.OUTCOME_UNKNOWN)
    return refusals.render(failure, message.method, Verdict.ALLOW, ruling.id)


async def _forward(visit: Visit, ruling: Ruling, reading: Reading, conversation: Conversation) -> Envelope | Message:
    gate, outbound = visit.gate, reading.outbound
    if outbound is None:
        raise PermissionError("only a call that was read whole is forwarded")
    if isinstance(outbound, Outbound):
        outbound.connected = conversation.is_wanted
        return await gate.forward(ruling, outbound, partial(_as_result, visit.incoming.claim))
    if outbound.continues and outbound.continues.address:
        return await gate.mcp.resume(ruling, outbound, outbound.continues.address, conversation)
    answer = await gate.mcp.forward(ruling, outbound, conversation)
    if answer.result is not None and answer.needs_input:
        if any(asked.method != wire.ELICIT for asked in _input_requests(answer.result).values()):
            return wire.error(
                Code.INTERNAL_ERROR, "Remit: the upstream asked for sampling or roots, which are refused."
            )
        state = bytes(answer.result["requestState"]) if "requestState" in answer.result else None
        token = await conversation.open_round(answer.result, ruling, state)
        answer.result["requestState"] = wire.raw(token)
        if state and _may_park(visit, reading) and (resumed := await conversation.park(answer.result, ruling)):
            answers = {key: value for key, value in resumed.items() if key == "inputResponses"}
            return visit.message.without("inputResponses").adding(requestState=token, **answers)
    return answer


def _may_park(visit: Visit, reading: Reading) -> bool:
    """A child process may be alone in knowing its `requestState`, so the worker that holds it sends every round."""
    outbound = reading.outbound
    is_process = isinstance(outbound, McpOutbound) and isinstance(outbound.upstream.peer.place, Program)
    return is_process and visit.client.is_modern


async def _as_result(claim: Claim, answer: Answer) -> Envelope:
    body = bytearray()
    async for piece in answer.pieces():
        claim.hold_reply(len(body) + len(piece))
        body += piece
        if len(body) > http_tools.MAX_REPLY:
            return http_tools.too_large(answer.status)
    return http_tools.as_result(answer.status, answer.headers, bytes(body))


def _without_approval_round(message: Message) -> tuple[Message, bool]:
    """The call as it first came, and whether the user agreed to open the approval's link."""
    if message.params.get("requestState") != _APPROVAL:
        return message, False
    match message.params.get("inputResponses"):
        case {"remit_approval": {"action": "accept"}}:
            return message.without("requestState", "inputResponses"), True
    return message.without("requestState", "inputResponses"), False


async def _with_answers(first: Message, asking: Members, conversation: Conversation) -> Message | None:
    """The next round, as a modern client would send it."""
    state = wire.member(asking, "requestState", str)
    seconds = SECONDS_TO_OPEN_LINK if state == _APPROVAL else ROUND_LIFE.total_seconds()
    answers = {}
    for key, asked in _input_requests(asking).items():
        if not conversation.can_ask(asked.params):
            return None
        answers[key] = (await conversation.ask_within(asked.params, seconds)).result or wire.written(action="cancel")
    return None if conversation.cancelled() else first.adding(requestState=state, inputResponses=answers)


class _InputRequest(Struct):
    method: str = ""
    params: Members = {}


def _input_requests(result: Members) -> dict[str, _InputRequest]:
    """What cannot be read counts as a request of an unknown kind."""
    if "inputRequests" not in result:
        return {}
    found = wire.member(result, "inputRequests", dict[str, _InputRequest])
    return {"": _InputRequest()} if found is None else found
