"""`remit import`: prints a catalogue, made from what an upstream says of itself."""

import asyncio
import logging
from typing import Annotated

import typer

from gateway.cli.help import Commands
from gateway.cli.terminal import fail

app = Commands("Print a catalogue for an upstream, to review.")


@app.command("mcp")
def import_mcp(
    target: Annotated[list[str], typer.Argument(metavar="URL | -- COMMAND...")],
    name: Annotated[str, typer.Option(metavar="UPSTREAM", help="Its name in the catalogue.")],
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
    from gateway.importers.drafts import CannotImport
    from gateway.importers.writing import Unwritable

    logging.getLogger("remit").addHandler(logging.NullHandler())  # a failure is told once, in words
    try:
        source = mcp_source.source_of(name, target, headers or (), variables or ())
        draft = mcp.draft(source, asyncio.run(mcp_source.offer_of(source.peer)))
    except CannotImport as failure:
        fail(failure)
    except Unwritable as failure:
        fail(f"The catalogue cannot be written: {failure}.")
    typer.echo(draft.text.encode(), nl=False)  # the file is UTF-8, whatever the locale
    for warning in draft.warnings:
        typer.echo(warning, err=True)
    advice = ", and uncomment the lines for its secrets" if source.to_add else ""
    typer.echo(f"{name}: {draft.tool_count} tool{'' if draft.tool_count == 1 else 's'}. Review each{advice}.", err=True)
