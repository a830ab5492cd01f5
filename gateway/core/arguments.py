"""A stored request's query and body, as named values that a person can take in at a glance.

Text is always in quotes, with its own quotes and backslashes escaped. So no text can pass for a number, for a
character that is spelled out, or for what is said here about a file.
"""

import hashlib
import re
from collections import Counter, defaultdict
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
from gateway.core.http.multipart import Part, read_parts
from gateway.core.reasons import Reason, Refusal
from gateway.core.text import fold

MOST_ARGUMENTS = 100
LONGEST_VALUE = 10_000
_LONGEST_NAME = 200

_PLAIN_KEY = re.compile(r"[\w-]+")
_PLAIN_FIELD = re.compile(r"[\w.\[\]-]+")
_END_OF_STEP = re.compile(r"[.\[]|$")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\r": "\\r", "\t": "\\t"})


@dataclass(frozen=True, slots=True)
class Argument:
    place: Literal["query", "body"]
    name: str  # empty for the body as a whole
    value: str
    clashes: bool  # with another name, the same or in another letter case; an upstream may take either


def arguments_of(target: str, content_type: str | None, content: bytes) -> list[Argument] | None:
    """All of them, or None if a list would leave anything out. A value that is very long or binary is summed up."""
    try:
        query = list(_fields(target.partition("?")[2]))
        typed = body_type(content_type if content else None)
        body = list(islice(_body_pairs(typed.kind, content), MOST_ARGUMENTS + 1))
    except Refusal, UnicodeError:
        return None
    if not typed.is_utf8 and not all(f"{name}{value}".isascii() for name, value in body):
        return None
    pairs = query + body
    if len(pairs) > MOST_ARGUMENTS or any(len(name) > _LONGEST_NAME for name, _ in pairs):
        return None
    clashing = _clashing([name for name, _ in pairs])
    return [
        Argument("query" if at < len(query) else "body", visible(name), visible(_fitting(value)), name in clashing)
        for at, (name, value) in enumerate(pairs)
    ]


def _body_pairs(kind: BodyKind, content: bytes) -> Iterator[tuple[str, str]]:
    if not content:
        return
    if kind is BodyKind.MULTIPART:
        # The stored Content-Type has no boundary, because the digest has none.
        for part in read_parts(content, content[:300].lstrip()[2:].partition(b"\r\n")[0].decode()):
            yield _field_name(part.name) if part.name else "", _part(part, content[part.start : part.end])
    elif len(content) > MOST_ARGUMENTS * LONGEST_VALUE:
        raise Refusal(Reason.TOO_LARGE)
    elif kind is BodyKind.JSON:
        yield from _leaves("", read_json(content)[0])
    elif kind is BodyKind.FORM and not content.lstrip().startswith((b"{", b"[")):
        yield from _fields(content.decode())
    else:
        # Also JSON that is called a form: an upstream may read it either way, so neither reading is given.
        yield "", _quoted(content.decode())


def _fields(form: str) -> Iterator[tuple[str, str]]:
    return ((_field_name(name), _quoted(value)) for name, value in read_form(form).decoded_pairs())


def _field_name(name: str) -> str:
    return name if _PLAIN_FIELD.fullmatch(name) else _quoted(name)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if value and isinstance(value, dict):
        for key, member in value.items():
            # Quoted unless plain, so that no key can pass for a path.
            step = f"{'.' if name else ''}{key}" if _PLAIN_KEY.fullmatch(key) else f"[{_quoted(key)}]"
            yield from _leaves(name + step, member)
    elif value and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _leaves(f"{name}[{position}]", item)
    else:
        yield name, _quoted(value) if isinstance(value, str) else msgspec.json.encode(value).decode()


def _part(part: Part, data: bytes) -> str:
    """With its headers, if they say more than its name."""
    head = part.head.decode()
    head = "" if head.partition(":")[2] == f' form-data; name="{part.name}"' else f"{head}\r\n\r\n"
    with suppress(UnicodeDecodeError):
        if len(data) <= LONGEST_VALUE // 2:
            return head + _quoted(data.decode())
    return f"{head}(not shown: {len(data):,} bytes, SHA-256 {hashlib.sha256(data).hexdigest()})"


def _fitting(value: str) -> str:
    """One long value must not cost the reader the list, and with it the warning about names that clash."""
    return value if len(value) <= LONGEST_VALUE else f"(not shown: about {len(value):,} characters)"


def _quoted(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _clashing(names: list[str]) -> set[str]:
    """A name that ends in `[]` is meant to be repeated."""
    starts = {name: [name[: end.start()] for end in _END_OF_STEP.finditer(name)] for name in names}
    spellings = defaultdict(set)
    for start in (start for each in starts.values() for start in each):
        spellings[fold(start)].add(start)
    repeated = {name for name, count in Counter(names).items() if count > 1 and not name.endswith("[]")}
    return repeated | {name for name in names if any(len(spellings[fold(start)]) > 1 for start in starts[name])}
