"""A resource's URI is given to a tool only if an upstream that tidies it would find that same tool's resource."""

import posixpath
import re
from contextlib import suppress
from urllib.parse import quote, unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gateway.core.mcp.routes import McpRouter, any_mcp_route_matches, sample_of
from gateway.core.reasons import Refusal

READ = "resources/read"
TEMPLATES = {"docs": "file:///docs/{path*}", "payroll": "file:///docs/payroll", "page": "wiki://{space}/{page}.md"}
PIECES = ["/", "/", "..", ".", "%2e", "%2F", "%5c", "\\", "?", "#", ";", " ", "\t", "a", "payroll", "PAYROLL", "%70"]


def router():
    made = McpRouter()
    for name, template in TEMPLATES.items():
        made.add(f"{READ} {template}", name)
    return made


def tidied(uri):
    """The file that a lenient server would open."""
    path = re.split("[?#]", uri.strip().replace("\t", ""))[0].removeprefix("file://")
    return posixpath.normpath(unquote(path).replace("\\", "/")).lower()


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
@example("payroll ")
@example("payroll/?a")
@example("PAYROLL#a")
def test_a_uri_is_refused_or_stays_within_its_tool_when_tidied(ending):
    uri = f"file:///docs/{ending}"

    with suppress(Refusal):
        found, _ = router().match(READ, uri)
        assert f"{tidied(uri)}/".startswith("/docs/")
        assert found == ("payroll" if tidied(uri) == "/docs/payroll" else "docs")


@given(st.text("abé -_", min_size=1), st.text("abé.-_", min_size=1))
def test_a_uris_parameters_come_back_decoded(space, page):
    uri = f"wiki://{quote(space)}/a{quote(page)}.md"

    assert router().match(READ, uri) == ("page", {"space": space, "page": f"a{page}"})


@given(st.text(), st.sampled_from(["", "file:///docs/", "wiki://"]))
def test_remembered_routes_match_whatever_the_router_does(text, start):
    routes = tuple(f"{READ} {template}" for template in TEMPLATES.values())
    found = None
    with suppress(Refusal):
        found, _ = router().match(READ, start + text)

    assert any_mcp_route_matches(("GET /docs", *routes), READ, start + text) == (found is not None)


@pytest.mark.parametrize("uri", ["file://docs/a", "file:/docs/a", "file:docs/a", "wiki:///a/b.md", "wiki://a/b.txt"])
def test_a_host_is_not_taken_for_a_path(uri):
    assert router().match(READ, uri)[0] is None


def test_a_suffix_cannot_be_supplied_by_a_query_or_a_fragment():
    for uri in ("wiki://a/secret#.md", "wiki://a/secret?.md"):
        with pytest.raises(Refusal):
            router().match(READ, uri)


def test_an_upstreams_template_is_sampled_without_its_query():
    assert sample_of("wiki://{space}{/page}.md{?v}{#part}") == "wiki://x/x.md"
