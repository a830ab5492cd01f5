"""A path, a resource's URI, or a route as an operator writes it."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote, urljoin, urlsplit

from gateway.core.http.paths import read_path
from gateway.core.http.routes import PLACEHOLDER, Router, any_route_matches, parse_route
from gateway.core.mcp.routes import McpRouter, any_mcp_route_matches
from gateway.core.mcp.wire import READ_RESOURCE
from tests.fuzz.checks import words

SEEDS = [
    *words("/ /users/me /users/7/ /users/7/Keys /files/a%20b.tar.gz /files/a/b;v=1/%C3%A9 /users/a%2Fb /a/%252e%252e"),
    *words("file:///docs/a/b.md docs://intro.md docs://a#.md docs://a.md?x=b.md db:rows/7"),
    b"GET /a/{b}.{c}/{rest*}",
]
WORDS = [
    *words(r"/ . .. %2e %2F %5c \ %25 %u002e %c0%ae %e0%80%ae %ef%bc%8e ． ‥"),
    *words("; %3b %00 %20 %09 + ? # me ME keys {a} {b*}"),
]

# The most specific first, each with a pattern that is written apart from it.
_ONE = "([^/]+)"
ROUTES = {
    "GET /users/me": "/users/me",
    "GET /users/{id}/Keys": f"/users/{_ONE}/Keys",
    "GET /users/{id}": f"/users/{_ONE}",
    "GET /files/{name}.{kind}": rf"/files/{_ONE}\.{_ONE}",
    "GET /files/{rest*}": "/files(?:/|$)(.*)",
}
URIS = ("file:///docs/{path*}", "docs://{page}.md", "db:rows/{id}")

router, uri_router = Router(), McpRouter()
for each in reversed(ROUTES):
    router.add(parse_route(each), each)
for each in URIS:
    uri_router.add(f"{READ_RESOURCE} {each}", each)


def check(data):
    text = data.decode(errors="replace")  # no caller passes on bytes that are not text
    if text.startswith("/"):
        _check_path(text, encoded_slashes=True)
        _check_routing(*_check_path(text, encoded_slashes=False))
    elif text.startswith("GET "):
        _check_route(text)
    else:
        _check_uri(text)


def _check_path(raw, **options):
    segments, spelling = read_path(raw, **options)
    assert segments == [unquote(part, errors="surrogateescape") for part in raw.removesuffix("/").split("/")[1:]]
    assert all(segments)
    assert read_path(spelling, **options) == (segments, spelling)
    assert urljoin("http://host/", f".{spelling}").rstrip(";") == f"http://host{spelling}".rstrip(";")
    _assert_no_traversal(raw)
    return segments, spelling


def _assert_no_traversal(text):
    before = None
    while text != before:
        assert "\\" not in text
        assert not {".", ".."} & {segment.partition(";")[0].strip(" \t\r\n") for segment in text.split("/")}
        before, text = text, unicodedata.normalize("NFKC", unquote(text))


def _check_routing(segments, spelling):
    route, parameters = router.match("GET", segments)
    path = "/" + "/".join(segments)
    assert (route, list(parameters.values())) == _first_match(path)
    assert route == _first_match(path.lower(), re.IGNORECASE | re.ASCII)[0]
    assert route == _first_match(re.sub(";[^/]*", "", path))[0]
    assert any_route_matches(tuple(ROUTES), "GET", spelling) == (route is not None)


def _first_match(path, flags=0):
    for route, pattern in ROUTES.items():
        if found := re.fullmatch(pattern, path, re.DOTALL | flags):
            return route, list(found.groups())
    return None, []


def _check_route(text):
    route = None
    with suppress(ValueError):
        route = parse_route(text)
    if route:
        assert parse_route(str(route)) == route
        assert route.names == tuple(name for name, _ in PLACEHOLDER.findall(route.path))
        assert any_route_matches((text,), "GET", PLACEHOLDER.sub("x", route.path))


def _check_uri(uri):
    template, parameters = uri_router.match(READ_RESOURCE, uri)
    routes = tuple(f"{READ_RESOURCE} {each}" for each in URIS)
    assert any_mcp_route_matches(routes, READ_RESOURCE, uri) == bool(template)
    if template:
        filled = PLACEHOLDER.sub(lambda found: parameters[found[1]], template)
        assert unquote(uri, errors="surrogateescape").removeprefix(filled.removesuffix("/")).lstrip("/")[:1] in "?#"
        with suppress(ValueError):  # a host that urllib does not take
            _assert_no_traversal(urlsplit(uri).path)
