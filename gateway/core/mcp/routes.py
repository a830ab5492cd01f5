"""What an MCP upstream's tools answer to: `tools/call NAME`, `prompts/get NAME` or `resources/read URI`.

A URI is matched as a path is, by the same router, so it is refused for the same tricks.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from gateway.core.http import paths
from gateway.core.http.routes import Route, RouteConflict, Router, parse_route
from gateway.core.mcp.wire import READ_RESOURCE
from gateway.core.reasons import Refusal, ambiguous

MAX_URI_LENGTH = 8000

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(/{0,3})(.*)")
_EXPRESSION = re.compile(r"\{[^{}]*\}")
_DOTS_IN_QUERY = re.compile(r"[?#&=]\.\.")


def _as_path(uri: str) -> str | None:
    """`file:///a/b` is `/file:3/a/b`. The slashes are counted, since they tell a host from a path."""
    found = _URI.fullmatch(uri)
    return f"/{found[1]}:{len(found[2])}/{found[3]}" if found else None


def parse_uri(template: str) -> Route:
    """Raises ValueError, saying how to mend it."""
    path = _as_path(template.replace("?", "%3F").replace("#", "%23").replace(" ", "%20"))
    if path is None or not template.isprintable():
        raise ValueError('expected a URI, such as "file:///docs/{path*}"')
    return parse_route(f"GET {path}")


def sample_of(uri_template: str) -> str:
    """One of the URIs that an upstream's own template stands for."""
    return _EXPRESSION.sub(
        lambda found: "" if found[0][1] in "?&#" else "/x" if found[0][1] == "/" else "x", uri_template
    )


class McpRouter[T]:
    def __init__(self) -> None:
        self._names: dict[tuple[str, str], T] = {}
        self._uris: Router[T] = Router()

    def add(self, route: str, target: T) -> None:
        """Raises ValueError if the route is another target's."""
        method, _, name = route.partition(" ")
        try:
            if method == READ_RESOURCE:
                self._uris.add(parse_uri(name), target)
                return
            if self._names.setdefault((method, name), target) is target:
                return
        except RouteConflict:
            pass
        raise ValueError(f"another tool already stands for {name}; remove one of the two")

    def match(self, method: str, name: str) -> tuple[T | None, dict[str, str]]:
        """The target, and a URI's parameters. Raises Refusal."""
        if method != READ_RESOURCE:
            return self._names.get((method, name)), {}
        if len(name) > MAX_URI_LENGTH or not name.isprintable() or _DOTS_IN_QUERY.search(paths.decode(name)):
            raise ambiguous("The URI is very long, or holds an invisible character or a dot segment.")
        if name.endswith(" "):
            raise ambiguous("The URI ends in a space, which most parsers drop.")
        if (path := _as_path(name)) is None:
            return None, {}
        target, parameters = self._uris.match("GET", paths.read_path(path, encoded_slashes=False)[0])
        # `docs://{page}.md` must not take `docs://secret#.md`, of which an upstream reads only the first part.
        bare = _as_path(re.split("[?#]", name)[0])
        if target and bare and bare != path and any("?" in value or "#" in value for value in parameters.values()):
            _, parameters = found = self._uris.match("GET", paths.read_path(bare, encoded_slashes=False)[0])
            if found[0] is not target:
                raise ambiguous("The URI is another tool's without its query or fragment.")
        return target, parameters


def is_mcp(route_or_method: str) -> bool:
    return "/" in route_or_method.partition(" ")[0]


def any_mcp_route_matches(routes: tuple[str, ...], method: str, path: str) -> bool:
    """`path` is as a decision records it."""
    with suppress(Refusal):
        name = path if method == READ_RESOURCE else path.removeprefix("/")
        return _router_of(routes).match(method, name)[0] is not None
    return False


@lru_cache(maxsize=1024)
def _router_of(routes: Iterable[str]) -> McpRouter[bool]:
    router = McpRouter[bool]()
    for route in filter(is_mcp, routes):
        router.add(route, True)
    return router


def name_in(routes: Iterable[str], method: str) -> str | None:
    """The upstream's own name for a tool or a prompt."""
    return next((route.partition(" ")[2] for route in routes if route.startswith(f"{method} ")), None)
