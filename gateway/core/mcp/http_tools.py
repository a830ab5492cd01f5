"""An HTTP tool as MCP offers it: its arguments made into a request, and its reply into a result."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import Raw

from gateway.core.http.fields import MAX_DECODED
from gateway.core.http.headers import Headers
from gateway.core.http.routes import ANY_METHOD, PLACEHOLDER, SAFE_METHODS, Route
from gateway.core.mcp import wire
from gateway.core.mcp.wire import Envelope
from gateway.core.reasons import Reason, Refusal

MAX_REPLY = 16 * 2**20

_MAX_LINE = 8190  # as on the agents' listener
_NO_BODY = (*SAFE_METHODS, "DELETE")
_BYTES = "application/octet-stream"
_FORM = "application/x-www-form-urlencoded"
_HEADERS_WORTH_TELLING = ("content-encoding", "link", "location", "retry-after")


@dataclass(frozen=True, slots=True)
class HttpRequest:
    method: str
    target: str
    headers: Headers
    body: bytes | None


@dataclass(frozen=True, slots=True)
class Layout:
    """Where a tool's arguments go. Those not in the path or named here go in the body, if the method has one."""

    routes: tuple[Route, ...]
    in_query: frozenset[str] = frozenset()
    in_headers: frozenset[str] = frozenset()
    whole_body: str | None = None
    body_format: str | None = None  # json or form; it gives any method a body

    @property
    def usable_routes(self) -> list[Route]:
        return [route for route in self.routes if route.method != ANY_METHOD]

    def input_schema(self) -> dict[str, Any]:
        """For a tool whose file gives none."""
        routes = self.usable_routes
        names = dict.fromkeys(name for route in routes for name in route.names)
        rest = "as the query" if routes[0].method in _NO_BODY and not self.body_format else "as the body's fields"
        of_any_type = sorted(filter(None, {*self.in_query, self.whole_body}))
        return {
            "type": "object",
            "description": f"Any other arguments are sent {rest}.",
            "properties": {name: {"type": "string"} for name in (*names, *sorted(self.in_headers))}
            | {name: {} for name in of_any_type},
            "required": [name for name in names if all(name in route.names for route in routes)],
            "additionalProperties": True,
        }

    def request(self, arguments: dict[str, Any], written: Raw | None) -> HttpRequest:
        """Raises Refusal. The result is judged like any other request, so nothing here has to be trusted."""
        route, as_written = self._route_for(arguments), wire.read_members(written) if written and arguments else {}
        path = PLACEHOLDER.sub(lambda found: _in_path(found[1], arguments[found[1]], bool(found[2])), route.path)
        rest = {name: value for name, value in arguments.items() if name not in route.names}
        in_headers = {name: rest.pop(name, None) for name in sorted(self.in_headers)}
        headers = [(name, _scalar(name, value)) for name, value in in_headers.items() if value is not None]
        has_body = route.method not in _NO_BODY or self.body_format is not None
        in_body = [
            name
            for name in rest
            if name not in self.in_query and (name == self.whole_body if self.whole_body else has_body)
        ]
        query = _encoded({name: rest[name] for name in sorted(rest.keys() - in_body)}, _bare)
        body = None
        if in_body and self.body_format == "form":
            fields = rest[self.whole_body] if self.whole_body else {name: rest[name] for name in sorted(in_body)}
            if not isinstance(fields, dict):
                raise _malformed(f"The argument {self.whole_body} must be an object.")
            body = _encoded(fields, _indexed).encode()
            headers.append(("content-type", _FORM))
        elif in_body or (has_body and route.method not in _NO_BODY and self.body_format == "json"):
            whole = as_written[self.whole_body] if self.whole_body and in_body else None
            body = wire.encode(whole or {name: as_written[name] for name in in_body})
            headers.append(("content-type", "application/json"))
        headers += [("accept-encoding", "identity"), ("user-agent", "remit")]
        target = quote(path, safe="/%~:@,+=!$&'()*;") + (f"?{query}" if query else "")
        if max(len(target), *(len(value) for _, value in headers)) > _MAX_LINE:
            raise _too_long()
        return HttpRequest(route.method, target, headers, body)

    def _route_for(self, arguments: dict[str, Any]) -> Route:
        """The one that takes the most of the arguments given."""
        routes = self.usable_routes
        if not routes:
            raise _malformed("This tool takes any method, so it is offered only over HTTP.")
        filled = [route for route in routes if all(arguments.get(name) is not None for name in route.names)]
        if not filled:
            missing = [name for name in routes[0].names if arguments.get(name) is None]
            raise _malformed(f"These arguments are missing: {', '.join(missing)}.")
        return max(filled, key=lambda route: len(route.names))


def _in_path(name: str, value: Any, takes_rest: bool) -> str:
    text = _scalar(name, value)
    if len(text) > _MAX_LINE:
        raise _too_long()
    if not (text or takes_rest):
        raise _malformed(f"The argument {name} is empty.")
    return quote(text, safe="/" if takes_rest else "")


def _scalar(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if not isinstance(value, int | Raw):
        raise _malformed(f"The argument {name[:100]} must be a string, a number or a boolean.")
    return wire.encode(value).decode()


def _bare(name: str, position: int) -> str:
    return name


def _indexed(name: str, position: int) -> str:
    return f"{name}[{position}]"


def _encoded(fields: dict[str, Any], item_name: Callable[[str, int], str]) -> str:
    """A name is repeated for all that lies under it, so a short message could make a vast form."""
    pairs, size_of_names = [], 0
    for name, value in (each for field in fields.items() for each in _with_all_inside(*field, item_name)):
        size_of_names += len(name)
        if size_of_names > MAX_DECODED:
            raise Refusal(Reason.TOO_LARGE, f"The names in a query or a form may add up to {MAX_DECODED:,} bytes.")
        if not isinstance(value, dict | list | None):
            pairs.append((name, _scalar(name, value)))
    return urlencode(pairs)


def _with_all_inside(name: str, value: Any, item_name: Callable[[str, int], str]) -> Iterator[tuple[str, Any]]:
    """An object's members are named `a[b]`. A query repeats a list's name; a form numbers its items."""
    yield name, value
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _with_all_inside(f"{name}[{key}]", value[key], item_name)
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _with_all_inside(item_name(name, position), item, item_name)


def _too_long() -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"A path with its query, or a header, may be {_MAX_LINE:,} bytes at most.")


def _malformed(detail: str) -> Refusal:
    return Refusal(Reason.MALFORMED_REQUEST, detail)


def as_result(status: int, headers: Headers, body: bytes) -> Envelope:
    named = {name.lower(): value for name, value in headers}
    is_compressed = named.get("content-encoding", "identity") != "identity"  # though it was asked not to be
    media = _BYTES if is_compressed else named.get("content-type", _BYTES).partition(";")[0].strip().lower()
    content = [_content(media, body)] if body else []
    told = [f"{name.title()}: {named[name]}" for name in _HEADERS_WORTH_TELLING if name in named]
    if told or not body or status >= 300:
        text = "\n".join([f"HTTP {status}", *told]).encode(errors="replace").decode()
        content.append({"type": "text", "text": text})
    return wire.result(content=content, isError=status >= 400)


def too_large(status: int) -> Envelope:
    text = f"Remit: the call ran and got HTTP {status}, but its reply is over {MAX_REPLY >> 20} MiB. Ask for less."
    return wire.result(content=[{"type": "text", "text": text}], isError=True)


def _content(media: str, body: bytes) -> dict[str, Any]:
    kind, media = media.partition("/")[0], media.encode("ascii", "replace").decode()
    if kind in ("image", "audio"):
        return {"type": kind, "mimeType": media, "data": base64.b64encode(body).decode()}
    try:
        return {"type": "text", "text": body.decode()}
    except UnicodeDecodeError:
        resource = {"uri": "remit:reply", "mimeType": media, "blob": base64.b64encode(body).decode()}
        return {"type": "resource", "resource": resource}
