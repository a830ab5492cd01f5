"""From an MCP request for a tool, a prompt or a resource to its digest, its resource and what is sent."""

import hashlib
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from gateway.core import tokens
from gateway.core.http import paths
from gateway.core.http.fields import FieldPolicy, Fields, pick, read_form
from gateway.core.http.headers import Headers
from gateway.core.http.json_body import in_key_order, read_json
from gateway.core.http.request import Description, Endpoint, described
from gateway.core.mcp import wire
from gateway.core.mcp.messages import Message, ProtocolError
from gateway.core.mcp.routes import McpRouter
from gateway.core.mcp.wire import Code, Envelope, Members
from gateway.core.reasons import ambiguous
from gateway.core.text import fold, storable

# Of these the gateway sends its own, or none. A `task` is ignored, as by any server that runs none.
_NOT_PASSED = ("_meta", "name", "requestState", "task")
_TRACING = ("traceparent", "tracestate", "baggage")
_REMITS_META = "remit/"
_RESERVED_META = (wire.META_PREFIX, _REMITS_META, "progresstoken")
_OF_A_COMPLETION = (("context", "arguments"), ("argument", "name"), ("argument", "value"))


@dataclass(frozen=True, slots=True)
class McpApi:
    """How requests to one upstream are read."""

    router: McpRouter[Endpoint]
    fields: FieldPolicy
    max_body: int


class Wanted(Struct, frozen=True):
    """What a request names. A completion counts as a read of the prompt or resource that it is for."""

    method: str
    name: str

    @property
    def path(self) -> str:
        """For the trail, which holds no query."""
        path = self.name.partition("?")[0] if self.method == wire.READ_RESOURCE else f"/{self.name}"
        if "%" in path and tokens.appears_in(decoded := paths.decode(path)):
            path = decoded  # so that the credential is found, and blanked
        return storable(path)[:1000]


def wanted_by(message: Message) -> Wanted:
    """Raises ProtocolError."""
    if message.method != wire.COMPLETE:
        method = str(message.method)
        return Wanted(method, message.text("uri" if method == wire.READ_RESOURCE else "name"))
    match message.params.get("ref"):
        case {"type": "ref/prompt", "name": str(name)}:
            return Wanted(wire.GET_PROMPT, name)
        case {"type": "ref/resource", "uri": str(uri)}:
            return Wanted(wire.READ_RESOURCE, uri)
    raise ProtocolError(Code.INVALID_PARAMS, "params.ref must name a prompt or a resource.", status=200)


def arguments_of(message: Message) -> dict[str, Any]:
    """Raises Refusal."""
    arguments = message.params.get("arguments")
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise ProtocolError(Code.INVALID_PARAMS, "params.arguments must be an object.", status=200)
    return arguments


def _digest(message: Message, tool: str) -> str:
    """Covers all that is passed on but `_meta`, in which clients put what differs between two tries."""
    params = message.params if message.values_say_all else message.as_written
    covered = {key: value for key, value in params.items() if key not in _NOT_PASSED}
    if not message.params.get("arguments"):
        covered.pop("arguments", None)
    # Whatever makes the whole message's spelling matter may lie outside this part of it.
    fingerprint = in_key_order(covered) if message.values_say_all else read_json(wire.encode(covered))[1]
    return hashlib.sha256(wire.encode((tool, message.method)) + fingerprint).hexdigest()


def describe(
    api: McpApi, message: Message, wanted: Wanted, endpoint: Endpoint, parameters: dict[str, str]
) -> tuple[Description, str]:
    """Also the digest that all rounds of this call share. `parameters` are those of a URI. Raises Refusal."""
    tool = endpoint.tool.name if endpoint.tool else ""
    of_every_round = _digest(message.without("inputResponses") if "inputResponses" in message.params else message, tool)
    digest = _digest(message, tool) if "inputResponses" in message.params else of_every_round
    arguments = Fields(list(arguments_of(message).items()))
    api.fields.check(arguments, may_authenticate=False)
    if tokens.appears_in(paths.decode(wanted.name) if "%" in wanted.name else wanted.name):
        raise ambiguous("A Remit credential is in the URI. Send it only in a header.")
    varies = bool(arguments.pairs or "?" in wanted.name or beside_arguments(message))
    places = [Fields(list(parameters.items())), arguments]
    if endpoint.rule_fields and message.method in (wire.COMPLETE, wire.READ_RESOURCE):
        if pick(endpoint.rule_fields, [arguments], endpoint.rule_fields):
            raise ambiguous(
                f"A field that this tool's rules read is in params.arguments, which {message.method} lacks."
            )
        places = [*_places_beside_arguments(message, wanted, parameters), arguments]
    return described(endpoint, places, wanted.path, digest, varies=varies), of_every_round


def _places_beside_arguments(message: Message, wanted: Wanted, parameters: dict[str, str]) -> list[Fields]:
    """Where a read of a resource, or a completion, has its fields."""
    query = wanted.name.partition("?")[2] if wanted.method == wire.READ_RESOURCE else ""
    if query and "#" in wanted.name:
        raise ambiguous("The gate reads this URI's query, so it cannot have a fragment too.")
    given = _completion_arguments(message) if message.method == wire.COMPLETE else []
    placeholders = {(name, f"{{{name}}}") for name, _ in given}  # in a template, which the completion fills
    return [Fields([pair for pair in parameters.items() if pair not in placeholders]), read_form(query), Fields(given)]


def _completion_arguments(message: Message) -> list[tuple[str, Any]]:
    """Those already chosen, and the one that is being typed."""
    found = pick(_OF_A_COMPLETION, [Fields(list(message.params.items()))], _OF_A_COMPLETION)
    chosen, name = found.get("context.arguments") or {}, found.get("argument.name")
    if not (isinstance(chosen, dict) and isinstance(name, str)):
        raise ambiguous("A completion needs argument.name as text, and any context.arguments as an object.")
    return [*chosen.items(), (name, found.get("argument.value"))]


def beside_arguments(message: Message) -> Headers:
    """The other params that are passed on. A human sees them where a request's headers would be."""
    shown_elsewhere = ("arguments", "uri") if message.method == wire.READ_RESOURCE else ("arguments",)
    others = (key for key in message.as_written if key not in (*_NOT_PASSED, *shown_elsewhere))
    return [(storable(f"params.{key}"), bytes(message.as_written[key]).decode()) for key in others]


def passed_params(message: Message, wanted: Wanted, own_name: str | None) -> Members:
    """Under the upstream's own name for the tool or the prompt."""
    params = {key: value for key, value in message.as_written.items() if key not in _NOT_PASSED}
    if message.method == wire.COMPLETE:
        ref = {"type": "ref/prompt", "name": own_name} if own_name else {"type": "ref/resource", "uri": wanted.name}
        params["ref"] = wire.raw(ref)
    elif own_name:
        params["name"] = wire.raw(own_name)
    return params


def passed_meta(message: Message, *, is_approved: bool) -> Members:
    """What a human approves has no `_meta`, so such a call carries none but tracing."""
    kept = [key for key in message.meta if not fold(key).startswith(_RESERVED_META)]
    if not kept:
        return {}
    as_written = wire.read_members(message.as_written["_meta"])
    return {key: as_written[key] for key in kept if key in _TRACING or not is_approved}


def drop_remits_meta(answer: Envelope) -> None:
    """From an upstream's answer, which must not pass for a refusal with a link of the gateway's."""
    for part, name in ((answer.result, "_meta"), (answer.error, "data")):
        if not part or name not in part:
            continue
        if (meta := wire.member(part, name, Members)) is not None:
            kept = {key: value for key, value in meta.items() if not fold(key).startswith(_REMITS_META)}
            if len(kept) < len(meta):
                part[name] = wire.raw(kept)
        elif bytes(part[name]).startswith(b"{"):  # a laxer client could read the keys that cannot be read here
            del part[name]
