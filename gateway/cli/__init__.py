"""The `remit` command. A command imports the server only when it runs one, so the others start quickly."""

import sys

import typer

from gateway.cli import host
from gateway.cli.client import account, agents, api, approvals, launch, people
from gateway.core.display import visible

app = typer.Typer(
    help="Holds AI agents to a slice of one human's present authority.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(host.app)
app.add_typer(account.app)
app.add_typer(launch.app)
app.command("tools")(agents.list_tools)
app.add_typer(agents.app, name="agent")
app.add_typer(approvals.app, name="approval")
app.add_typer(people.user, name="user")
app.add_typer(people.role, name="role")


def main() -> None:
    try:
        app(prog_name="remit")
    except api.Refused as refused:
        typer.echo(visible(str(refused)), err=True)
        if refused.reason == "unauthenticated":
            typer.echo("Run 'remit login', or check REMIT_TOKEN and REMIT_LAUNCHER_KEY.", err=True)
        sys.exit(refused.exit_code)
