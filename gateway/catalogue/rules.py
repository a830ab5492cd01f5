"""A tool's `rules`, `bind` and `limit` as they are written in the file."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator

from gateway.catalogue.values import Caseless
from gateway.catalogue.yaml_file import FileSection
from gateway.core.http.resource import parse_field
from gateway.core.model import LIMIT_SECONDS, Limit, Rule
from gateway.core.reasons import Verdict
from gateway.core.rules.check import fields_read
from gateway.core.rules.conditions import condition

MAX_RULES = 50

_LIMIT = re.compile(rf"([0-9]{{1,9}}) *(?:/|per) *({'|'.join(LIMIT_SECONDS)})", re.IGNORECASE)
_BINDABLE = ("agent.key", "agent.id", "delegator.email", "delegator.id", "session.id")


def _compiled(expression: str) -> str:
    condition(expression := expression.strip())
    return expression


def _limit(value: object) -> Limit:
    found = _LIMIT.fullmatch(value.strip()) if isinstance(value, str) else None
    if not (found and int(found[1])):
        raise ValueError(f"expected a limit such as 30/minute, for each {', '.join(LIMIT_SECONDS)}")
    return Limit(int(found[1]), found[2].lower())


def _bindable(value: object) -> str:
    if value not in _BINDABLE:
        raise ValueError(f"expected one of {', '.join(_BINDABLE)}")
    return str(value)


LimitText = Annotated[Limit, PlainValidator(_limit)]
BoundField = Annotated[str, AfterValidator(lambda name: ".".join(parse_field(name)))]
Binding = Annotated[str, PlainValidator(_bindable)]


class RuleSection(FileSection, frozen=True):
    when: Annotated[str, AfterValidator(_compiled)]
    then: Annotated[Literal["deny", "step_up", "halt", "revoke"], Caseless]
    message: Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")] = ""


def require_readable(rules: Iterable[Rule], body_argument: str | None, header_arguments: Iterable[str]) -> None:
    """Rules read the request that is sent. These arguments are not among its fields, and would always seem absent."""
    for name, *_ in fields_read(rules):
        if name == body_argument:
            raise ValueError(f"{name} stands for the whole body; in a rule, name the fields inside it without {name}")
        if name in header_arguments:
            raise ValueError(f"{name} is sent as a header, which a rule cannot read; remove the rule")


def as_rules(written: Iterable[RuleSection], bindings: Mapping[str, str]) -> tuple[Rule, ...]:
    """A binding is a rule too."""
    verdicts = {"halt": Verdict.QUARANTINE}
    rules = [Rule(rule.when, verdicts.get(rule.then) or Verdict(rule.then), rule.message.strip()) for rule in written]
    for name, variable in bindings.items():
        field = f"args.{name}" if "." in name else f'args["{name}"]'
        is_given = f"has({field})" if "." in name else f'"{name}" in args'
        when = f"{is_given} && {field} != {variable}"
        rules.append(Rule(when, Verdict.DENY, f"{name} may only be your own {variable.replace('.', ' ')}."))
    return tuple(rules)
