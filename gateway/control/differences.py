"""How two definitions differ, field by field. Both are an upstream's JSON, and numbers keep every digit."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec

_PLAIN_NAME = re.compile(r"[\w$-]+", re.ASCII)
# Each difference repeats its field's name, so below a longer one a value is shown whole.
_LONGEST_FIELD = 200


@dataclass(frozen=True, slots=True)
class Difference:
    field: str  # such as inputSchema.properties.path.type; empty for the whole definition
    pinned: str | None  # as JSON; None where that side has no such field
    offered: str | None
    fixed_by_file: bool  # agents are served the file's own, whichever is pinned


def between(pinned: str, offered: str, fixed: Collection[str]) -> list[Difference]:
    return [
        Difference(_field(path), _readable(old), _readable(new), bool(path) and path[0] in fixed)
        for path, old, new in _differing((), pinned, offered)
    ]


def _differing(
    path: tuple[str, ...], old: str | None, new: str | None
) -> Iterator[tuple[tuple[str, ...], str | None, str | None]]:
    if old == new:
        return
    before, after = _members(old), _members(new)
    if before is None or after is None or before == after or _too_long(path, before | after):
        yield path, old, new
        return
    for name in sorted(before | after):
        yield from _differing((*path, name), before.get(name), after.get(name))


def _too_long(path: tuple[str, ...], names: Collection[str]) -> bool:
    return len(_field(path)) + max(map(len, names)) > _LONGEST_FIELD


def _members(text: str | None) -> dict[str, str] | None:
    """None for anything but an object that can be taken apart."""
    with suppress(msgspec.DecodeError, RecursionError):
        members = msgspec.json.decode(text or "", type=dict[str, msgspec.Raw])
        return {name: bytes(value).decode() for name, value in members.items()}
    return None


def _field(path: tuple[str, ...]) -> str:
    """An odd name is quoted, so that it cannot pass for a path."""
    return ".".join(name if _PLAIN_NAME.fullmatch(name) else msgspec.json.encode(name).decode() for name in path)


def _readable(text: str | None) -> str | None:
    """A string without needless escapes. Its line breaks stay escaped, so none can push words out of sight."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.encode(msgspec.json.decode(text or "", type=str)).decode()
    return text
