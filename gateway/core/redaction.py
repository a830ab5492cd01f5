"""A tool's `redact` fields, which only someone who may approve the call gets to see."""

import re
from dataclasses import dataclass
from typing import Any

from gateway.core.text import fold

MASK = "(redacted)"

_WORD = re.compile(r"[\w-]+")


@dataclass(frozen=True, slots=True)
class Redaction:
    """A name is masked wherever it stands: at any depth, in any letter case, with all that is inside it."""

    names: frozenset[str] = frozenset()  # folded

    def covers(self, path: str) -> bool:
        """`path` is written as in `card.number` or `cards[0][number]`."""
        return not self.names.isdisjoint(_WORD.findall(fold(path)))

    def masked(self, value: Any) -> Any:
        if not self.names:
            return value
        if isinstance(value, dict):
            return {key: MASK if self.covers(key) else self.masked(member) for key, member in value.items()}
        return [self.masked(item) for item in value] if isinstance(value, list) else value
