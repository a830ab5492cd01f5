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


class Kind(StrEnum):
    """CEL finds values of two types unequal, without an error, where an upstream may well take one for the other."""

    TEXT = "text"
    NUMBER = "a number"
    BOOLEAN = "true or false"
    DECIMAL = "a number, or one written in plain digits"


@dataclass(frozen=True, slots=True)
class Reads:
    fields: tuple[FieldPath, ...]
    kinds: tuple[tuple[FieldPath, Kind], ...]
    words: frozenset[str]  # all that could name something inside a field


def reads_of(expression: str) -> Reads:
    """Raises ValueError."""
    tokens = ["", "", "", *filter(None, _TOKEN.findall(expression)), "", "", "", ""]
    fields: list[FieldPath] = []
    kinds = []
    for start in (at for at, token in enumerate(tokens) if token == "args"):  # noqa: S105
        path, end = _path_after(tokens, start + 1)
        if _is_asked_for_a_key(tokens, start, end) and (name := _name_in(tokens[start - 2])) and not path:
            fields.append((name,))
        elif path and tokens[start - 1] != ".":
            fields.append(path)
            kinds += [(path, kind) for kind in _kinds(tokens[start - 3 : start], tokens[end : end + 4])]
        else:
            raise ValueError('name each argument that is read, as in args.amount or args["dry-run"]')
    words = frozenset(_name_in(token) or token for token in tokens)
    return Reads(tuple(dict.fromkeys(fields)), tuple(kinds), words)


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
    if after[0] in (".", "["):
        return
    if before[-2:] in (["double", "("], ["int", "("], ["uint", "("]) and after[0] == ")":
        yield Kind.DECIMAL
    if after[0] in _EQUALITY:
        yield from _kind_of(after[1:])
    if after[:2] == ["in", "["]:
        yield from _kind_of(after[2:])
    if before and before[-1] in _EQUALITY:
        yield from _kind_of([before[-2], ""])


def _kind_of(operand: list[str]) -> Iterator[Kind]:
    """Of a literal, or of what Remit itself knows, all of which that can be equal to a field is text."""
    first = operand[1] if operand[0] == "-" else operand[0]
    if first in ("true", "false"):
        yield Kind.BOOLEAN
    elif first[:1].isdigit():
        yield Kind.NUMBER
    elif first.endswith(("'", '"')) or first in ("agent", "delegator", "session"):
        yield Kind.TEXT
