"""An operation's path as a route."""

import re
from collections.abc import Collection
from urllib.parse import quote

from gateway.core.http import paths
from gateway.core.http.routes import METHODS, PLACEHOLDER, Route, parse_route
from gateway.core.reasons import Refusal
from gateway.core.text import fold
from gateway.importers.openapi.operations import Operation

_MAX_PATH = 2000
_MAX_SEGMENTS = 100
_PARAMETERS = re.compile(r"((?:\{[^{}/]+\})+)")
_TAKES_SLASHES = re.compile(r"\{(?:[+*][^{}]+|[^{}]+[+*])\}")


def route_of(operation: Operation, taken: Collection[str] = ()) -> tuple[Route, dict[str, str]]:
    """Also what the description calls each parameter. None gets a name that is `taken`. Raises ValueError."""
    if operation.method not in METHODS:
        raise ValueError("that method is never forwarded")
    path = re.split(r"[?#]", operation.path)[0]
    if not path.startswith("/") or len(path) > _MAX_PATH or path.count("/") > _MAX_SEGMENTS:
        raise ValueError("its path does not open with a slash, or is very long")
    pieces, names, used = _PARAMETERS.split(path), {}, set(map(fold, taken))
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            pieces[position] = quote(piece, safe="/%~:@,+=!$&'()*;{}")
            continue
        name = "_".join(re.findall(r"[\w-]+", piece, re.ASCII))
        while fold(name) in used or not PLACEHOLDER.fullmatch(f"{{{name}}}"):
            name = f"path_{name}"
        used.add(fold(name))
        names[name] = piece.strip("{}+*")
        is_last_segment = pieces[position + 1 :] == [""] and pieces[position - 1].endswith("/")
        pieces[position] = f"{{{name}*}}" if is_last_segment and _TAKES_SLASHES.fullmatch(piece) else f"{{{name}}}"
    try:
        route = parse_route(f"{operation.method} {''.join(pieces)}")
        paths.read_path(PLACEHOLDER.sub("x", route.path), encoded_slashes=True)
    except ValueError, Refusal:
        raise ValueError("no route can stand for its path") from None
    return route, names


def shape_of(route: Route) -> tuple[object, ...]:
    """Equal for routes that stand for one operation, whatever their parameters are called and hold."""
    segments = [tuple(map(fold, segment)) for segment in route.segments]
    return route.method, *segments, *([("", "")] if route.takes_rest else [])
