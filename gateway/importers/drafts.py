"""What every importer ends with: a catalogue that is known to load."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile


class CannotImport(Exception):
    """Its message is one sentence for the person who asked, and holds no secret."""


@dataclass(frozen=True, slots=True)
class Draft:
    text: str
    tool_count: int
    warnings: list[str]  # for standard error


def read_as(kind: Any, text: str, given_as: str) -> Any:
    """A value of the command line, read as the file would read it. Raises CannotImport."""
    try:
        return TypeAdapter(kind).validate_python(text)
    except ValidationError as invalid:
        raise CannotImport(f"{given_as}: {invalid.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def marked(words: str, identity: str, room: int) -> str:
    """A key of at most `room` characters that only `identity` gets."""
    mark = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return f"{words[: room - len(mark) - 1]}-{mark}"


def require_loadable(text: str) -> None:
    """Raises CannotImport."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "imported.yaml")
        path.write_text(text, encoding="utf-8")
        try:
            load(path)
        except InvalidFile as invalid:
            raise CannotImport(f"The catalogue would not pass 'remit check': {invalid.problems[0].message}.") from None
