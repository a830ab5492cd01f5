"""Holds the work, and the catalogue, in proportion to the description, however often it refers to its own parts."""

from typing import Any

from gateway.importers.drafts import CannotImport

_AT_LEAST = 2**20
_AT_MOST = 20 * 2**20  # a catalogue's file may be 32 MiB
_FOR_EACH_BYTE = 10
_INDENT = 20  # about that of a line in a schema


class Overspent(CannotImport):
    def __init__(self) -> None:
        super().__init__("With its references and aliases expanded, the description is too large to import.")


class Budget:
    """In characters."""

    def __init__(self, size_of_description: int) -> None:
        self._left = min(_AT_LEAST + _FOR_EACH_BYTE * size_of_description, _AT_MOST)

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise Overspent


def weight(value: Any) -> int:
    """About how many characters it takes to write."""
    if isinstance(value, dict):
        return _INDENT + sum(len(key) + weight(inner) for key, inner in value.items())
    if isinstance(value, list):
        return _INDENT + sum(map(weight, value))
    return _INDENT + (len(value) if isinstance(value, str) else 0)
