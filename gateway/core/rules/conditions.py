"""A rule's `when`, compiled. Whatever goes wrong in evaluating it is an error, never a no."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from gateway.core.http.fields import PROTOTYPE, FieldPath, in_any_style
from gateway.core.model import Facts
from gateway.core.rules.kinds import ANY, CONVERSIONS, EACH, Demands, Kind, demands_of
from gateway.core.rules.reading import Reads, reads_of, with_operands_through
from gateway.core.rules.tree import tree_of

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
    Kind.LIST: lambda value: type(value) is list,
    Kind.OBJECT: lambda value: type(value) is dict,
    Kind.SIZED: lambda value: type(value) in (str, list),
}
_IN_PLAIN_DIGITS = "in_plain_digits"
_COMPILER_SAYS = re.compile(r"<input>:\d+:(\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)


class RuleError(Exception):
    """Its text is for the agent and the trail, so it names fields and holds no value."""


@dataclass(frozen=True, slots=True)
class Condition:
    reads: Reads
    demands: Demands
    _program: cel.Expression
    _variables: tuple[str, ...]
    _restyled_words: frozenset[str]

    def holds(self, args: dict[str, Any], facts: Facts) -> bool:
        """Raises RuleError."""
        for path, kind in self.demands.kinds:
            if not all(map(_IS_OF_KIND[kind], _values_at(args, path))):
                raise RuleError(f"{'.'.join(path)} must be {kind}.")
        for one, other in self.demands.alike:
            if not _are_alike(_values_at(args, one), _values_at(args, other)):
                raise RuleError(f"{'.'.join(one)} and {'.'.join(other)} must be of one type.")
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
                raise RuleError(
                    f"A key inside {'.'.join(path)} is {PROTOTYPE}, or is spelled otherwise than in the rule."
                )
            self._require_plain([*value, *value.values()], path)
        elif isinstance(value, list):
            for item in value:
                self._require_plain(item, path)


@lru_cache(maxsize=65536)
def condition(expression: str) -> Condition:
    """Raises ValueError, saying what is wrong."""
    if len(expression) > MAX_EXPRESSION or "\0" in expression:
        raise ValueError(f"a rule is up to {MAX_EXPRESSION:,} characters of text; split it")
    program = _compiled(expression)
    if program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
        raise ValueError("it must be true or false; compare it with something")
    reads = reads_of(expression)
    variables = tuple(name for name in _VARIABLES if reads.words.issuperset(name.split(".")))
    demands = demands_of(tree_of(program.serialize()))
    if demands.converts_computed_text:
        program = _compiled(with_operands_through(expression, CONVERSIONS, _IN_PLAIN_DIGITS), guarded=True)
    return Condition(reads, demands, program, variables, frozenset({PROTOTYPE, *map(in_any_style, reads.words)}))


def _compiled(expression: str, *, guarded: bool = False) -> cel.Expression:
    try:
        return _environment(guarded).compile(expression)
    except RuntimeError as error:
        found = _COMPILER_SAYS.search(str(error))
        cause = f"{found[2][:200]} at character {found[1]}" if found else "it is nested too deep"
        known = f"; a rule can read args.NAME, {', '.join(_VARIABLES)}" if "undeclared" in cause else ""
        raise ValueError(f"not a valid CEL expression: {cause}{known}") from None


@cache
def _environment(guarded: bool) -> cel.Env:
    declared = {name: kind for name, (kind, _) in _VARIABLES.items()} | {"args": cel.Type.Map(_TEXT, cel.Type.DYN)}
    # The library never picks an overload for dyn, so each type that can be converted has its own.
    convertible = (_TEXT, cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE, cel.Type.TIMESTAMP)
    overloads = [cel.Overload(f"plain_{n}", kind, [kind], impl=_in_plain_digits) for n, kind in enumerate(convertible)]
    functions = [cel.FunctionDecl(_IN_PLAIN_DIGITS, overloads)] if guarded else None
    return cel.NewEnv(variables=declared, extensions=[ext_strings.ExtStrings()], functions=functions)


def _in_plain_digits(operand: object) -> object:
    if isinstance(operand, str) and not _DECIMAL.fullmatch(operand):
        raise ValueError("not plain digits")
    return operand


def _are_alike(ones: list[Any], others: list[Any]) -> bool:
    """Also in all that they hold."""
    seen: dict[FieldPath, type] = {}
    types = (found for value in (*ones, *others) for found in _types_in(value, ()))
    return not (ones and others) or all(seen.setdefault(path, of_type) is of_type for path, of_type in types)


def _types_in(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, type]]:
    if value is not None:
        yield path, float if type(value) is int else type(value)
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else ((EACH, item) for item in value):
            yield from _types_in(inner, (*path, step))


def _values_at(args: dict[str, Any], path: FieldPath) -> list[Any]:
    """Those that are there, and are not null."""
    if len(path) == 1 and path[0] not in (EACH, ANY):
        return [] if (found := args.get(path[0])) is None else [found]
    values: list[Any] = [args]
    for step in path:
        if step == EACH:
            values = [item for value in values if isinstance(value, list | dict) for item in value if item is not None]
        elif step == ANY:
            holders = [
                value.values() if isinstance(value, dict) else value for value in values if type(value) in (list, dict)
            ]
            values = [item for holder in holders for item in holder if item is not None]
        else:
            values = [value[step] for value in values if isinstance(value, dict) and value.get(step) is not None]
    return values
