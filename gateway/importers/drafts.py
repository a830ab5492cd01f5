"""What every importer ends with: a catalogue that is known to load."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile


class CannotImport(Exception):
    """Its message is one sentence for the person who asked, and holds no secret."""


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    tool_count: int
    warnings: list[str]  # each is a comment in the text too


def require_loadable(text: str) -> None:
    """Raises CannotImport."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "imported.yaml")
        path.write_text(text, encoding="utf-8")
        try:
            load(path)
        except InvalidFile as invalid:
            raise CannotImport(f"The catalogue would not pass 'remit check': {invalid.problems[0].message}.") from None
