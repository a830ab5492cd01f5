"""A JSON document."""

from contextlib import suppress

from gateway.core.http.json_body import MAX_DEPTH, read_json
from gateway.core.reasons import Refusal
from tests.fuzz.checks import as_read, as_standard, neighbours, standard_json, words

SEEDS = [
    b'{"b": [1, -0, 1.50, 1e400, true, null], "a": {"c": "d"}}',
    rb'{"a\"": "\\", "\u00e9": "\ud83d\ude00", "c": "\ud800"}',
    b'{"key": 1, "KEY": 123456789012345678901234567890}',
    b'{"a": 1, "a": 2}',
    b"[" * MAX_DEPTH + b"]" * MAX_DEPTH,
    b'{"a":' * 50 + b'["]"]' + b"}" * 50,
]
WORDS = [
    *words(r'{ } [ ] [] , : " \\ \" \u0061 \ud800 \uDC00 \Ud800 \u0000 "a":1, "A":2, -0 0.0 E+1 NaN true é'),
    b"[" * 50,
]


def check(data):
    value, fingerprint = read_json(data)
    expected = standard_json(data)
    assert as_standard(value) == as_read(expected)
    assert _depth(expected) <= MAX_DEPTH
    # The value can be had back from its fingerprint, so no other value has the same one.
    assert standard_json(fingerprint) == expected
    for other in neighbours(data):
        with suppress(Refusal):
            assert read_json(other)[1] != fingerprint or standard_json(other) == expected


def _depth(value):
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
