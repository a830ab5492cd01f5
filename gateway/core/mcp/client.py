"""Which era a message is of, and what its client can do."""

import re
import secrets
from typing import Any

from msgspec import Struct

from gateway.core.mcp import wire
from gateway.core.mcp.messages import Message, ProtocolError
from gateway.core.mcp.mirrors import mismatch
from gateway.core.mcp.wire import Code

VERSIONS = (wire.MODERN_VERSION, *wire.LEGACY_VERSIONS)

_MODES = ("form", "url")
_SESSION = re.compile(r"[0-9a-f]{32}(\.form)?(\.url)?")


class Client(Struct, frozen=True):
    is_modern: bool
    elicits: tuple[str, ...] = ()  # the modes in which it can ask its user
    session: str | None = None


def read_client(message: Message, version_header: str | None, session_header: str | None) -> Client:
    """Raises ProtocolError."""
    if wire.META_VERSION in message.meta or (version_header == wire.MODERN_VERSION and message.is_request):
        return _modern(message, version_header)
    if message.method == "initialize":
        elicits = _modes(message.params.get("capabilities"))
        # A legacy client says what it can do only now. The id carries that, so that no worker has to remember it.
        return Client(False, elicits, ".".join((secrets.token_hex(16), *elicits)))
    if version_header is not None and version_header not in VERSIONS:
        raise _unsupported(version_header)
    if session_header is None or version_header == wire.MODERN_VERSION:
        return Client(version_header == wire.MODERN_VERSION)
    if not _SESSION.fullmatch(session_header):
        raise ProtocolError(Code.INVALID_REQUEST, "There is no such MCP session. Initialize anew.", status=404)
    return Client(False, tuple(session_header.split(".")[1:]), session_header)


def _modern(message: Message, version_header: str | None) -> Client:
    version, capabilities = message.meta.get(wire.META_VERSION), message.meta.get(wire.META_CAPABILITIES)
    if not (isinstance(version, str) and (isinstance(capabilities, dict) or not message.is_request)):
        raise ProtocolError(
            Code.INVALID_PARAMS, f"params._meta needs {wire.META_VERSION} and {wire.META_CAPABILITIES}."
        )
    if version != version_header:
        raise mismatch("MCP-Protocol-Version")
    if version != wire.MODERN_VERSION:
        raise _unsupported(version)
    return Client(True, _modes(capabilities))


def _modes(capabilities: Any) -> tuple[str, ...]:
    elicitation = capabilities.get("elicitation") if isinstance(capabilities, dict) else None
    if not isinstance(elicitation, dict):
        return ()
    return tuple(mode for mode in _MODES if mode in elicitation) or ("form",)


def capabilities(elicits: tuple[str, ...]) -> dict[str, Any]:
    """All that an upstream is told it may ask for. Sampling and roots would let it, or the agent, reach further."""
    return {"elicitation": {mode: {} for mode in elicits}} if elicits else {}


def _unsupported(version: str) -> ProtocolError:
    data = {"supported": VERSIONS, "requested": version[:100]}
    return ProtocolError(Code.VERSION_UNSUPPORTED, f"The revisions spoken are {', '.join(VERSIONS)}.", data=data)
