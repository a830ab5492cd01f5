"""`remit trail export`, and the stream that `verify` reads too."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.client import api
from gateway.cli.terminal import fail
from gateway.core.moments import parse_span


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


def span(text: str) -> tuple[datetime, datetime]:
    try:
        return parse_span(text, datetime.now(UTC))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


Since = Annotated[
    datetime | None,
    typer.Option(parser=lambda text: span(text)[0], metavar="WHEN", help="A month, a day, a time in UTC, or 7d."),
]
Until = Annotated[
    datetime | None,
    typer.Option(parser=lambda text: span(text)[1], metavar="WHEN", help="Likewise. A day or a month is included."),
]


def export(
    since: Since = None,
    until: Until = None,
    form: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="Only jsonl has the seals, and can be verified.")
    ] = Format.JSONL,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Print the trail with its seals, or as CSV."""
    if as_json and form is Format.CSV:
        fail("Choose either --json or --format csv.", 2)
    lines = exported_lines(since, until, form)
    try:
        for line in lines if sys.stdout.isatty() else with_progress(lines, "Exporting"):
            sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(f"Cannot write the export: {error.strerror}.")


def exported_lines(since: datetime | None, until: datetime | None, form: Format) -> Iterator[bytes]:
    """Raises Refused, also if the stream breaks off."""
    times = {name: moment.isoformat() for name, moment in (("since", since), ("until", until)) if moment}
    return api.signed_in().stream("/trail/export", format=form, **times)


def with_progress(lines: Iterable[bytes], title: str) -> Iterator[bytes]:
    """A bar on a terminal's standard error, which moves a seal at a time."""
    if not sys.stderr.isatty():
        yield from lines
        return
    from rich.console import Console  # slow to import, and scripts do not need it
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task(title, total=None)
        for number, line in enumerate(lines):
            if number == 0:
                with suppress(ValueError, LookupError, TypeError):
                    header = json.loads(line)["body"]
                    first = header["after"]["number"] if header["after"] else 0
                    progress.update(task, total=header["last"]["number"] - first)
            elif line.startswith(b'{"type":"seal"'):
                progress.advance(task)
            yield line
