"""Which JSON strings are turned, wherever the pieces of a reply happen to end."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from gateway.core.http.links import Links
from gateway.core.http.rewriting import Inflater
from tests.core.reading import soup

BASE, GATEWAY = "https://crm.example.com/v1", "http://gate.example.com"
ALIASES = [URL("http://[::1]:3000"), URL("https://crm.example.com/v1/old/")]
LINKS = Links("crm", URL(BASE), ALIASES, in_json=True)


def rewritten(*pieces):
    rewriter = LINKS.rewriter(GATEWAY)
    return b"".join(map(rewriter.feed, pieces)) + rewriter.feed(b"", is_last=True)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (BASE, ""),
        (f"{BASE}/a?b=1", "/a?b=1"),
        (f"{BASE}?b", "?b"),
        (BASE + "{/id}", "{/id}"),
        ("HTTP://CRM.example.com/v1/a", "/a"),
        ("https://crm.example.com:443/v1/a", "/a"),
        ("http://[::1]:3000/a", "/a"),
        (f"{BASE}/old/a", "/a"),
        (f"{BASE}/older", "/older"),
        (f"{BASE}0/a", None),
        ("https://crm.example.com/V1/a", None),
        ("https://crm.example.com/login", None),
        ("https://crm.example.com.example.org/v1", None),
        ("https://crm.example.com:8443/v1", None),
        ("http://[::1]:30001/a", None),
        ("http://[::1]:3000@example.org/", None),
        (f"see {BASE}/a", None),
        (f'<a href="{BASE}/a">', None),
        (f'{BASE}"', None),
    ],
)
@pytest.mark.parametrize("slash", ["/", r"\/", r"\u002F"])
def test_a_string_is_turned_only_if_it_opens_with_a_whole_base(text, path, slash):
    body = json.dumps(["\\", text, text]).replace("/", slash).encode()
    expected = text if path is None else f"{GATEWAY}/crm{path}"

    for cut in range(len(body)):
        assert json.loads(rewritten(body[:cut], body[cut:])) == ["\\", expected, expected]
    assert rewritten(*(bytes([byte]) for byte in body)) == rewritten(body)


@given(soup('"', "\\", "/", BASE, "h", "/old", " ", "a" * 40, "http://[::1]:3000"), st.integers(1, 90))
def test_any_bytes_come_out_the_same_in_pieces_as_whole(text, size):
    body = text.encode(errors="surrogateescape")
    whole = LINKS.rewriter(GATEWAY).feed(body, is_last=True)

    assert rewritten(*(body[at : at + size] for at in range(0, len(body), size))) == whole


def test_neither_an_endless_string_nor_a_finished_line_is_held_back():
    for piece in (b'"h' + b"t" * 1000, b'{"a": "here"}\n'):
        assert LINKS.rewriter(GATEWAY).feed(piece) == piece


def test_a_link_to_an_alias_names_the_gateway():
    assert LINKS.at_gateway("http://[::1]:3000/a?b", URL(BASE)) == "/crm/a?b"
    assert LINKS.at_gateway("/v1/old/a", URL(BASE)) == "/crm/a"
    assert LINKS.at_gateway("http://[::1]:3001/a", URL(BASE)) is None


@pytest.mark.parametrize("size", [2**16, 2**22 + 1])
def test_what_expands_greatly_comes_in_small_pieces(size):
    inflater = Inflater("gzip")
    sizes = [len(plain) for plain in inflater.feed(gzip.compress(bytes(size)) * 2)]
    inflater.finish()

    assert (sum(sizes), max(sizes)) == (2 * size, 2**16)
