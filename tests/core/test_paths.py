"""A path is read in one way, or refused."""

import posixpath
from urllib.parse import quote, unquote

import pytest
from hypothesis import given

from gateway.core import tokens
from gateway.core.http.paths import read_path
from tests.core.reading import read, refusal, soup


@pytest.mark.parametrize(
    ("raw", "segments", "spelling"),
    [
        ("", [], "/"),
        ("/", [], "/"),
        ("/a/7/", ["a", "7"], "/a/7"),
        ("/%61/%7e", ["a", "~"], "/a/~"),
        ("/.github/a..b/...", [".github", "a..b", "..."], "/.github/a..b/..."),
        ("/caf%c3%a9/a%20b+c", ["café", "a b+c"], "/caf%C3%A9/a%20b+c"),
        ("/100%/%ff", ["100%", "\udcff"], "/100%25/%FF"),
        ("/People('a')/$count;v=1", ["People('a')", "$count;v=1"], "/People('a')/$count;v=1"),
    ],
)
def test_an_ordinary_path_has_its_segments_and_one_spelling(raw, segments, spelling):
    assert read_path(raw, encoded_slashes=False) == (segments, spelling)


@pytest.mark.parametrize(
    "segment",
    [
        ".",
        "..",
        "%2e%2E",
        ".%2e",
        "%252e%252e",
        "%25252e",
        "%u002e%u002e",
        "%c0%ae%c0%ae",
        "%e0%80%ae",
        "%ef%bc%8e%ef%bc%8e",
        "%e2%80%a5",
        "..;x",
        "..%00x",
        "..%20",
        ".%09.",
        "..%3fx",
        "a%2f..%2fb",
        "a%252f..",
        "a\\b",
        "a%5cb",
        "a%255Cb",
        "%c1%9c",
        "%ef%bc%bc",
        "",
        ";x",
        "%252525252541",
    ],
)
def test_dot_segments_backslashes_and_empty_segments_are_refused_in_any_encoding(segment):
    assert refusal(read_path, f"/a/{segment}/b", encoded_slashes=True) == "ambiguous_request"


def test_an_encoded_slash_is_one_segment_only_where_the_upstream_says_so():
    assert read_path("/team%2fapp", encoded_slashes=True) == (["team/app"], "/team%2Fapp")
    assert refusal(read_path, "/team%2Fapp", encoded_slashes=False) == "ambiguous_request"


@pytest.mark.parametrize("target", ["/pay/7#x", "/pay/é", "/pay/7?a=\x7f", "/pay/7//"])
def test_a_target_that_is_not_a_plain_url_is_refused(target):
    assert refusal(read, target=target) == "ambiguous_request"


def test_a_credential_in_the_url_is_refused_even_when_encoded():
    secret = tokens.mint(tokens.TokenKind.WORKLOAD).text
    for target in (f"/pay/{secret}", f"/pay/7?key={secret.replace('_', '%5F')}"):
        assert refusal(read, target=target) == "ambiguous_request"


@pytest.mark.parametrize("method", ["TRACE", "CONNECT"])
def test_trace_and_connect_are_refused(method):
    assert refusal(read, method=method) == "ambiguous_request"


@given(soup("/", "/", ".", "..", "%2e", "%2f", "%25", "%", "%5c", "%c0", "%ae", "%ud800", ";", "a"))
def test_an_accepted_path_cannot_be_normalized_into_another(text):
    raw = "/" + quote(text, safe="/%;", errors="surrogateescape")
    if refusal(read_path, raw, encoded_slashes=False):
        return
    segments, spelling = read_path(raw, encoded_slashes=False)

    assert posixpath.normpath(unquote(raw, errors="surrogateescape")) == "/" + "/".join(segments)
    assert read_path(spelling, encoded_slashes=False) == (segments, spelling)
