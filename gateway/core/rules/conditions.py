"""A rule's `when`, compiled. Whatever goes wrong in evaluating it is an error, never a no."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from gateway.core.http.fields import FieldPath, in_any_style
from gateway.core.model import Facts
from gateway.core.rules.reading import EACH, Kind, Reads, reads_of

MAX_EXPRESSION = 4000

_TEXT, _TEXTS = cel.Type.STRING, cel.Type.List(cel.Type.STRING)
# With no delegator or no session another check refuses the call, and these are empty.
_VARIABLES: dict[str, tuple[cel.Type, Callable[[Facts], object]]] = {
    "now": (cel.Type.TIMESTAMP, lambda facts: facts.now),
    "agent.id": (_TEXT, lambda facts: facts.agent.id),
    "agent.key": (_TEXT, lambda facts: facts.agent.key),
    "agent.delegation": (_TEXTS, lambda facts: list(facts.agent.delegation)),
    "delegator.id": (_TEXT, lambda facts: facts.delegator.id if facts.delegator else ""),
    "delegator.email": (_TEXT, lambda facts: facts.delegator.email if facts.delegator else ""),
    "delegator.role": (_TEXT, lambda facts: facts.delegator.role if facts.delegator else ""),
    "delegator.permissions": (_TEXTS, lambda facts: list(facts.delegator.permissions) if facts.delegator else []),
    "session.id": (_TEXT, lambda facts: facts.session.id if facts.session else ""),
    "session.purpose": (_TEXT, lambda facts: facts.session.purpose if facts.session else ""),
}
# Not "NaN", which is greater than nothing. Nor "010" or "90000e-4", which some parsers take for 8 and 90,000.
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_IS_OF_KIND: dict[Kind, Callable[[Any], object]] = {
    Kind.TEXT: lambda value: type(value) is str,
    Kind.NUMBER: lambda value: type(value) in (int, float),
    Kind.BOOLEAN: lambda value: type(value) is bool,
    Kind.DECIMAL: lambda value: type(value) in (int, float) or (type(value) is str and _DECIMAL.fullmatch(value)),
}
_COMPILER_SAYS = re.compile(r"<input>:\d+:(\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)


class RuleError(Exception):
    """Its text is for the agent and the trail, so it names fields and holds no value."""


@dataclass(frozen=True, slots=True)
class Condition:
    reads: Reads
    _program: cel.Expression
    _variables: tuple[str, ...]
    _restyled_words: frozenset[str]

    def holds(self, args: dict[str, Any], facts: Facts) -> bool:
        """Raises RuleError."""
        for path, kind in self.reads.kinds:
            if not all(map(_IS_OF_KIND[kind], _values_at(args, path))):
                raise RuleError(f"{'.'.join(path)} must be {kind}.")
        for path in self.reads.fields:
            for value in _values_at(args, path):
                self._require_plain(value, path)
        data = {name: _VARIABLES[name][1](facts) for name in self._variables} | {"args": args}
        try:
            result = self._program.eval(data=data).value()
        except RuntimeError:
            result = None
        if result is True or result is False:  # an error comes back as a value, which is truthy
            return result
        names = ", ".join(".".join(path) for path in self.reads.fields)
        raise RuleError(f"It reads {names}: one is missing, too long or of another type." if names else "")

    def _require_plain(self, value: Any, path: FieldPath) -> None:
        if isinstance(value, str):
            if "\0" in value:  # the library would see only what comes before it
                raise RuleError(f"{'.'.join(path)} holds a NUL character.")
        elif isinstance(value, dict):
            if any(key not in self.reads.words and in_any_style(key) in self._restyled_words for key in value):
                raise RuleError(f"A key inside {'.'.join(path)} is spelled otherwise than in the rule.")
            self._require_plain([*value, *value.values()], path)
        elif isinstance(value, list):
            for item in value:
                self._require_plain(item, path)


@lru_cache(maxsize=65536)
def condition(expression: str) -> Condition:
    """Raises ValueError, saying what is wrong."""
    if len(expression) > MAX_EXPRESSION or "\0" in expression:
        raise ValueError(f"a rule is up to {MAX_EXPRESSION:,} characters of text; split it")
    try:
        program = _environment().compile(expression)
    except RuntimeError as error:
        found = _COMPILER_SAYS.search(str(error))
        cause = f"{found[2][:200]} at character {found[1]}" if found else "it is nested too deep"
        known = f"; a rule can read args.NAME, {', '.join(_VARIABLES)}" if "undeclared" in cause else ""
        raise ValueError(f"not a valid CEL expression: {cause}{known}") from None
    if program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise ValueError("it must be true or false; compare it with something")
    reads = reads_of(expression)
    variables = tuple(name for name in _VARIABLES if reads.words.issuperset(name.split(".")))
    return Condition(reads, program, variables, frozenset(map(in_any_style, reads.words)))


@cache
def _environment() -> cel.Env:
    declared = {name: kind for name, (kind, _) in _VARIABLES.items()} | {"args": cel.Type.Map(_TEXT, cel.Type.DYN)}
    return cel.NewEnv(variables=declared, extensions=[ext_strings.ExtStrings()])


def _values_at(args: dict[str, Any], path: FieldPath) -> list[Any]:
    """Those that are there, and are not null."""
    values: list[Any] = [args]
    for step in path:
        if step == EACH:
            values = [item for value in values if isinstance(value, list | dict) for item in value if item is not None]
        else:
            values = [value[step] for value in values if isinstance(value, dict) and value.get(step) is not None]
    return values
