"""Which arguments a CEL expression reads.

The gate hands a rule only the fields found here. Any other use of `args` is refused, so none can be missed.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from gateway.core.http.fields import FieldPath

_TOKEN = re.compile(
    r"""(?://[^\n]*)
    | ( [bB]?[rR](?: \"\"\".*?\"\"\" | '''.*?''' | "[^"]*" | '[^']*' )
      | [bB]?(?: \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?''' | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' )
      | [0-9][\w.]* | \w+ | [=!]= | \S )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED_NAME = re.compile(r"""(["'])([\w$@ -]+)\1""")
_MARGIN = [""] * 4


@dataclass(frozen=True, slots=True)
class Reads:
    fields: tuple[FieldPath, ...]
    words: frozenset[str]  # all that could name something inside a field


def reads_of(expression: str) -> Reads:
    """Raises ValueError."""
    tokens = [*_MARGIN, *filter(None, _TOKEN.findall(expression)), *_MARGIN]
    fields = dict.fromkeys(_field_at(tokens, at) for at, token in enumerate(tokens) if token == "args")  # noqa: S105
    words = frozenset(_name_in(token) or token for token in tokens)
    return Reads(tuple(fields), words)


def _field_at(tokens: list[str], start: int) -> FieldPath:
    path, end = _path_after(tokens, start + 1)
    if not path and _is_asked_for_a_key(tokens, start, end) and (name := _name_in(tokens[start - 2])):
        return (name,)
    if not path or tokens[start - 1] == ".":
        raise ValueError('name each argument that is read, as in args.amount or args["dry-run"]')
    return path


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


def with_operands_through(expression: str, functions: Collection[str], wrapper: str) -> str:
    """`f(x)` becomes `f(wrapper(x))` for each of `functions`."""
    closings: list[str] = []
    previous = ""

    def rewritten(found: re.Match[str]) -> str:
        nonlocal previous
        is_wrapped, previous = previous in functions, found[1] or previous
        if found[1] == "(":
            closings.append("))" if is_wrapped else ")")
            return f"({wrapper}(" if is_wrapped else "("
        return closings.pop() if found[1] == ")" else found[0]

    return _TOKEN.sub(rewritten, expression)
