"""A tool's `resource` template, such as `{owner}/{repo}` or `charge {args.charge}`."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec

from gateway.core import tokens
from gateway.core.http.fields import FieldPath

MAX_RESOURCE_LENGTH = 1000

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_FIELD = re.compile(r"[\w-]+(?:\.[\w-]+)*", re.ASCII)


def parse_field(text: str) -> FieldPath:
    """`amount`, `args.amount` or `args.customer.id`. Raises ValueError."""
    if not _FIELD.fullmatch(text):
        raise ValueError(f"cannot read the field {text!r}; write a name such as amount or customer.id")
    return tuple(text.removeprefix("args.").split("."))


@dataclass(frozen=True, slots=True)
class ResourceTemplate:
    literals: tuple[str, ...]
    fields: tuple[FieldPath, ...]
    uses_args: bool

    @classmethod
    def parse(cls, text: str, path_parameters: Collection[str]) -> ResourceTemplate:
        """Raises ValueError, saying how to mend the template."""
        pieces = _PLACEHOLDER.split(text)
        literals, names = pieces[::2], pieces[1::2]
        if any("{" in literal or "}" in literal for literal in literals):
            raise ValueError("a brace is not closed; write a field as {args.name}")
        if any(not literal or literal[0].isalnum() or literal[0] == "%" for literal in literals[1:-1]):
            raise ValueError("two fields run together; follow the first with a separator such as '/'")
        for name in names:
            if not name.startswith("args.") and name not in path_parameters:
                raise ValueError(f"{{{name}}} is not a parameter of every route; write {{args.{name}}}")
        uses_args = any(name.startswith("args.") for name in names)
        return cls(tuple(literals), tuple(map(parse_field, names)), uses_args)

    def render(self, values: dict[str, Any]) -> str | None:
        """None unless every field is present and simple. Different values never give the same resource."""
        text = self.literals[0]
        for position, path in enumerate(self.fields, start=1):
            value = _as_text(values.get(".".join(path)))
            if value is None or len(value) > MAX_RESOURCE_LENGTH:
                return None
            following = self.literals[position]
            separator = following[0] if position < len(self.fields) else ""
            if separator == "_" and tokens.appears_in(value):  # once escaped, it would not be blanked
                return None
            text += "".join(_escaped(character, separator) for character in value) + following
        return text if len(text) <= MAX_RESOURCE_LENGTH else None


def _as_text(value: object) -> str | None:
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value).decode() if isinstance(value, int | msgspec.Raw) else None


def _escaped(character: str, separator: str) -> str:
    if character.isprintable() and character not in ("%", separator):
        return character
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))
