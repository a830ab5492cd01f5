"""JSON read strictly: no repeated keys, and numbers exactly as they were written."""

import json
from array import array
from itertools import accumulate
from typing import Any, NoReturn

import msgspec

from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.core.text import fold

MAX_DEPTH = 100
MAX_VALUES = 1_000_000

_NOT_STRUCTURE = bytes(set(range(256)) - set(b"[]{},"))
_DEPTH_STEPS = bytes.maketrans(b"[{]},", b"\x01\x01\xff\xff\x00")
_in_key_order = msgspec.json.Encoder(order="sorted").encode


def read_json(data: bytes) -> tuple[Any, bytes]:
    """The value, and bytes that are equal only for documents that mean the same.

    A number with a fraction or an exponent is kept as its own text, in a `msgspec.Raw`.
    """
    _refuse_excess(data)
    keys: set[str] = set()

    def to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            raise ambiguous("The JSON body repeats a key.")
        keys.update(members)
        return members

    try:
        value = json.loads(
            data.decode(), object_pairs_hook=to_object, parse_float=msgspec.Raw, parse_constant=_not_json
        )
    except ValueError:
        raise ambiguous("The body is not valid JSON in UTF-8.") from None

    # Where keys differ only in case, some parsers let the last one win, so their order has meaning.
    if len(set(map(fold, keys))) < len(keys):
        return value, data
    try:
        return value, _in_key_order(value)
    except UnicodeEncodeError:  # a lone surrogate
        return value, data


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _refuse_excess(data: bytes) -> None:
    """Measures the document's skeleton before any of it is built in memory."""
    if len(data) <= MAX_VALUES and data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return
    too_many = Refusal(Reason.TOO_LARGE, f"A JSON body may hold {MAX_VALUES:,} values.")
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * MAX_VALUES:
        raise too_many
    skeleton = b"".join(unescaped.split(b'"')[::2]).translate(_DEPTH_STEPS, _NOT_STRUCTURE)
    if len(skeleton) - skeleton.count(b"\xff") > MAX_VALUES:
        raise too_many
    if max(accumulate(array("b", skeleton)), default=0) > MAX_DEPTH:
        raise Refusal(Reason.TOO_LARGE, f"A JSON body may be nested {MAX_DEPTH} deep.")
