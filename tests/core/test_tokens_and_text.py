"""Secrets have one shape and never survive into stored text; permissions compare exactly."""

import re

import pytest
from hypothesis import given

from gateway.core import tokens
from gateway.core.permissions import covers, holds
from gateway.core.text import fold, storable, storable_tree
from tests.core.reading import soup

SECRET = f"twa_{'p' * 12}_{'s' * 52}"


@pytest.mark.parametrize("kind", tokens.TokenKind)
def test_a_minted_token_has_the_shape_and_shows_only_its_prefix(kind):
    token = tokens.mint(kind)

    assert re.fullmatch(kind + "[A-Za-z0-9]{12}_[A-Za-z0-9]{52}", token.text)
    assert tokens.parse(token.text) == token
    assert token.text[-52:] not in repr(token)
    assert storable(f"({token.text})") == f"({kind}{token.prefix}_[redacted])"


def test_rotation_keeps_the_prefix_and_changes_the_hash():
    old = tokens.parse(SECRET)
    new = tokens.mint(old.kind, old.prefix)

    assert new.prefix == old.prefix
    assert new.hash != old.hash


@pytest.mark.parametrize(
    "text", ["", SECRET[:-1], SECRET + "s", SECRET + "\n", " " + SECRET, SECRET.upper(), SECRET[:-1] + "٣"]
)
def test_anything_else_is_no_token(text):
    assert tokens.parse(text) is None


@given(soup(SECRET, "twa_", "\ud800", "\\"))
def test_any_text_can_be_hashed_and_stored_and_keeps_no_secret(text):
    stored = storable(text)

    assert len(tokens.hash_of(text)) == 32
    assert b"\0" not in stored.encode()
    assert SECRET not in stored
    assert storable_tree({text: [text, 1]}) == {stored: [stored, 1]}


@pytest.mark.parametrize("spelling", ["KISS", "\N{KELVIN SIGN}iss", "kıss", "kİss", "kiſs", "kiß"])
def test_every_spelling_that_some_upstream_takes_for_the_same_folds_alike(spelling):
    assert fold(spelling) == "kiss"


@pytest.mark.parametrize(
    ("held", "expected"),
    [("crm:read", True), ("crm:*", True), ("*", True), ("crm:write", False), ("cr:*", False), ("crm-eu:*", False)],
)
def test_a_permission_is_held_by_name_or_by_wildcard(held, expected):
    assert holds([held], "crm:read") is expected


def test_a_wildcard_is_covered_only_by_one_as_wide():
    assert covers(["*"], ["crm:*", "*"])
    assert not covers(["crm:read", "crm:write"], ["crm:*"])
    assert not covers(["crm:*"], ["*"])


@pytest.mark.parametrize("cut", range(5))
def test_a_token_is_blanked_though_one_that_was_cut_short_runs_into_it(cut):
    other = tokens.mint(tokens.TokenKind.API).text

    assert storable(other[: len(other) - cut] + SECRET).endswith(f"twa_{'p' * 12}_[redacted]")
