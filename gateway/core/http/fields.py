"""The fields of a call, from its path, query and body: those that are refused and those that the gate reads."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any
from urllib.parse import unquote_plus

from msgspec import Struct

from gateway.core.http import paths
from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.core.text import fold

MAX_FORM_FIELDS = 100_000
MAX_DECODED = 2**21  # of all a form's names together, and of one value

ALWAYS_REFUSED = ("sudo", "_method")
# Where OAuth, GitLab and Gitea look for a credential that outranks the one in the header.
CREDENTIAL_FIELDS = ("access_token", "private_token", "token")
PROTOTYPE = "__proto__"  # JavaScript may find any field inside it

Pairs = list[tuple[str, Any]]
FieldPath = tuple[str, ...]

_MAX_STEPS = 100
_BRACKETS = re.compile(r"[\[\]]+")
# The names that appear when `;` separates fields too, as it does for older parsers.
_BESIDE_SEMICOLON = re.compile(r"(?<=;)[^&;=]++|(?<![^&])[^&;=]++(?=;)")
_LIKE_UNDERSCORE = str.maketrans(". ", "__")
_ANY_NESTING = re.compile(r"[.\[\]]+")
# A lone surrogate, as `read_json` leaves it, and what is invisible: some parsers drop these.
_DROPPED = re.compile(r"\\ud[0-9a-f]{3}|[\s\x00-\x1f\x7f\u200b-\u200f\ufeff\ud800-\udfff]")
_BETWEEN_WORDS = re.compile(r"(?<=[^_-])[_-]++(?=.)")
_NAME_IN_SEGMENT = re.compile(r"[;?&]([^;?&=]++)=")
_MAX_REMEMBERED = 200
_ABSENT = object()


class Fields(Struct):
    """Those of one place. `shadows` are names that only some parsers would see there."""

    pairs: Pairs = []
    shadows: list[str] = []
    is_form: bool = False  # so `a[b]` means b inside a
    is_encoded: bool = False  # values are decoded only when wanted, since that costs many times their size
    is_utf8: bool = True

    def decoded(self, value: Any) -> Any:
        if self.is_encoded:
            if len(value) > MAX_DECODED:
                raise Refusal(Reason.TOO_LARGE, f"A form's field that the gate reads may be {MAX_DECODED:,} bytes.")
            value = _decode(value)
        if not (self.is_utf8 or str(value).isascii()):
            raise ambiguous("A field that the gate reads is not ASCII, in a body whose charset is not UTF-8.")
        return value

    def decoded_pairs(self) -> Pairs:
        return [(name, self.decoded(value)) for name, value in self.pairs]


def read_form(text: str) -> Fields:
    """A query or a form body."""
    if text.count("&") + text.count(";") >= MAX_FORM_FIELDS:
        raise Refusal(Reason.TOO_LARGE, f"A form may hold {MAX_FORM_FIELDS:,} fields.")
    split = [pair.partition("=") for pair in text.split("&") if pair]
    shadows = _BESIDE_SEMICOLON.findall(text) if ";" in text else []
    if len(text) > MAX_DECODED and sum(len(name) for name, _, _ in split) + sum(map(len, shadows)) > MAX_DECODED:
        raise Refusal(Reason.TOO_LARGE, f"The names of a form's fields may add up to {MAX_DECODED:,} bytes.")
    pairs = [(_decode(name), value) for name, _, value in split]
    return Fields(pairs, [_decode(name) for name in shadows], is_form=True, is_encoded=True)


def read_parameters_of_path(parameters: dict[str, str]) -> Fields:
    """In `7;amount=9`, and in `7?amount=9` once a proxy has decoded it, some find a further field."""
    shadows = [name for value in parameters.values() if "=" in value for name in _NAME_IN_SEGMENT.findall(value)]
    return Fields(list(parameters.items()), shadows)


def _decode(text: str) -> str:
    return unquote_plus(text, errors="surrogateescape")


def _loosely(name: str) -> str:
    """Equal for names that some framework takes for the same."""
    return fold(name.partition("\0")[0].strip()).translate(_LIKE_UNDERSCORE)


def in_any_style(name: str) -> str:
    """Equal for `dry_run`, `dry-run` and `dryRun`, since many upstreams take one for another."""
    return _BETWEEN_WORDS.sub("", _DROPPED.sub("", fold(name.partition("\0")[0])))


def _steps(name: str) -> list[str]:
    return _BRACKETS.split(name.strip("[]"), _MAX_STEPS)


def _readings(name: str, is_form: bool) -> list[list[str]]:
    """Each path of steps that some framework could take `name` for."""
    if not is_form:
        return [[fold(name.partition("\0")[0])]]
    name = paths.fully_decoded(name)
    steps = [_loosely(step) for step in _steps(name)]
    if "[" in name and "]" not in name:  # PHP reads a bracket that is never closed as an underscore
        return [steps, [_loosely(name.replace("[", "_"))]]
    return [steps]


class FieldPolicy:
    """The names that one upstream refuses in a query and at the top of a body."""

    def __init__(self, refused: Iterable[str] = (), passed: Iterable[str] = ()) -> None:
        lifted = set(map(_loosely, passed)) - {"_method"}
        named = [name for name in ALWAYS_REFUSED if name not in lifted] + list(refused)
        self._refused = {spelling: name for name in named for spelling in (fold(name), _loosely(name))}
        self._credentials = set(CREDENTIAL_FIELDS) - lifted

    def check(self, fields: Fields, *, may_authenticate: bool) -> None:
        for name in [name for name, _ in fields.pairs] + fields.shadows:
            for steps in _readings(name, fields.is_form):
                spelling = steps[0]
                if spelling == "_method":
                    raise ambiguous("The field _method overrides the method.")
                if spelling in self._refused:
                    raise Refusal(Reason.PARAM_REFUSED, f"The field is {self._refused[spelling]}.")
                if may_authenticate and spelling in self._credentials:
                    raise ambiguous(
                        f"The field {spelling} could be taken for a second credential. "
                        "If it is none, an operator can list it in pass_params."
                    )


def pick(wanted: Iterable[FieldPath], places: Sequence[Fields], strictly: Collection[FieldPath] = ()) -> dict[str, Any]:
    """The values of the wanted fields that are present. Each must be given once, spelled exactly.

    One that is wanted `strictly` must not seem absent because it came in another style of naming or nesting, or
    because its parent came as a string or a list.
    """
    picked = {}
    named = [(place, tuple(map(itemgetter(0), place.pairs))) for place in places]
    for path in wanted:
        values: list[Any] = []
        for place, names in named:
            values += _values_at(path, place, names, path in strictly)
        if len(values) > 1:
            raise _given_twice(path)
        if values and values[0] is not _ABSENT:
            picked[".".join(path)] = values[0]
    return picked


def _values_at(path: FieldPath, place: Fields, names: tuple[str, ...], is_strict: bool) -> Iterable[Any]:
    if place.shadows and _overlapping(place.shadows, path, place.is_form, is_strict):
        raise _given_twice(path)
    # A tool's calls nearly always bring the same few names.
    find = _overlapping_remembered if sum(map(len, names)) + len(names) <= _MAX_REMEMBERED else _overlapping
    for position in find(names, path, place.is_form, is_strict):
        name, value = place.pairs[position]
        if place.is_form and name in (path[0] + "".join(f"[{step}]" for step in path[1:]), ".".join(path)):
            yield place.decoded(value)
        elif not place.is_form and name == path[0]:
            yield place.decoded(_descend(value, path, is_strict))
        else:
            raise _given_twice(path)


def _overlaps(name: str, path: FieldPath, is_form: bool, is_strict: bool) -> bool:
    """Whether some framework could take `name` for the field, for a part of it, or for what holds it."""
    loose_path = [_loosely(step) if is_form else fold(step) for step in path]
    if any(_either_leads(steps, loose_path) or steps == ["_".join(loose_path)] for steps in _readings(name, is_form)):
        return True
    if not is_strict:
        return False
    plain = paths.fully_decoded(name) if is_form else name
    steps = [in_any_style(step) for step in _ANY_NESTING.split(plain.strip(".[]"), _MAX_STEPS)]
    return PROTOTYPE in steps or _either_leads(steps, [in_any_style(step) for step in path])


def _overlapping(names: Iterable[str], path: FieldPath, is_form: bool, is_strict: bool) -> tuple[int, ...]:
    return tuple(
        position
        for position, name in enumerate(names)
        if (_overlaps_remembered if len(name) <= _MAX_REMEMBERED else _overlaps)(name, path, is_form, is_strict)
    )


_overlaps_remembered = lru_cache(maxsize=16384)(_overlaps)
_overlapping_remembered = lru_cache(maxsize=1024)(_overlapping)


def _either_leads(steps: list[str], others: list[str]) -> bool:
    return steps[: len(others)] == others[: len(steps)]


def _descend(value: Any, path: FieldPath, is_strict: bool) -> Any:
    spelling = in_any_style if is_strict else fold
    for step in path[1:]:
        if isinstance(value, str | list) and is_strict:
            raise ambiguous(f"What holds the field {'.'.join(path)} must be an object.")
        if not isinstance(value, dict):
            return _ABSENT
        if any(key != step and spelling(key) in (spelling(step), PROTOTYPE) for key in value):
            raise _given_twice(path)
        value = value.get(step, _ABSENT)
    return value


def _given_twice(path: FieldPath) -> Refusal:
    return ambiguous(f"The field {'.'.join(path)} is given twice, in two places, or in another spelling.")
