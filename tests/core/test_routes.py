"""The most specific route wins, whatever the order in the file."""

import itertools
import random
import re

import pytest
from hypothesis import given

from gateway.core.http.routes import RouteConflict, Router, any_route_matches, parse_route
from tests.core.reading import refusal, soup

ROUTES = (
    "GET /",
    "GET /users/me",
    "GET /users/{id}",
    "GET /users/{id}.{format}",
    "GET /{kind}/me/keys",
    "GET /users/{id}/{what}",
    "GET /files/{path*}",
    "GET /files/secret",
    "HEAD /files/big",
    "GET /files/big",
    "ANY /files/{name}/lock",
    "POST /jobs/{id}:cancel",
)


def router_of(routes):
    router = Router()
    for route in routes:
        router.add(parse_route(route), route)
    return router


@pytest.mark.parametrize(
    ("asked", "route", "parameters"),
    [
        ("GET ", "GET /", {}),
        ("GET /users/me", "GET /users/me", {}),
        ("HEAD /users/me", "GET /users/me", {}),
        ("GET /users/Ada", "GET /users/{id}", {"id": "Ada"}),
        ("GET /users/a.b.json", "GET /users/{id}.{format}", {"id": "a.b", "format": "json"}),
        ("GET /users/.json", "GET /users/{id}", {"id": ".json"}),
        ("GET /users/me/keys", "GET /users/{id}/{what}", {"id": "me", "what": "keys"}),
        ("GET /files/secret", "GET /files/secret", {}),
        ("GET /files/secret/a", "GET /files/{path*}", {"path": "secret/a"}),
        ("GET /files", "GET /files/{path*}", {"path": ""}),
        ("HEAD /files/big", "HEAD /files/big", {}),
        ("PUT /files/a/lock", "ANY /files/{name}/lock", {"name": "a"}),
        ("POST /jobs/7:cancel", "POST /jobs/{id}:cancel", {"id": "7"}),
        ("POST /jobs/:cancel", None, {}),
        ("POST /users/me", None, {}),
    ],
)
def test_the_most_specific_route_wins(asked, route, parameters):
    method, path = asked.split(" ")
    for order in (ROUTES, ROUTES[::-1]):
        assert router_of(order).match(method, path.split("/")[1:]) == (route, parameters)


@pytest.mark.parametrize("path", ["files/SECRET", "files/ſecret", "files/secret;x", "files/Secret;x", "Users/me"])
def test_a_path_that_a_laxer_router_would_send_to_another_tool_is_refused(path):
    assert refusal(router_of(ROUTES).match, "GET", path.split("/")) == "ambiguous_request"


@pytest.mark.parametrize(
    "routes", [("GET /a/{x}", "GET /a/{y}"), ("GET /a", "get /a/"), ("GET /a", "GET /A"), ("GET /a", "GET /%61")]
)
def test_two_tools_cannot_share_a_route(routes):
    with pytest.raises(RouteConflict):
        router_of(routes)


@pytest.mark.parametrize(
    "text",
    [
        "/a",
        "GET",
        "GET a",
        "TRACE /a",
        "GET /a?b",
        "GET /a//b",
        "GET /..",
        "GET /*",
        "GET /:id",
        "GET /{a",
        "GET /{a}{b}",
        "GET /{a}/{a}",
        "GET /{a*}/b",
    ],
)
def test_a_route_that_cannot_be_meant_is_an_error(text):
    with pytest.raises(ValueError, match=r"; |as in"):
        parse_route(text)


@given(soup("/", "/", "{a}", "{b}", "{c*}", "{", "}", ".", "%", "a"))
def test_a_route_is_an_error_or_reads_back_the_same(text):
    try:
        route = parse_route(f"GET /{text}")
    except ValueError:
        return
    assert parse_route(str(route)) == route


def test_remembered_routes_are_matched_on_decoded_segments():
    assert any_route_matches(("GET /café/{id}",), "HEAD", "/caf%C3%A9/7")
    assert not any_route_matches(("GET /café/{id}",), "GET", "/caf%C3%A9")


def naive_match(routes, method, segments):
    """Tries each route as a regular expression, and ranks those that match."""
    ranked = []
    for route in routes:
        verb, path = route.split()
        pattern = re.sub(r"\{p\w+\}", "[^/]+", path.replace(".", r"\.")).replace("/{rest*}", "(/.*)?")
        if verb in (method, "ANY") and re.fullmatch(pattern, "/" + "/".join(segments)):
            ranks = [3 if "*" in step else 1 if "." in step else 2 if "{" in step else 0 for step in path.split("/")]
            ranked.append((ranks, verb == "ANY", route))
    return min(ranked)[-1] if ranked else None


def random_route(dice):
    steps = [dice.choice(["a", "b", f"{{p{n}}}", f"{{p{n}}}.{{p{n}x}}"]) for n in range(dice.randint(1, 3))]
    return f"{dice.choice(['GET', 'POST', 'ANY'])} /{'/'.join(steps)}{dice.choice(['', '', '/{rest*}'])}"


def test_the_router_agrees_with_a_naive_matcher_in_any_order():
    dice = random.Random(1)
    paths = [list(path) for n in (1, 2, 3, 4) for path in itertools.product(["a", "b", "a.b", "c."], repeat=n)]
    for _ in range(60):
        routes = sorted({random_route(dice) for _ in range(12)})
        routers = [router_of(dice.sample(routes, len(routes))) for _ in range(3)]
        for path in dice.sample(paths, 40):
            assert {router.match("GET", path)[0] for router in routers} == {naive_match(routes, "GET", path)}
