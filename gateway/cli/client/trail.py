"""`remit trail`."""

from typing import Annotated

import typer

from gateway.cli.client import api, output, trail_export, trail_verify
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson
from gateway.core.display import visible

app = Commands("Export, verify and explain the trail.")
app.command()(trail_export.export)
app.command()(trail_verify.verify)


@app.command()
def explain(decision_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Say why a call was allowed or refused."""
    found = api.signed_in().call("GET", api.path_of("decisions", decision_id, "explanation"))
    if as_json:
        output.print_json(found)
        return
    typer.echo(visible(found["summary"]))
    for section in found["sections"]:
        typer.secho(visible(f"\n{section['title']}"), bold=True)
        typer.echo(visible("\n".join(f"  {sentence}" for sentence in section["sentences"])))
