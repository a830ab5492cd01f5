"""Text from outside, made fit to compare and to store."""

from typing import Any

from gateway.core import tokens


def fold(text: str) -> str:
    """Equal for any two spellings that some upstream takes for the same when it ignores letter case."""
    if text.isascii():
        return text.lower()
    return text.upper().casefold().replace("\N{COMBINING DOT ABOVE}", "")


def storable(text: str) -> str:
    """Spells out what PostgreSQL cannot hold (NUL, lone surrogates) and blanks what it must not."""
    return tokens.redact(text.replace("\0", "\\u0000").encode(errors="backslashreplace")).decode()


def storable_tree(value: Any) -> Any:
    """`storable`, for every string in a JSON value."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict):
        return {storable(key): storable_tree(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable_tree(item) for item in value]
    return value
