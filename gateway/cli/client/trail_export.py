"""`remit trail export`, and the stream that `verify` reads too."""

import json
import sys
import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from http.client import HTTPException
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from gateway.cli.client import api
from gateway.cli.terminal import fail
from gateway.core.moments import parse_span

_PIECE_BYTES = 2**18
_UNREACHABLE = 503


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
    begun: list[bytes] = []
    with _Downloader.signed_in().open(f"/trail/export?{urlencode({'format': form, **times})}") as reply:
        try:
            # Not readline, which takes a stream that broke off for one that ended.
            while piece := reply.read1(_PIECE_BYTES):
                *ends, rest = piece.split(b"\n")
                for end in ends:
                    yield b"".join([*begun, end, b"\n"])
                    begun.clear()
                begun.append(rest)
        except (OSError, HTTPException):
            raise api.Refused(
                _UNREACHABLE, "cut_short", "The export broke off, and is incomplete. Try again."
            ) from None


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


class _Downloader(api.Client):
    @classmethod
    def signed_in(cls) -> "_Downloader":
        client = api.signed_in()
        return cls(client.base, client.bearer, client.awaits_start)

    def open(self, path: str) -> Any:
        request = urllib.request.Request(self.base + path)  # noqa: S310
        request.add_unredirected_header("Authorization", f"Bearer {self.bearer}")
        try:
            reply = self._open(request)
            if reply.headers.get_content_type() in ("application/x-ndjson", "text/csv"):
                return reply
            reply.close()
        except urllib.error.HTTPError as refusal:
            with suppress(ValueError, LookupError, TypeError, OSError, HTTPException):
                said = json.load(refusal)
                raise api.Refused(refusal.code, said["reason"], said["error"]) from None
        except (OSError, HTTPException):
            pass
        mend = "Is 'remit serve' running? REMIT_URL names the admin listener."
        raise api.Refused(_UNREACHABLE, "unreachable", f"Cannot get an export from {self._origin}.\n{mend}")
