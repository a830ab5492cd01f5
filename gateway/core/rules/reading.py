"""Which arguments a CEL expression reads, and what it takes each for.

The gate hands a rule only the fields found here. Any other use of `args` is refused, so none can be missed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from gateway.core.http.fields import FieldPath

_TOKEN = re.compile(
    r"""(?://[^\n]*)
    | ( [bB]?[rR](?: \"\"\".*?\"\"\" | '''.*?''' | "[^"]*" | '[^']*' )
      | [bB]?(?: \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
      | [0-9][\w.]* | \w+ | [=!]= | \S )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED_NAME = re.compile(r"""(["'])([\w$@ -]+)\1""")
_EQUALITY = ("==", "!=")
_LOOPS = ("all", "exists", "exists_one", "filter", "map")
_KNOWN_TO_REMIT = ("agent", "delegator", "session")
_MARGIN = [""] * 4

EACH = "*"  # as a step: every item of a list, or every key of an object


class Kind(StrEnum):
    """CEL finds values of two types unequal, without an error, where an upstream may well take one for the other."""

    TEXT = "text"
    NUMBER = "a number"
    BOOLEAN = "true or false"
    DECIMAL = "a number, or one written in plain digits"


@dataclass(frozen=True, slots=True)
class Reads:
    fields: tuple[FieldPath, ...]
    kinds: tuple[tuple[FieldPath, Kind], ...]  # of fields, and of what is inside them
    words: frozenset[str]  # all that could name something inside a field


def reads_of(expression: str) -> Reads:
    """Raises ValueError."""
    tokens = [*_MARGIN, *filter(None, _TOKEN.findall(expression)), *_MARGIN]
    fields = dict.fromkeys(_field_at(tokens, at) for at, token in enumerate(tokens) if token == "args")  # noqa: S105
    words = frozenset(_name_in(token) or token for token in tokens)
    return Reads(tuple(fields), tuple(dict.fromkeys(_all_kinds(tokens))), words)


def _field_at(tokens: list[str], start: int) -> FieldPath:
    path, end = _path_after(tokens, start + 1)
    if not path and _is_asked_for_a_key(tokens, start, end) and (name := _name_in(tokens[start - 2])):
        return (name,)
    if not path or tokens[start - 1] == ".":
        raise ValueError('name each argument that is read, as in args.amount or args["dry-run"]')
    return path


def _all_kinds(tokens: list[str]) -> Iterator[tuple[FieldPath, Kind]]:
    stands_for: dict[str, FieldPath] = {"args": ()}  # and the variable of each loop over a field
    for start, token in enumerate(tokens):
        if token not in stands_for or tokens[start - 1] == ".":
            continue
        path, end = _path_after(tokens, start + 1)
        path = stands_for[token] + path
        while tokens[end] == "[" and tokens[end + 1].isdigit() and tokens[end + 2] == "]":
            inner, end = _path_after(tokens, end + 3)
            path = (*path, EACH, *inner)
        if tokens[end] == "." and tokens[end + 1] in _LOOPS:
            stands_for[tokens[end + 3]] = (*path, EACH)
        elif path and tokens[end] not in (".", "["):
            before, after = tokens[start - 4 : start], tokens[end : end + 4]
            yield from ((path, kind) for kind in _kinds(before, after))
            if before[-1] == "in":
                yield from (((*path, EACH), kind) for kind in _kind_ending(before[:-1]))


def _is_asked_for_a_key(tokens: list[str], start: int, end: int) -> bool:
    """As in `"dry-run" in args`, with nothing added to either side."""
    return tokens[start - 1] == "in" and tokens[start - 3] != "+" and tokens[end] not in (".", "[")


def _path_after(tokens: list[str], at: int) -> tuple[FieldPath, int]:
    path: FieldPath = ()
    while True:
        if tokens[at] == "." and tokens[at + 1].isidentifier() and tokens[at + 2] != "(":
            path, at = (*path, tokens[at + 1]), at + 2
        elif tokens[at] == "[" and (name := _name_in(tokens[at + 1])) and tokens[at + 2] == "]":
            path, at = (*path, name), at + 3
        else:
            return path, at


def _name_in(token: str) -> str | None:
    found = _QUOTED_NAME.fullmatch(token)
    return found[2] if found else None


def _kinds(before: list[str], after: list[str]) -> Iterator[Kind]:
    if before[-2:] in (["double", "("], ["int", "("], ["uint", "("]) and after[0] == ")":
        yield Kind.DECIMAL
    if after[0] in _EQUALITY:
        yield from _kind_of(after[1:])
    if after[0] == "in":
        yield from _kind_of(after[2:] if after[1] == "[" else after[1:])
    if before[-1] in _EQUALITY:
        yield from _kind_ending(before[:-1])


def _kind_ending(operand: list[str]) -> Iterator[Kind]:
    return _kind_of([operand[-3] if operand[-2] == "." else operand[-1], ""])


def _kind_of(operand: list[str]) -> Iterator[Kind]:
    """Of a literal, or of what Remit itself knows, all of which that can be equal to a field is text."""
    first = operand[1] if operand[0] == "-" else operand[0]
    if first in ("true", "false"):
        yield Kind.BOOLEAN
    elif first[:1].isdigit():
        yield Kind.NUMBER
    elif first.endswith(("'", '"')) or first in _KNOWN_TO_REMIT:
        yield Kind.TEXT
