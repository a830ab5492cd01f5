"""How templates show an agent's text and a time."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec


def visible(text: str) -> str:
    """Spells out characters that are invisible or reorder their neighbours, so that none can hide a meaning."""
    return "".join(c if c.isprintable() or c in "\n\t" else f"\\u{ord(c):04x}" for c in text.replace("\r\n", "\n"))


def indented(text: str) -> str:
    """JSON laid out on lines, with every digit as it was written. Any other text stays as it is."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.format(text, indent=2)
    return text


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


ALL: dict[str, Callable[..., str]] = {"visible": visible, "indented": indented, "in_utc": in_utc}
