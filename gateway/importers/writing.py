"""Writes a catalogue as YAML that a person can review, and that `catalogue.yaml_file` reads back unchanged.

Whatever is imported may be hostile. Text stays text, in values and in comments, and a character that is invisible
or could steer a terminal is written as its escape.
"""

import json
import math
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gateway.catalogue.yaml_file import MAX_DEPTH, MAX_DIGITS
from gateway.core.display import visible

WIDTH = 120

_INDENT = "  "
_SCHEMA_DEPTH = 5  # upstreams, its name, tools, its name, input_schema
_MAX_KEY = 1000  # YAML looks only 1,024 characters ahead for a key's colon
_PLAIN = re.compile(r"[A-Za-z_/$](?:[\w $/.,;()'@+=-]|:(?=[\w/]))*(?<! )", re.ASCII)
_PLAIN_IN_BRACKETS = re.compile(r"[A-Za-z_/][\w/.-]*", re.ASCII)
_NOT_TEXT = ("true", "false", "null", "yes", "no", "on", "off")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})
_LONE_SPACE = re.compile(r"(?<=[^ ]) (?=[^ ])")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Unwritable(ValueError):
    """The file has no way to say this. The message says what, and quotes none of it."""


@dataclass(frozen=True, slots=True)
class Commented:
    """A mapping's value, with remarks above its key or beside it."""

    value: object
    above: Sequence[str] = ()
    beside: str = ""


def document(tree: Mapping[str, object], heading: Sequence[str] = ()) -> str:
    """Numbers, booleans and None read back as such only inside a schema. Raises Unwritable."""
    return "\n".join([*_comments(heading, 0), *_mapping(tree, 0), ""])


def fragment(tree: Mapping[str, object], indent: int) -> list[str]:
    """The lines of entries that are to stand in a file that exists, `indent` spaces in. Raises Unwritable."""
    depth = indent // len(_INDENT)
    return [line and " " * (indent % len(_INDENT)) + line for line in _mapping(tree, depth)]


def require_writable_schema(schema: object) -> None:
    """So that an importer can give up one schema, and not the whole file. Raises Unwritable."""
    list(_value("", schema, _SCHEMA_DEPTH))


def on_one_line(text: str) -> str:
    return visible(text.translate({ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t"}))


def _comments(remarks: Sequence[str], depth: int) -> Iterator[str]:
    lead = f"{_INDENT * depth}# "
    for remark in remarks:
        yield from textwrap.wrap(
            on_one_line(remark), WIDTH, initial_indent=lead, subsequent_indent=lead, break_on_hyphens=False
        )


def _mapping(mapping: Mapping[str, object], depth: int) -> Iterator[str]:
    for key, given in mapping.items():
        entry = given if isinstance(given, Commented) else Commented(given)
        first, *rest = _value(f"{_INDENT * depth}{_key(key)}:", entry.value, depth + 1)
        if entry.beside and not rest:
            first = f"{first}  # {on_one_line(entry.beside)}"
        yield from _comments([*entry.above, entry.beside if rest else ""], depth)
        yield from (first, *rest)


def _value(lead: str, value: object, depth: int) -> Iterator[str]:
    """`lead` is the line so far: a key or a dash."""
    if depth + bool(value and isinstance(value, dict | list)) > MAX_DEPTH:
        raise Unwritable("it is nested too deeply")
    if isinstance(value, dict) and value:
        yield lead
        yield from _mapping(value, depth)
    elif isinstance(value, list) and value:
        yield from _sequence(lead, value, depth)
    elif isinstance(value, str):
        yield from _text(lead, value, _INDENT * depth)
    else:
        yield f"{lead} {_atom(value)}"


def _sequence(lead: str, items: list[object], depth: int) -> Iterator[str]:
    if not any(isinstance(item, dict | list) for item in items):
        line = f"{lead} [{', '.join(map(_atom, items))}]"
        if len(line) <= WIDTH:
            yield line
            return
    yield lead
    dash = f"{_INDENT * depth}-"
    for item in items:
        first, *rest = _value(dash, item, depth + 1)
        if first == dash and isinstance(item, dict):
            first = f"{dash} {rest.pop(0).lstrip()}"
        yield from (first, *rest)


def _text(lead: str, text: str, indent: str) -> Iterator[str]:
    lines = text.removesuffix("\n").split("\n")
    if len(lines) > 1 and _fits_a_block(lines):
        yield f"{lead} |" if text.endswith("\n") else f"{lead} |-"
        yield from (line and indent + line for line in lines)
    elif len(line := f"{lead} {_scalar(text, _PLAIN)}") <= WIDTH:
        yield line
    else:
        # Nothing is to hide past the window's edge. Within quotes, a line break reads as the space that it replaces.
        line, *words = _LONE_SPACE.split(_quoted(text))
        line = f"{lead} {line}"
        for word in words:
            if len(line) + len(word) < WIDTH:
                line = f"{line} {word}"
            else:
                yield line
                line = indent + word
        yield line


def _fits_a_block(lines: list[str]) -> bool:
    """A block has no escapes, and its first and last lines settle how it is read."""
    is_bare = all(on_one_line(line) == line == line.rstrip() and len(line) <= WIDTH for line in lines)
    return is_bare and bool(lines[0][:1].strip() and lines[-1])


def _key(key: str) -> str:
    if len(written := _scalar(key, _PLAIN)) > _MAX_KEY:
        raise Unwritable("it has a very long key")
    return written


def _atom(value: object) -> str:
    if isinstance(value, str):
        return _scalar(value, _PLAIN_IN_BRACKETS)
    written = json.dumps(value)
    if len(written) > MAX_DIGITS or (isinstance(value, float) and not math.isfinite(value)):
        raise Unwritable("it has a number that is too large")
    return written


def _scalar(text: str, plain: re.Pattern[str]) -> str:
    return text if plain.fullmatch(text) and text.lower() not in _NOT_TEXT else _quoted(text)


def _quoted(text: str) -> str:
    if _SURROGATE.search(text):
        raise Unwritable("it has text that is not Unicode")
    return f'"{visible(text.translate(_ESCAPES))}"'  # `visible` spells a character as YAML does
