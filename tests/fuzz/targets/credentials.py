"""An `Authorization` value, then on further lines those of other credential headers."""

import base64
import binascii

from gateway.core import tokens
from gateway.core.http.credentials import shown_secrets
from gateway.core.text import storable
from tests.fuzz.checks import SECRET, TOKEN, as_text, assert_storable, words

OTHER = f"trm_api_{'p' * 12}_{'x' * 52}"
SEEDS = [
    f"Bearer {TOKEN}".encode(),
    f"token {TOKEN}\n{OTHER}".encode(),
    f"git:{TOKEN}".encode(),
    f"{OTHER}{TOKEN}".encode(),
    b"Basic " + base64.b64encode(f"{TOKEN}:".encode()),
]
WORDS = [*words(f"{TOKEN} {OTHER} {OTHER[:-3]} twa_ trm_mk_ _ : = é"), b"Bearer ", b"BASIC ", b" ", b"\n", b"\0"]


def check(data):
    text = as_text(data)
    first, *others = text.split("\n")
    shown = shown_secrets([first], others)
    assert all(shown)
    assert len(set(shown)) == len(shown)
    assert shown_secrets([first, first], others * 2) == shown
    for secret in shown:
        token = tokens.parse(secret)
        assert bool(token) == _has_the_shape(secret)
        assert len(tokens.hash_of(secret)) == 32
        if token:
            assert secret.startswith(f"{token.kind}{token.prefix}_")
            assert secret in text or secret.encode() in binascii.a2b_base64(first[6:].strip()).split(b":", 1)

    if text.isascii():
        in_basic = shown_secrets([f"Basic {base64.b64encode(data).decode()}"], [])
        assert set(filter(tokens.parse, in_basic)) == set(filter(_has_the_shape, text.split(":", 1)))

    stored = storable(text)
    assert_storable(stored)
    assert tokens.appears_in(text) or TOKEN not in text
    assert stored.count(SECRET) <= text.replace(TOKEN, "-").count(SECRET)


def _has_the_shape(text):
    kind, prefix, joint, secret = text[:-65], text[-65:-53], text[-53:-52], text[-52:]
    return kind in list(tokens.TokenKind) and joint == "_" and text.isascii() and (prefix + secret).isalnum()
