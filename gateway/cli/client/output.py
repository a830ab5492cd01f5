"""Tables for people and JSON for scripts. What an agent or another person wrote stays plain text in both."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import typer

from gateway.core.display import visible

_FIELD = re.compile(r"\{(\w+)\}")
_LABELS = {
    "id": "ID",
    "agent_key": "Agent",
    "delegator_email": "Owner",
    "writes_enabled": "Writes",
    "pinned_sha256": "Pinned SHA-256",
    "offered_sha256": "Offered SHA-256",
}
_WRAPPING = ("delegation", "permissions", "purpose", "routes")
_UNITS = ((86400, "d"), (3600, "h"), (60, "m"))


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def done(result: Any, as_json: bool, sentence: str) -> None:
    """`sentence` may name the result's fields in braces."""
    if as_json:
        print_json(result)
    else:
        typer.echo(_FIELD.sub(lambda field: shown(field[1], result[field[1]]), sentence))


def listing(items: Iterable[Any], as_json: bool, columns: Sequence[str], if_none: str) -> None:
    """A table at a terminal; into a pipe, one line for each item, with tabs between its fields."""
    items = list(items)
    if as_json:
        print_json(items)
    elif not items:
        typer.echo(visible(if_none), err=True)
    elif sys.stdout.isatty():
        from gateway.cli.client import tables  # Rich is slow to import, and scripts do not need it

        rows = [[_briefly(column, item[column]) for column in columns] for item in items]
        tables.print_table(list(map(_label, columns)), rows, [column in _WRAPPING for column in columns])
    else:
        typer.echo("\n".join("\t".join(shown(column, item[column]) for column in columns) for item in items))


def details(item: Any, as_json: bool, fields: Sequence[str]) -> None:
    if as_json:
        print_json(item)
        return
    pairs = [(_label(name), shown(name, item[name])) for name in fields]
    if sys.stdout.isatty():
        from gateway.cli.client import tables

        tables.print_pairs(pairs)
    else:
        typer.echo("\n".join(map("\t".join, pairs)))


def shown(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        value = ", ".join(value)
    if isinstance(value, str) and (name == "at" or name.endswith("_at")):
        with suppress(ValueError):
            return f"{datetime.fromisoformat(value).astimezone():%Y-%m-%d %H:%M %Z}"
    return visible(str(value)).replace("\n", " ").replace("\t", " ") if value not in (None, "") else "-"


def with_state(item: dict[str, Any]) -> dict[str, Any]:
    """For anything that expires and can be revoked or ended."""
    if item.get("revoked_at") or item.get("ended_at"):
        return item | {"state": "revoked" if "revoked_at" in item else "ended"}
    return item | {"state": "live" if datetime.fromisoformat(item["expires_at"]) > datetime.now(UTC) else "expired"}


def _label(name: str) -> str:
    return _LABELS.get(name) or name.removesuffix("_at").replace("_", " ").capitalize()


def _briefly(name: str, value: object) -> str:
    """A time as its distance from now, which takes a third of the room."""
    if not (name.endswith("_at") and isinstance(value, str)):
        return shown(name, value)
    ahead = (datetime.fromisoformat(value) - datetime.now(UTC)).total_seconds()
    size, unit = next(((size, unit) for size, unit in _UNITS if abs(ahead) >= 2 * size), (1, "s"))
    length = f"{abs(ahead) / size:.0f}{unit}"
    return f"in {length}" if ahead > 0 else f"{length} ago"
