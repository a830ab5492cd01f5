"""`remit agent connect`."""

from typing import Annotated

import typer

from gateway.cli.client import api, output
from gateway.cli.client.options import AgentKey
from gateway.cli.terminal import AsJson
from gateway.core.client_configuration import McpClient


def connect(
    agent: AgentKey,
    client: Annotated[
        McpClient | None,
        typer.Option(metavar="NAME", help="claude-code, cursor, vscode or openai-agents. By default, all four."),
    ] = None,
    upstream: Annotated[
        str | None, typer.Option(metavar="NAME", help="Offer only this one's tools, under their own names.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print configuration for an MCP client.

    It holds no secret. With --client, standard output is only the file's text.
    """
    found = api.signed_in().call("GET", api.path_of("agents", agent, "mcp-clients"), upstream=upstream)["items"]
    chosen = [configuration for configuration in found if client in (None, configuration["client"])]
    if as_json:
        output.print_json(chosen)
        return
    aside = client is not None
    for configuration in chosen:
        typer.secho(f"{configuration['title']}: add this to {configuration['file']}\n", bold=True, err=aside)
        typer.echo(configuration["text"])
        typer.echo(f"\n{configuration['advice']}\n\n  {configuration['command']}\n", err=aside)
