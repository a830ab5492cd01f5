"""A stored request's query and body, as named values that a person can take in at a glance."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import msgspec

from gateway.core.display import visible
from gateway.core.http.bodies import BodyKind, body_type
from gateway.core.http.fields import read_form
from gateway.core.http.json_body import read_json
from gateway.core.http.multipart import read_parts
from gateway.core.reasons import Refusal

MOST_ARGUMENTS = 100
_LONGEST_VALUE = 10_000
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Argument:
    place: Literal["query", "body"]
    name: str
    value: str  # text is in quotes where a number or a word could stand too


def arguments_of(target: str, content_type: str | None, content: bytes) -> list[Argument] | None:
    """All of them, or None if a list would leave anything out."""
    with suppress(Refusal, UnicodeError):
        query = read_form(target.partition("?")[2]).pairs
        body = list(islice(_body_pairs(content_type, content), MOST_ARGUMENTS + 1))
        found = [Argument("query", *pair) for pair in query] + [Argument("body", *pair) for pair in body]
        if len(found) <= MOST_ARGUMENTS and all(
            len(argument.name) <= _LONGEST_NAME and len(argument.value) <= _LONGEST_VALUE for argument in found
        ):
            return [Argument(argument.place, visible(argument.name), visible(argument.value)) for argument in found]
    return None


def _body_pairs(content_type: str | None, content: bytes) -> Iterator[tuple[str, str]]:
    kind = body_type(content_type).kind
    if not content:
        return
    if kind is BodyKind.MULTIPART:
        # The stored Content-Type has no boundary, because the digest has none.
        for part in read_parts(content, content.lstrip()[2:300].partition(b"\r\n")[0].decode()):
            data = content[part.start : part.end]
            yield part.name or "", _file(part.head, data) if part.is_file else _text(data)
    elif len(content) > MOST_ARGUMENTS * _LONGEST_VALUE or kind not in (BodyKind.JSON, BodyKind.FORM):
        yield "", _text(content)
    elif kind is BodyKind.JSON or content.lstrip().startswith(b"{"):
        yield from _leaves("", read_json(content)[0])
    else:
        yield from read_form(content.decode()).pairs


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        for key, member in value.items():
            # Quoted unless plain, so that no key can pass for a path.
            step = f".{key}" if key.isidentifier() else f'["{key}"]'
            yield from _leaves(f"{name}{step}".removeprefix("."), member)
    elif value and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _leaves(f"{name}[{position}]", item)
    else:
        yield name, f'"{value}"' if isinstance(value, str) else msgspec.json.encode(value).decode()


def _text(data: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if len(data) <= _LONGEST_VALUE:
            return data.decode()
    return _measured(data)


def _file(head: bytes, data: bytes) -> str:
    return f"{head.decode(errors='backslashreplace')}\n\n{_text(data)}"


def _measured(data: bytes) -> str:
    return f"({len(data):,} bytes, SHA-256 {hashlib.sha256(data).hexdigest()})"
