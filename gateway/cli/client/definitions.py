"""`remit definition`."""

from typing import Annotated, Any

import typer

from gateway.cli.client import api, options, output
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin, fail
from gateway.core.display import indented, visible

app = Commands("Review what MCP upstreams say of their tools.")

Tool = Annotated[str, typer.Argument(metavar="TOOL", autocompletion=options.pinned_tools)]


@app.command("list")
def list_definitions(as_json: AsJson = False) -> None:
    """List the pinned definitions, the changed ones first."""
    found = api.signed_in().items("/definitions")
    output.listing(found, as_json, ("tool", "changed", "pinned_at", "offered_at"), "Nothing is pinned yet.")


@app.command()
def show(tool: Tool, as_json: AsJson = False) -> None:
    """Show a definition, or how the upstream has changed it."""
    definition = api.signed_in().call("GET", api.path_of("definitions", tool))
    output.print_json(definition) if as_json else _print_in_full(definition)


@app.command()
def accept(
    tool: Tool,
    sha256: Annotated[
        str | None, typer.Option("--sha256", metavar="HASH", help="Of the offer that you read. A script must give it.")
    ] = None,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Show a change, and on your password serve it to agents."""
    client, path = api.signed_in(), api.path_of("definitions", tool)
    if sha256 is None:
        if as_json or password_stdin:  # then nobody reads the change before it is accepted
            fail(f"Name the offer with --sha256. 'remit definition show {visible(tool)}' prints it.", 2)
        definition = client.call("GET", path)
        _print_in_full(definition)
        sha256 = definition["offered_sha256"] or definition["pinned_sha256"]
    accepted = client.call_present("POST", f"{path}/accept", {"sha256": sha256}, password_stdin)
    output.done(accepted, as_json, "Accepted the new definition of {tool}. Agents get it within ten seconds.")


def _print_in_full(definition: Any) -> None:
    output.details(definition, False, ("tool", "pinned_at", "pinned_sha256", "offered_at", "offered_sha256"))
    if not definition["changed"]:
        typer.echo(f"\n{visible(indented(definition['pinned']))}")
    for difference in definition["differences"]:
        fixed = " (the catalogue file fixes this part, so accepting will not alter it)" * difference["fixed_by_file"]
        typer.secho(f"\n{visible(difference['field']) or 'The whole definition'}{fixed}", bold=True)
        for side, sign, colour in (("pinned", "-", "red"), ("offered", "+", "green")):
            for line in visible(indented(difference[side] or "")).splitlines():
                typer.secho(f"{sign} {line}", fg=colour)
