"""The headers in which a modern request repeats parts of its body. They are checked and rebuilt, never believed."""

import base64
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Raw

from gateway.core.http.headers import Headers
from gateway.core.mcp import wire
from gateway.core.mcp.messages import Message, ProtocolError
from gateway.core.reasons import Reason

Marks = Mapping[str, tuple[str, ...]]  # for each header, the path to its argument
HeaderLookup = Callable[[str], str | None]

NAMED_BY = {wire.CALL_TOOL: "name", wire.GET_PROMPT: "name", wire.READ_RESOURCE: "uri"}

_WRAPPED = re.compile(r"=\?base64\?(.*)\?=", re.DOTALL)
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_NUMBER = re.compile(r"-?[0-9]{1,40}(?:\.[0-9]{1,40})?")


def marks_of(input_schema: Any) -> Marks:
    return dict(_marks(input_schema, ()))


def _marks(schema: Any, path: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    if not isinstance(schema, dict):
        return
    if path and isinstance(name := schema.get("x-mcp-header"), str) and _TOKEN.fullmatch(name):
        yield f"Mcp-Param-{name}", path
    if isinstance(properties := schema.get("properties"), dict):
        for key, inner in properties.items():
            yield from _marks(inner, (*path, key))


def require_agreement(message: Message, header: HeaderLookup, *, required: bool) -> None:
    """Even a legacy client's must agree, if it sends them. Raises ProtocolError."""
    _require_equal("Mcp-Method", header("Mcp-Method"), message.method, required)
    if key := NAMED_BY.get(message.method or ""):
        _require_equal("Mcp-Name", header("Mcp-Name"), message.params.get(key), required)


def require_marked_agreement(marks: Marks, arguments: Any, header: HeaderLookup, *, required: bool) -> None:
    for name, path in marks.items():
        _require_equal(name, header(name), _at(arguments, path), required)


def rebuilt(method: str, name: str | None, marks: Marks, arguments: Any) -> Headers:
    marked = [(key, _as_text(_at(arguments, path))) for key, path in marks.items()]
    return [*_naming(method, name), *[(key, _wrapped(text)) for key, text in marked if text is not None]]


@lru_cache(maxsize=1024)
def _naming(method: str, name: str | None) -> Headers:
    return [("Mcp-Method", _wrapped(method))] + ([] if name is None else [("Mcp-Name", _wrapped(name))])


def mismatch(name: str) -> ProtocolError:
    detail = f"The header {name} is missing, or disagrees with the body."
    return ProtocolError(wire.Code.HEADER_MISMATCH, detail, reason=Reason.AMBIGUOUS_REQUEST)


def _require_equal(name: str, sent: str | None, value: Any, required: bool) -> None:
    expected = _as_text(value)
    if sent is None:
        agrees = expected is None or not required
    elif expected is not None and type(value) in (int, Raw) and _NUMBER.fullmatch(sent) and _NUMBER.fullmatch(expected):
        agrees = Decimal(sent) == Decimal(expected)
    else:
        agrees = expected is not None and _unwrapped(sent) == expected
    if not agrees:
        raise mismatch(name)


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    return wire.encode(value).decode() if isinstance(value, int | Raw) else None


def _wrapped(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _WRAPPED.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def _unwrapped(sent: str) -> str | None:
    if not (found := _WRAPPED.fullmatch(sent)):
        return sent.strip(" \t")
    with suppress(ValueError):
        return base64.b64decode(found[1], validate=True).decode()
    return None
