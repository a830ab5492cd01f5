"""A YAML file as plain data that remembers its lines.

Every scalar stays text, so a bare `off` or `no` is the word; the schema converts where it wants a number
or a boolean. Only inside a tool's JSON Schema is a bare number, `true`, `false` or `null` what JSON makes of it.
"""

import difflib
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.catalogue.problems import InvalidFile, Problem

Place = tuple[str | int, ...]

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 2_000_000  # with every alias expanded
MAX_DIGITS = 400  # the largest float, written out, has 309
MAX_PROBLEMS = 200  # aliases can repeat one mistake a million times

# With a space or a colon forgotten, a value becomes the tail of its key.
_TAIL_OF_KEY = re.compile(r"[:=\s].*", re.DOTALL)
_EMPTY = ("", "~", "null", "Null", "NULL")
_JSON_KEYS = ("input_schema", "output_schema")
_JSON_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_EXPECTED = {
    "dict_type": "expected keys and values, indented below it",
    "model_type": "expected keys and values, indented below it",
    "list_type": "expected a list, such as [a, b]",
    "string_type": 'expected text; put a value that opens with { or [ in "quotes"',
    "bool_parsing": "expected true or false",
}


class FileSection(BaseModel, extra="forbid", frozen=True):
    """A mapping in a file that people write."""


@dataclass(slots=True)
class YamlFile:
    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def problem(self, place: Place, message: str) -> Problem:
        known = next(place[:n] for n in range(len(place), -1, -1) if n == 0 or place[:n] in self.lines)
        name = ".".join(_TAIL_OF_KEY.sub("...", step) for step in place if isinstance(step, str) and step != "[key]")
        return Problem(self.path, self.lines.get(known, 1), f"{name}: {message}" if name else message)

    def validate[M: BaseModel](self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False, include_context=False, include_input=False)[:MAX_PROBLEMS]
            raise InvalidFile(*(self.problem(error["loc"], _explain(error, model)) for error in errors)) from None


def read_yaml(path: Path) -> YamlFile:
    """Raises InvalidFile."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidFile(Problem(path, 0, f"cannot be read: {error.strerror}")) from None
    if len(content) > MAX_BYTES:
        raise InvalidFile(Problem(path, 0, f"larger than {MAX_BYTES >> 20} MiB; split it with include:"))
    return parse_yaml(path, content)


def parse_yaml(path: Path, content: bytes, *, all_json: bool = False) -> YamlFile:
    """With `all_json`, the whole file is read as a schema is. Raises InvalidFile."""
    try:
        return _Builder(YamlFile(path), yaml.parse(content, yaml.CSafeLoader), all_json).build()
    except yaml.MarkedYAMLError as error:
        # Not str(error), which can quote the line, and the line may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        mend = 'indent with spaces, and put a value that holds {, }, * or ": " in quotes'
        if (pasted := content.find(":\N{NO-BREAK SPACE}".encode())) >= 0:
            mend = f"replace the no-break space after the colon on line {_line_at(content, pasted)} with a space"
        raise InvalidFile(Problem(path, line, f"not valid YAML ({error.problem}); {mend}")) from None
    except yaml.reader.ReaderError as error:
        line = _line_at(content, error.position)
        raise InvalidFile(Problem(path, line, "not plain text in UTF-8; save it as UTF-8")) from None


class _Builder:
    """Builds from parser events, not with `yaml.load`, to bound nesting and aliases before they cost."""

    def __init__(self, file: YamlFile, events: Iterator[Any], all_json: bool) -> None:
        self._file = file
        self._events = events
        self._all_json = all_json
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._problems: list[Problem] = []

    def build(self) -> YamlFile:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(self._events)
                if isinstance(first, yaml.ScalarEvent) and first.value == "":
                    continue
                if self._file.data is not None:
                    raise self._fatal(event, "a second document begins here; remove the '---'")
                self._file.data = self._value(first, ())
        if self._problems:
            raise InvalidFile(*self._problems)
        if self._file.data is None:
            self._file.data = {}
        return self._file

    def _value(self, event: Any, place: Place) -> Any:
        before = self._values
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fatal(event, "no such &anchor is complete above; quote a value that opens with *")
            value, size = self._anchors[event.anchor]
            self._values += size
        else:
            self._values += 1
            value = self._node(event, place)
            if event.anchor:
                self._anchors[event.anchor] = value, self._values - before
        if self._values > MAX_VALUES:
            raise self._fatal(event, f"more than {MAX_VALUES:,} values once aliases are expanded")
        return value

    def _node(self, event: Any, place: Place) -> Any:
        if len(place) > MAX_DEPTH:
            raise self._fatal(event, f"nested more than {MAX_DEPTH} deep")
        if event.tag:
            raise self._fatal(event, "tags (!name) are not read; remove it, or quote the value")
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(place, in_braces=bool(event.flow_style))
        if isinstance(event, yaml.SequenceStartEvent):
            return self._sequence(place)
        if self._all_json or (len(place) > 5 and place[4] in _JSON_KEYS and (event.style or event.value)):
            return event.value if event.style else self._as_json(event)
        if event.value == "" or (not event.style and event.value in _EMPTY):
            mend = 'give it one or remove it (text that opens with { goes in "quotes")'
            self._problems.append(self._file.problem(place, f"has no value; {mend}"))
        return event.value

    def _as_json(self, bare: Any) -> Any:
        if not _JSON_NUMBER.fullmatch(bare.value):
            return _JSON_WORDS.get(bare.value.lower(), bare.value)
        if len(bare.value) <= MAX_DIGITS and abs(number := json.loads(bare.value)) != math.inf:
            return number
        if self._all_json:  # someone else's file, where this is most likely an example of a hash
            return bare.value
        raise self._fatal(bare, 'this number is too large; if it is text, put it in "quotes"')

    def _sequence(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self._file.lines[*place, len(items)] = _line(event)
            items.append(self._value(event, (*place, len(items))))
        return items

    def _mapping(self, place: Place, *, in_braces: bool) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merges = False
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._fatal(event, 'a key must be a word; put a value that opens with { in "quotes"')
            merges |= event.value == "<<" and not event.style  # in quotes it is a key like any other
            here = (*place, event.value)
            first_line = self._file.lines.get(here)
            self._file.lines[here] = _line(event)
            if event.value in own:
                self._problems.append(self._file.problem(here, f"already given on line {first_line}; keep one"))
            value = next(self._events)
            # In `{word}` the key is most likely a value, perhaps a secret, so the problem names only its place.
            is_lone_word = in_braces and isinstance(value, yaml.ScalarEvent) and value.value == "" and not value.style
            own[event.value] = self._value(value, place if is_lone_word else here)

        merged = own.pop("<<") if merges else []
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise self._fatal(event, "'<<' takes an alias of a mapping")
            for key, item in source.items():
                own.setdefault(key, item)
        return own

    def _fatal(self, event: Any, message: str) -> InvalidFile:
        return InvalidFile(Problem(self._file.path, _line(event), message))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _line_at(content: bytes, position: int) -> int:
    return content.count(b"\n", 0, position) + 1


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    """Never quotes the value, which may be a secret."""
    if error["type"] == "extra_forbidden":
        known = _keys_at(model, error["loc"][:-1])
        close = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
        return f"unknown key; did you mean {close[0]}?" if close else f"unknown key; use {', '.join(known)}"
    if error["type"] == "missing":
        return "is missing; add it"
    return _EXPECTED.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "should")


def _keys_at(model: Any, place: Place) -> list[str]:
    for step in place:
        is_section = isinstance(model, type) and issubclass(model, BaseModel)
        model = _unwrapped(model.model_fields[step].annotation if is_section else get_args(model)[-1])
    return list(model.model_fields)


def _unwrapped(kind: Any) -> Any:
    """`X | None` and `Annotated[X, ...]` add no step to an error's place."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = next(each for each in get_args(kind) if each is not NoneType)
    return kind
