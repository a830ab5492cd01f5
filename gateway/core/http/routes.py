"""Routes such as `GET /contacts/{id}`, and the tree that finds the one for a path.

From left to right a literal beats a split segment (`{a}.{b}`), which beats a parameter, which beats
`{rest*}`. The order in which routes were added never matters.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from gateway.core.http import paths
from gateway.core.reasons import ambiguous
from gateway.core.text import fold

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
ANY_METHOD = "ANY"

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)(\*)?\}", re.ASCII)

_PARAMETER = re.compile(r"\{([A-Za-z_][\w-]*)\}", re.ASCII)
_REST = re.compile(r"\{([A-Za-z_][\w-]*)\*\}", re.ASCII)

# A segment is the literal text around its parameters: `users` is ("users",) and `{a}.{b}` is ("", ".", "").
Segment = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    segments: tuple[Segment, ...]
    names: tuple[str, ...]
    takes_rest: bool

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def parse_route(text: str) -> Route:
    """Raises ValueError, saying how to mend the route."""
    words = text.split()
    if len(words) != 2 or not words[1].startswith("/"):
        raise ValueError("a route is a method and a path, as in 'GET /contacts/{id}'")
    method, path = words[0].upper(), words[1]
    if method not in (*METHODS, ANY_METHOD):
        raise ValueError(f"{words[0]!r} is not a method that is forwarded; use one of {', '.join(METHODS)}")
    if "?" in path or "#" in path:
        raise ValueError("a route has no query or fragment; end it before the '?' or '#'")

    parts = paths.split(path)
    rest = _REST.fullmatch(parts[-1]) if parts else None
    segments, names = [], []
    for part in parts[:-1] if rest else parts:
        pieces = _PARAMETER.split(part)
        segments.append(_parse_literals(part, pieces[::2]))
        names += pieces[1::2]
    if rest:
        names.append(rest[1])
    if len(set(names)) < len(names):
        raise ValueError("two parameters share a name; rename one")
    return Route(method, path, tuple(segments), tuple(names), rest is not None)


def _parse_literals(part: str, literals: list[str]) -> Segment:
    if part in ("", ".", ".."):
        raise ValueError("a path with an empty or a dot segment is always refused; remove that segment")
    if part == "*" or part.startswith(":") or any("{" in text or "}" in text for text in literals):
        raise ValueError(f"cannot read {part!r}; write {{name}} for a segment, or end with {{name*}}")
    if "" in literals[1:-1]:
        raise ValueError(f"the parameters in {part!r} touch; put a separator between them")
    return tuple(paths.decode(text) for text in literals)


class RouteConflict(ValueError):
    def __init__(self, other: Route) -> None:
        super().__init__(f"it takes the same requests as '{other}'; remove one of the two")


@dataclass(slots=True)
class _Node[T]:
    literal: dict[str, _Node[T]] = field(default_factory=dict)
    variable: dict[Segment, _Node[T]] = field(default_factory=dict)  # the most specific first
    # By method. `end` takes paths that stop here, `rest` those that go on too.
    end: dict[str, tuple[Route, T]] = field(default_factory=dict)
    rest: dict[str, tuple[Route, T]] = field(default_factory=dict)

    def add(self, segments: Iterable[Segment], route: Route, target: T) -> None:
        node = self
        for segment in segments:
            node = node._child(segment)
        ends = node.rest if route.takes_rest else node.end
        other, other_target = ends.setdefault(route.method, (route, target))
        if other_target is not target:
            raise RouteConflict(other)

    def _child(self, segment: Segment) -> _Node[T]:
        if len(segment) == 1:
            return self.literal.setdefault(segment[0], _Node())
        if segment not in self.variable:
            children = [*self.variable.items(), (segment, _Node[T]())]
            self.variable = dict(sorted(children, key=lambda child: (-len("".join(child[0])), child[0])))
        return self.variable[segment]

    def find(self, method: str, segments: Sequence[str], at: int = 0) -> tuple[Route, T, list[str]] | None:
        if at == len(segments):
            if ending := _for_method(self.end, method):
                return *ending, []
        else:
            segment = segments[at]
            if (child := self.literal.get(segment)) and (found := child.find(method, segments, at + 1)):
                return found
            for literals, child in self.variable.items():
                if (values := _cut(segment, literals)) and (found := child.find(method, segments, at + 1)):
                    return found[0], found[1], values + found[2]
        if self.rest and (ending := _for_method(self.rest, method)):
            return *ending, ["/".join(segments[at:])]
        return None


def _for_method[T](ends: dict[str, tuple[Route, T]], method: str) -> tuple[Route, T] | None:
    return ends.get(method) or (ends.get("GET") if method == "HEAD" else None) or ends.get(ANY_METHOD)


def _cut(segment: str, literals: Segment) -> list[str] | None:
    """The parameters' values, none of them empty. Earlier ones take as much as they can."""
    if literals == ("", ""):
        return [segment]
    first, *separators, last = literals
    start, end = len(first), len(segment) - len(last)
    if start >= end or not (segment.startswith(first) and segment.endswith(last)):
        return None
    values = []
    for separator in reversed(separators):
        at = segment.rfind(separator, start + 1, end - 1)
        if at < 0:
            return None
        values.append(segment[at + len(separator) : end])
        end = at
    return [segment[start:end], *reversed(values)]


class Router[T]:
    def __init__(self) -> None:
        self._exact: _Node[T] = _Node()
        self._caseless: _Node[T] = _Node()
        self._has_capitals = False

    def add(self, route: Route, target: T) -> None:
        folded = tuple(tuple(map(fold, segment)) for segment in route.segments)
        self._caseless.add(folded, route, target)
        self._exact.add(route.segments, route, target)
        self._has_capitals |= folded != route.segments

    def match(self, method: str, segments: list[str]) -> tuple[T | None, dict[str, str]]:
        """The target and the path's parameters. Refuses a path that a laxer router would send elsewhere."""
        found = self._exact.find(method, segments)
        target = found[1] if found else None
        joined = "/".join(segments)
        if self._has_capitals or ";" in joined or fold(joined) != joined:
            for tree, reading in self._lax_readings(segments, ";" in joined):
                lax = tree.find(method, reading)
                if (lax[1] if lax else None) is not target:
                    raise ambiguous("The path is another tool's if letter case or a ;parameter is ignored.")
        return target, dict(zip(found[0].names, found[2], strict=True)) if found else {}

    def _lax_readings(self, segments: list[str], semicolon: bool) -> Iterable[tuple[_Node[T], list[str]]]:
        yield self._caseless, [fold(segment) for segment in segments]
        if semicolon:
            bare = [segment.partition(";")[0] for segment in segments]
            yield self._exact, bare
            yield self._caseless, [fold(segment) for segment in bare]


def any_route_matches(routes: tuple[str, ...], method: str, path: str) -> bool:
    return _tree_of(routes).find(method, [paths.decode(part) for part in paths.split(path)]) is not None


@lru_cache(maxsize=1024)
def _tree_of(routes: tuple[str, ...]) -> _Node[None]:
    tree: _Node[None] = _Node()
    for route in map(parse_route, routes):
        tree.add(route.segments, route, None)
    return tree
