"""JSON-RPC as MCP speaks it. Members stay as they were written, so unknown fields and exact numbers survive."""

from enum import IntEnum
from typing import Any

import msgspec
from msgspec import Raw

from gateway.core.http.json_body import without_lone_surrogates

Members = dict[str, Raw]

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
MODERN_VERSION = "2026-07-28"
MAX_MESSAGE = 64 * 2**20  # from an upstream

META_PREFIX = "io.modelcontextprotocol/"
META_VERSION = META_PREFIX + "protocolVersion"
META_CAPABILITIES = META_PREFIX + "clientCapabilities"
META_CLIENT = META_PREFIX + "clientInfo"
META_SERVER = META_PREFIX + "serverInfo"
META_LOG_LEVEL = META_PREFIX + "logLevel"

CALL_TOOL = "tools/call"
READ_RESOURCE = "resources/read"
GET_PROMPT = "prompts/get"
COMPLETE = "completion/complete"
ELICIT = "elicitation/create"
PROGRESS = "notifications/progress"
LOG = "notifications/message"
CANCELLED = "notifications/cancelled"

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    RESOURCE_MISSING = -32002  # legacy only
    URL_ELICITATION_REQUIRED = -32042  # legacy only
    HEADER_MISMATCH = -32020
    CAPABILITY_MISSING = -32021
    VERSION_UNSUPPORTED = -32022


class Envelope(msgspec.Struct, omit_defaults=True):
    """A request, a notification, or an answer with its `result` or its `error`."""

    jsonrpc: str
    id: int | str | None = None
    method: str | None = None
    params: Members | None = None
    result: Members | None = None
    error: Members | None = None

    @property
    def needs_input(self) -> bool:
        return self.result is not None and member(self.result, "resultType", str) == "input_required"

    @property
    def is_error(self) -> bool:
        return self.result is None or member(self.result, "isError", bool) is True

    @property
    def error_code(self) -> int | None:
        return member(self.error, "code", int)


encode = msgspec.json.Encoder().encode
read_members = msgspec.json.Decoder(Members).decode
_read_envelopes = msgspec.json.Decoder(Envelope | list[Envelope]).decode


def envelopes_in(data: bytes) -> list[Envelope]:
    """None, if it is not JSON-RPC. The oldest revision lets a server send several at once."""
    try:
        try:
            found = _read_envelopes(data)
        except msgspec.DecodeError:  # a server that cuts a string short can leave half a character
            found = _read_envelopes(without_lone_surrogates(data))
    except ValueError, RecursionError:
        return []
    return found if isinstance(found, list) else [found]


def member[T](members: Members | None, name: str, kind: type[T]) -> T | None:
    """None if it is absent, or of another kind."""
    if members is None or name not in members:
        return None
    try:
        return msgspec.json.decode(members[name], type=kind)
    except ValueError, RecursionError:
        return None


def written(**values: Any) -> Members:
    return {name: raw(value) for name, value in values.items()}


def raw(value: Any) -> Raw:
    return Raw(encode(value))


def request(method: str, params: Members | None = None, request_id: int | str | None = None) -> Envelope:
    """With no id, a notification."""
    return Envelope("2.0", request_id, method, params)


def result(**values: Any) -> Envelope:
    return Envelope("2.0", result=written(**values))


def error(code: int, message: str, data: object = None) -> Envelope:
    return Envelope("2.0", error=written(code=code, message=message, **({} if data is None else {"data": data})))


def one_line(envelope: Envelope) -> bytes:
    """In JSON a line break can stand only between tokens."""
    return encode(envelope).replace(b"\n", b" ").replace(b"\r", b" ")
