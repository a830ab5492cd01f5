"""Tables for people and JSON for scripts. What an agent or another person wrote stays plain text in both."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import typer

from gateway.core.display import visible

_UNWRAPPED = 100_000


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def done(result: Any, as_json: bool, sentence: str) -> None:
    """`sentence` may name the result's fields in braces."""
    if as_json:
        print_json(result)
    else:
        typer.echo(sentence.format_map({name: shown(name, value) for name, value in result.items()}))


def listing(items: Iterable[Any], as_json: bool, columns: Sequence[str]) -> None:
    items = list(items)
    if as_json:
        print_json(items)
    elif items:
        rows = [[shown(column, item[column]) for column in columns] for item in items]
        _table([column.replace("_", " ").upper() for column in columns], rows)
    else:
        typer.echo("None.", err=True)


def details(item: Any, as_json: bool, fields: Sequence[str]) -> None:
    if as_json:
        print_json(item)
    else:
        _table(None, [[name.replace("_", " ").capitalize(), shown(name, item[name])] for name in fields])


def shown(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        value = ", ".join(value)
    if isinstance(value, str) and (name == "at" or name.endswith("_at")):
        with suppress(ValueError):
            return f"{datetime.fromisoformat(value).astimezone():%Y-%m-%d %H:%M %Z}"
    return visible(str(value)).replace("\n", " ") if value not in (None, "") else "-"


def with_state(item: dict[str, Any]) -> dict[str, Any]:
    """For anything that expires and can be revoked or ended."""
    if item.get("revoked_at") or item.get("ended_at"):
        return item | {"state": "revoked" if "revoked_at" in item else "ended"}
    return item | {"state": "live" if datetime.fromisoformat(item["expires_at"]) > datetime.now(UTC) else "expired"}


def _table(headings: list[str] | None, rows: list[list[str]]) -> None:
    from rich.console import Console  # slow to import, and scripts do not need it
    from rich.table import Column, Table
    from rich.text import Text

    # Ids are for copying, so they are never folded.
    columns = [Column(name, overflow="fold", no_wrap=name == "ID") for name in headings or ("", "")]
    table = Table(*columns, box=None, pad_edge=False, show_header=headings is not None)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else _UNWRAPPED).print(table)
