"""Records as CSV that a spreadsheet will not run."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from gateway.core.reasons import Verdict
from gateway.core.seals.records import read_record
from gateway.core.text import storable

COLUMNS = (
    "at",
    "id",
    "kind",
    "agent_id",
    "agent",
    "person",
    "tool",
    "resource",
    "verdict",
    "reason",
    "calls",
    "detail",
)

# Where `;` or a tab is the separator, a cell may begin there too, whatever the quotes say.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s\x00-\x1f\ufeff"]{0,64}[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_LEADING_SPACE = re.compile(r"^(?=[\s\x00-\x1f\ufeff])")


def heading() -> bytes:
    """With the mark that Excel needs to read the file as UTF-8."""
    return "\ufeff".encode() + _written([COLUMNS])


def rows(lines: Iterable[bytes]) -> bytes:
    return _written(map(_cells, lines))


def _cells(line: bytes) -> Sequence[object]:
    record, detail = read_record(line)
    parsed = None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(detail)
    agent = _at(parsed, "facts", "agent", "key")
    verdict = record.verdict
    calls: object = 1 if record.kind == "decision" else None
    if record.kind == "repeats":
        agent, verdict, calls = _at(parsed, "agent_key"), Verdict.DENY, _at(parsed, "calls")
    person = _at(parsed, "facts", "delegator", "email") or _at(parsed, "by", "name")
    what = record.tool, _at(parsed, "call", "resource"), verdict, record.reason, calls
    return record.at, record.id, record.kind, record.agent_id, agent, person, *what, detail.decode()


def _at(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _written(table: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_inert(cell) for cell in row] for row in table)
    return text.getvalue().encode()


def _inert(cell: object) -> str:
    return _FORMULA.sub("'", _LEADING_SPACE.sub("'", "" if cell is None else storable(str(cell))))
