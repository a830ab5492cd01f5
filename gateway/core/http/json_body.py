"""JSON read strictly: no repeated keys, and numbers exactly as they were written."""

import re
from array import array
from itertools import accumulate
from typing import Any

import msgspec

from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.core.text import fold

MAX_DEPTH = 100
MAX_VALUES = 1_000_000

_BYTES_A_VALUE = 64
_MAX_MENDED = 2**20  # a larger body with a lone surrogate is refused
_ALL_BUT_BRACKETS = bytes(set(range(256)) - set(b'"[]{}'))
_ALL_BUT_OPENINGS = bytes(set(range(256)) - set(b'",[{'))  # of a value
_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# An escaped backslash or a whole pair is stepped over, so that only the last alternative is a lone surrogate.
_LONE_SURROGATE = re.compile(rb"\\\\|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})|(\\u(?i:d[89a-f][0-9a-f]{2}))")
_MINUS_ZERO = re.compile(rb"-0(?<![eE]-0)(?=[\s,\]}]|\Z)")

_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
in_key_order = msgspec.json.Encoder(order="sorted").encode


def read_json(data: bytes) -> tuple[Any, bytes]:
    """The value, and bytes that are equal only for documents that mean the same.

    A number with a fraction or an exponent is kept as its own text, in a `msgspec.Raw`. So is a lone surrogate's
    escape, in its string.
    """
    if len(data) > MAX_VALUES:
        _refuse_too_many_values(data)
    may_mend = len(data) <= _MAX_MENDED and _SURROGATE.search(data)
    readable = _LONE_SURROGATE.sub(_as_text, data) if may_mend else data
    try:
        value = _decode(readable)
        canonical = in_key_order(value)
    except RecursionError:
        raise _too_deep() from None
    except ValueError:
        raise ambiguous("The body is not valid JSON in UTF-8.") from None

    # Between the quotes, structure and strings take turns.
    pieces = _without_escaped_quotes(canonical).split(b'"')
    # The parser keeps only the last of two equal keys, and so loses at least one string.
    if _without_escaped_quotes(data).count(b'"') >= len(pieces):
        raise ambiguous("The JSON body repeats a key.")
    if is_too_deep(canonical):
        raise _too_deep()
    loses_meaning = readable != data or _has_minus_zero(data) or _keys_differ_only_in_case(pieces)
    return value, data if loses_meaning else canonical


def size_when_read(data: bytes) -> int:
    """About the memory that its value takes, which for many small values is far more than its length."""
    return len(data) + _BYTES_A_VALUE * min(len(data) - len(data.translate(None, b",[{")), MAX_VALUES)


def is_too_deep(data: bytes) -> bool:
    """How deep a parser will go by itself depends on the size of its stack."""
    if len(data) <= 2 * MAX_DEPTH:
        return False
    steps = _outside_strings(_without_escaped_quotes(data), _ALL_BUT_BRACKETS).translate(_DEPTH_STEPS)
    return len(steps) > 2 * MAX_DEPTH and max(accumulate(array("b", steps))) > MAX_DEPTH


def _outside_strings(plain: bytes, left_out: bytes) -> bytes:
    """Most strings are empty by then. Dropping two quotes in a row moves nothing into a string, or out of one."""
    return b"".join(plain.translate(None, left_out).replace(b'""', b"").split(b'"')[::2])


def _has_minus_zero(data: bytes) -> bool:
    """It is read here as 0, but by some parsers as a float with a sign."""
    if not _MINUS_ZERO.search(data):
        return False
    return bool(_MINUS_ZERO.search(b"".join(_without_escaped_quotes(data).split(b'"')[::2])))


def _keys_differ_only_in_case(pieces: list[bytes]) -> bool:
    """Some parsers then let the last one win, so that their order has meaning."""
    if not _some_differ_only_in_case(set(pieces[1::2])):
        return False
    followed = zip(pieces[1::2], pieces[2::2], strict=True)
    return _some_differ_only_in_case({string for string, after in followed if after.startswith(b":")})


def _some_differ_only_in_case(strings: set[bytes]) -> bool:
    return len(set(fold(b'"'.join(strings).decode()).split('"'))) < len(strings)


def _without_escaped_quotes(data: bytes) -> bytes:
    """Each is replaced by a byte that no JSON document holds, so that different strings stay different."""
    return data.replace(b"\\\\", b"\x01").replace(b'\\"', b"\x02") if b"\\" in data else data


def without_lone_surrogates(data: bytes) -> bytes:
    return _LONE_SURROGATE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)


def _as_text(found: re.Match[bytes]) -> bytes:
    return b"\\" + found[1].lower() if found[1] else found[0]


def _refuse_too_many_values(data: bytes) -> None:
    """Counted before any of them is built in memory."""
    plain = _without_escaped_quotes(data)
    if plain.count(b'"') > 4 * MAX_VALUES or len(_outside_strings(plain, _ALL_BUT_OPENINGS)) > MAX_VALUES:
        raise Refusal(Reason.TOO_LARGE, f"A JSON body may hold {MAX_VALUES:,} values.")


def _too_deep() -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"A JSON body may be nested {MAX_DEPTH} deep.")
