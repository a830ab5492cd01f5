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
        """Whether a name is among the words of a path such as `cards[0].number`, or of any other text."""
        return not self.names.isdisjoint(_WORD.findall(fold(path)))

    def masked(self, value: Any) -> Any:
        if not self.names:
            return value
        if isinstance(value, str):
            return MASK if self.covers(value) else value  # it may be a document of its own, with the name inside
        if isinstance(value, dict):
            return {key: MASK if self.covers(key) else self.masked(member) for key, member in value.items()}
        return [self.masked(item) for item in value] if isinstance(value, list) else value
