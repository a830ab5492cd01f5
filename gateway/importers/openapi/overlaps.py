"""Whether a new route would take requests from another, though neither need cover the other."""

from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

from gateway.core.http.routes import ANY_METHOD, Route, Router, Segment
from gateway.core.reasons import Refusal
from gateway.core.text import fold

_ANYTHING = "\0"  # in place of a parameter's value
_PARAMETER: Segment = ("", "")


def takes_from(new: Route, old: Route) -> bool:
    """The two must differ in method or in shape. Letter case is ignored, as an upstream may ignore it."""
    methods = [method for method in _methods(new) if old.method == ANY_METHOD or method in _methods(old)]
    if not methods or not _have_a_length_in_common(new, old):
        return False
    new, old = _caseless(new), _caseless(old)
    pairs = list(zip_longest(new.segments, old.segments, fillvalue=_PARAMETER))
    if any(len(ours) == len(theirs) == 1 and ours != theirs for ours, theirs in pairs):
        return False
    path = [_likeliest_in_common(*pair) for pair in pairs]
    try:
        return any(_winner(method, path, old) is old and _winner(method, path, old, new) is new for method in methods)
    except Refusal:
        return True


def _methods(route: Route) -> tuple[str, ...]:
    return ("GET", "HEAD") if route.method == "GET" else (route.method,)


def _have_a_length_in_common(one: Route, other: Route) -> bool:
    more = len(one.segments) - len(other.segments)
    return more == 0 or (other if more > 0 else one).takes_rest


@lru_cache(maxsize=16384)
def _caseless(route: Route) -> Route:
    return replace(route, segments=tuple(tuple(map(fold, segment)) for segment in route.segments))


def _likeliest_in_common(one: Segment, other: Segment) -> str:
    """If any text fits both segments, this one does."""
    if len(one) == 1 or len(other) == 1:
        return min(one, other, key=len)[0]
    first, last = max(one[0], other[0], key=len), max(one[-1], other[-1], key=len)
    return _ANYTHING.join([first, *one[1:-1], *other[1:-1], last])


def _winner(method: str, path: list[str], *routes: Route) -> Route | None:
    router = Router[Route]()
    for route in routes:
        router.add(route, route)
    return router.match(method, path)[0]
