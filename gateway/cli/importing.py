"""`remit import`: prints a catalogue, made from what an upstream says of itself."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.help import Commands
from gateway.cli.terminal import fail

if TYPE_CHECKING:
    from gateway.importers.drafts import Draft

app = Commands("Print a catalogue for an upstream, to review.")


Name = Annotated[str, typer.Option(metavar="UPSTREAM", help="Its name in the catalogue.")]


@app.command("openapi")
def import_openapi(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    name: Name,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Where the API is. By default, where FILE says.")
    ] = None,
    update: Annotated[
        Path | None, typer.Option(metavar="CATALOGUE", help="Print this file, with the operations that it lacks.")
    ] = None,
    folders: Annotated[
        list[Path] | None, typer.Option("--allow-folder", metavar="FOLDER", help="Follow references into this folder.")
    ] = None,
    origins: Annotated[
        list[str] | None, typer.Option("--allow-origin", metavar="URL", help="Fetch references from this origin.")
    ] = None,
) -> None:
    """Make tools of a Swagger 2.0 or OpenAPI 3 description.

    FILE is JSON or YAML. Unless you allow more, references are followed only within its folder.
    """
    from gateway.importers.openapi import catalogue, updating
    from gateway.importers.openapi.documents import Documents

    if url and update:
        fail("--update keeps the catalogue's url. Leave out --url, and edit the file.", 2)
    with _failing_in_words():
        documents = Documents(file, folders or (), origins or ())
        draft = updating.draft(documents, name, update) if update else catalogue.draft(documents, name, url)
    _print(draft, name, "Review each effect, and each comment that opens with 'Review:'.")


@app.command("mcp")
def import_mcp(
    target: Annotated[list[str], typer.Argument(metavar="URL | -- COMMAND...")],
    name: Name,
    headers: Annotated[
        list[str] | None, typer.Option("--header", metavar="'NAME: VALUE'", help="Send this header to the URL.")
    ] = None,
    variables: Annotated[
        list[str] | None, typer.Option("--env", metavar="NAME", help="Pass this variable of yours to the command.")
    ] = None,
) -> None:
    """List an MCP server's tools, prompts and resources.

    Each effect is the server's own claim, so review the result. No header's or variable's value is written.
    The URL and the command are written as given, and may name variables as the file does.
    """
    from gateway.importers import mcp, mcp_source

    logging.getLogger("remit").addHandler(logging.NullHandler())  # a failure is told once, in words
    with _failing_in_words():
        source = mcp_source.source_of(name, target, headers or (), variables or ())
        draft = mcp.draft(source, asyncio.run(mcp_source.offer_of(source.peer)))
    _print(draft, name, f"Review each{', and uncomment the lines for its secrets' if source.to_add else ''}.")


@contextmanager
def _failing_in_words() -> Iterator[None]:
    from gateway.catalogue.problems import InvalidFile
    from gateway.importers.drafts import CannotImport
    from gateway.importers.writing import Unwritable, on_one_line

    try:
        yield
    except CannotImport as failure:
        fail(on_one_line(str(failure)))
    except InvalidFile as invalid:
        fail("\n".join(on_one_line(str(problem)) for problem in invalid.problems[:20]))
    except Unwritable as failure:
        fail(f"The catalogue cannot be written: {failure}.")


def _print(draft: Draft, name: str, advice: str) -> None:
    typer.echo(draft.text.encode(), nl=False)  # the file is UTF-8, whatever the locale
    for warning in draft.warnings:
        typer.echo(warning, err=True)
    typer.echo(f"{name}: {draft.tool_count} tool{'' if draft.tool_count == 1 else 's'}. {advice}", err=True)
