"""What several targets need. Whatever looks random follows from the input, so that a finding can be repeated."""

import json
import re
from itertools import pairwise
from random import Random
from typing import NamedTuple
from urllib.parse import unquote

import msgspec

SECRET = "S3cret" * 8 + "tail"
TOKEN = f"twa_prefix012345_{SECRET}"


class Fraction(NamedTuple):
    text: str


def as_text(data):
    return data.decode(errors="surrogateescape")


def words(text):
    return [word.encode() for word in text.split()]


def standard_json(data):
    """As the standard library reads it. No two spellings of a fraction are equal, and `true` is not 1."""
    return _tagged(
        json.loads(
            data.decode(),
            object_pairs_hook=_without_repeats,
            parse_float=Fraction,
            parse_int=lambda text: Fraction(text) if text == "-0" else int(text),
            parse_constant=_not_json,
        )
    )


def _tagged(value):
    if isinstance(value, dict):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    return (value,) if isinstance(value, bool) else value


def _without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs), "a key is repeated"
    return dict(pairs)


def _not_json(name):
    raise AssertionError(f"{name} is not JSON")


def as_read(value):
    """A value of `standard_json`, less what `read_json` says that it leaves to the fingerprint."""
    if isinstance(value, dict):
        return {as_read(key): as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_read(item) for item in value]
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return 0 if value == Fraction("-0") else value


def as_standard(value):
    """A value of the gateway's, in the terms of `standard_json`."""
    return standard_json(msgspec.json.encode(value))


def neighbours(data):
    """Copies that differ by one small edit, which is where a digest would confuse two calls."""
    random = Random(data)
    for _ in range(4):
        at = random.randrange(len(data) + 1)
        here = data[at : at + 1]
        edit = random.choice([b"", here * 2, here.swapcase(), b"-" + here, b"\\" + here, b"1"])
        yield data[:at] + edit + data[at + 1 :]


def splits(data):
    """The stream byte by byte, and cut at a few places, where a piece may be empty."""
    cuts = sorted(Random(data).choices(range(len(data) + 1), k=6))
    for places in (range(1, len(data)), cuts):
        yield [data[start:end] for start, end in pairwise([0, *places, len(data)])]


def assert_fit_for_the_trail(path, description=None):
    for encoded in (path, description.resource if description else ""):
        assert_storable(encoded)
        assert TOKEN not in unquote(encoded)
    for text in _strings_in(description and as_standard(description.fields)):
        assert_storable(text)


def assert_storable(text):
    """PostgreSQL holds neither NUL nor a lone surrogate."""
    assert not re.search("[\0\ud800-\udfff]", text)
    assert TOKEN not in text


def _strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _strings_in(item)
