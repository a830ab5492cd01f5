"""A client's message, read strictly: one that two parsers could read differently goes no further."""

from collections.abc import Iterable
from typing import Any, Self

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from gateway.core.http.json_body import read_json
from gateway.core.mcp import wire
from gateway.core.mcp.wire import Code, Members
from gateway.core.reasons import Reason, Refusal
from gateway.core.text import fold

MAX_ID_LENGTH = 200
MAX_MEMBERS = 100  # of params, and of _meta

_ENVELOPE = frozenset(("jsonrpc", "id", "method", "params", "result", "error"))
_PARAMS = frozenset(("name", "arguments", "uri", "ref", "_meta", "inputResponses", "requestState", "task"))


class ProtocolError(Refusal):
    """A flaw that is told in JSON-RPC's own terms, since no model could mend it."""

    def __init__(
        self,
        code: Code,
        detail: str,
        *,
        status: int = 400,
        data: dict[str, Any] | None = None,
        reason: Reason | None = None,
    ) -> None:
        super().__init__(reason or Reason.MALFORMED_REQUEST, detail)
        self.code, self.status, self.data = code, status, data or {}


class Message(msgspec.Struct):
    id: int | str | None
    method: str | None  # None in an answer to a request of ours
    params: dict[str, Any] = {}
    as_written: Members = {}  # the params
    meta: dict[str, Any] = {}
    values_say_all: bool = True  # whether equal `params` mean the same, however they were written
    whole: bytes = b""

    @property
    def is_request(self) -> bool:
        return self.method is not None and self.id is not None

    def text(self, name: str) -> str:
        value = self.params.get(name)
        if not isinstance(value, str):
            raise ProtocolError(Code.INVALID_PARAMS, f"params.{name} must be a string.", status=200)
        return value

    def without(self, *names: str) -> Self:
        params = {key: value for key, value in self.params.items() if key not in names}
        return replace(self, params=params, as_written={key: self.as_written[key] for key in params})

    def adding(self, **values: Any) -> Self:
        """They are read as a client's are, so that the digest has their numbers exactly. Raises Refusal."""
        data = wire.encode(values)
        added, fingerprint = read_json(data)
        return replace(
            self,
            params=self.params | added,
            as_written=self.as_written | wire.read_members(data),
            values_say_all=self.values_say_all and fingerprint is not data,
        )


def read_message(data: bytes) -> Message:
    """Raises ProtocolError."""
    try:
        value, fingerprint = read_json(data)
    except Refusal as flaw:
        raise ProtocolError(Code.PARSE_ERROR, flaw.detail, status=flaw.reason.status, reason=flaw.reason) from None
    if not isinstance(value, dict):
        raise _invalid("Send one JSON-RPC message in each request. Batches are refused.")
    if not value.keys() <= _ENVELOPE:
        _require_plain_spelling(value, "the message", _ENVELOPE)
    message = Message(value.get("id"), value.get("method"), value.get("params", {}))
    _require_shape(value, message)
    if not message.params.keys() <= _PARAMS:
        _require_plain_spelling(message.params, "params", _PARAMS)
    message.meta = message.params.get("_meta", {})
    if not isinstance(message.meta, dict):
        raise ProtocolError(Code.INVALID_PARAMS, "params._meta must be an object.")
    if max(len(message.params), len(message.meta)) > MAX_MEMBERS:
        raise ProtocolError(Code.INVALID_PARAMS, f"params and params._meta may each have {MAX_MEMBERS} members.")
    if isinstance(arguments := message.params.get("arguments"), dict):
        _require_plain_spelling(arguments, "the arguments")
    try:
        message.as_written = wire.read_members(wire.read_members(data).get("params", Raw(b"{}")))
    except ValueError:
        raise ProtocolError(Code.PARSE_ERROR, "A string holds half of a surrogate pair.") from None
    message.values_say_all, message.whole = fingerprint is not data, data
    return message


def _require_shape(value: dict[str, Any], message: Message) -> None:
    if value.get("jsonrpc") != "2.0":
        raise _invalid('"jsonrpc" must be "2.0".')
    if "id" in value and (type(message.id) not in (int, str) or len(str(message.id)) > MAX_ID_LENGTH):
        raise _invalid(f"The id must be an integer, or a string of up to {MAX_ID_LENGTH} characters.")
    parts = [name for name in ("method", "result", "error") if name in value]
    if len(parts) != 1 or not (isinstance(message.method, str) if parts == ["method"] else "id" in value):
        raise _invalid("A message has a method, or else an id with a result or an error.")
    if not isinstance(message.params, dict):
        raise _invalid("params must be an object.")


def _require_plain_spelling(keys: Iterable[str], where: str, known: frozenset[str] = frozenset()) -> None:
    """Go's parser, among others, ignores letter case, and would take such a key for another."""
    names = known.union(keys)
    if len({fold(name) for name in names}) < len(names):
        detail = f"A key in {where} differs from another only in letter case."
        raise ProtocolError(Code.INVALID_REQUEST, detail, reason=Reason.AMBIGUOUS_REQUEST)


def _invalid(detail: str) -> ProtocolError:
    return ProtocolError(Code.INVALID_REQUEST, detail)
