"""The messages that the gateway answers itself. None of them reaches an upstream as it is."""

from gateway.core.mcp import calls, wire
from gateway.core.mcp.client import VERSIONS
from gateway.core.mcp.messages import ProtocolError
from gateway.core.mcp.wire import Code, Envelope
from gateway.gate.mcp.forward import REMIT
from gateway.gate.mcp.mail import CANCEL
from gateway.gate.ticket import Ruling
from gateway.mcp import built_in, listing
from gateway.mcp.built_in import Action
from gateway.mcp.conversation import address_in, address_of_call, address_of_level
from gateway.mcp.reply import Reply
from gateway.mcp.visit import Visit

MAX_ANSWER = 2**20  # a user's, to an elicitation

_INSTRUCTIONS = (
    "These tools are behind Remit, which checks each call against the authority of the person you work for. "
    "Call only tools that are listed. If a call needs approval, show its link to that person, "
    f"call {built_in.WAIT_FOR_APPROVAL}, and then repeat the call unchanged."
)


def read(visit: Visit, reply: Reply) -> Action:
    """What to do once the gate has found the caller alive. Raises Refusal."""
    message, is_modern = visit.message, visit.client.is_modern
    if message.method is None:
        if visit.size > MAX_ANSWER:
            raise ProtocolError(Code.INVALID_REQUEST, f"An answer may be {MAX_ANSWER:,} bytes at most.", status=413)
        return _pass_on_answer
    if message.id is None:
        if not message.method.startswith("notifications/"):
            raise ProtocolError(Code.INVALID_REQUEST, "A request needs an id. Without one, nothing is run.")
        return _notified
    if message.method == wire.CALL_TOOL:
        return built_in.READERS[message.text("name")](calls.arguments_of(message), reply)
    if message.method in _LISTS and message.params.get("cursor") is not None:
        raise ProtocolError(Code.INVALID_PARAMS, "A list has one page, so no cursor is valid.", status=200)
    if message.method == "logging/setLevel" and not is_modern and message.params.get("level") not in wire.LOG_LEVELS:
        raise ProtocolError(Code.INVALID_PARAMS, f"The levels are {', '.join(wire.LOG_LEVELS)}.", status=200)
    if message.method == "initialize" and visit.client.session:
        reply.headers["Mcp-Session-Id"] = visit.client.session
    return _LISTS.get(message.method) or (_MODERN if is_modern else _LEGACY).get(message.method, _not_offered)


async def _initialize(visit: Visit, ruling: Ruling) -> Envelope:
    asked = visit.message.params.get("protocolVersion")
    return wire.result(
        protocolVersion=asked if asked in wire.LEGACY_VERSIONS else wire.LEGACY_VERSIONS[0],
        capabilities=_capabilities({"listChanged": True}),
        serverInfo=REMIT,
        instructions=_INSTRUCTIONS,
    )


async def _discover(visit: Visit, ruling: Ruling) -> Envelope:
    return wire.result(
        supportedVersions=VERSIONS,
        capabilities=_capabilities({}),
        instructions=_INSTRUCTIONS,
        _meta={wire.META_SERVER: REMIT},
    )


def _capabilities(tools: dict[str, bool]) -> dict[str, object]:
    return {"tools": tools, "prompts": {}, "resources": {}, "completions": {}, "logging": {}}


async def _ping(visit: Visit, ruling: Ruling) -> Envelope:
    return wire.result()


async def _set_level(visit: Visit, ruling: Ruling) -> Envelope:
    if session := visit.client.session:
        await visit.gate.mail.note(visit.caller, address_of_level(session), visit.message.text("level").encode())
    return wire.result()


async def _not_offered(visit: Visit, ruling: Ruling) -> Envelope:
    return wire.error(Code.METHOD_NOT_FOUND, "Remit does not offer this method.")


async def _notified(visit: Visit, ruling: Ruling) -> Envelope:
    request_id, session = visit.message.params.get("requestId"), visit.client.session
    if visit.message.method == wire.CANCELLED and session:
        await visit.gate.mail.post(visit.caller, address_of_call(session, request_id), CANCEL)
    return wire.result()


async def _pass_on_answer(visit: Visit, ruling: Ruling) -> Envelope:
    address, session = address_in(visit.message.id), visit.client.session
    if address and address.startswith(f"{session} "):
        await visit.gate.mail.post(visit.caller, address, visit.message.whole)
    return wire.result()


_LISTS: dict[str, Action] = {
    "tools/list": listing.tools,
    "prompts/list": listing.prompts,
    "resources/list": listing.resources,
    "resources/templates/list": listing.templates,
}
_LEGACY: dict[str, Action] = {"initialize": _initialize, "ping": _ping, "logging/setLevel": _set_level}
_MODERN: dict[str, Action] = {"server/discover": _discover}
