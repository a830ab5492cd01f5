"""The `remit` command. A command imports the server only when it runs one, so the others start quickly."""

from typing import Annotated, Any, ClassVar

import typer

from gateway.cli import backups, host, importing, notify, sealing
from gateway.cli.client import account, agents, api, approvals, definitions, launch, people, trail
from gateway.cli.help import Commands, Group
from gateway.cli.history.commands import replay
from gateway.cli.terminal import fail
from gateway.core.display import visible


class _Remit(Group):
    sections: ClassVar = {
        "Running a gateway": "init import serve check migrate notify backup restore restore-admin demo",
        "Agents": "agent tools definition approval run token",
        "The trail": "trail replay",
        "People": "user role directory-token",
        "Your account": "login logout whoami password api-token",
    }

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except api.Refused as refused:
            mend = "\nRun 'remit login', or check REMIT_TOKEN and REMIT_LAUNCHER_KEY."
            fail(visible(str(refused)) + (mend if refused.reason == "unauthenticated" else ""), refused.exit_code)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to import

        typer.echo(f"remit {version('remit-gateway')}")
        raise typer.Exit


app = Commands(
    "Holds AI agents to a slice of one human's present authority.",
    _Remit,
    epilog="REMIT_URL names the gateway's admin listener. REMIT_TOKEN stands in for 'remit login'.",
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
app.add_typer(host.app)
app.add_typer(backups.app)
app.add_typer(account.app)
app.add_typer(launch.app)
app.command("tools")(agents.list_tools)
app.command()(replay)
app.add_typer(agents.app, name="agent")
app.add_typer(approvals.app, name="approval")
app.add_typer(definitions.app, name="definition")
app.add_typer(importing.app, name="import")
app.add_typer(notify.app, name="notify")
app.add_typer(people.user, name="user")
app.add_typer(people.role, name="role")
app.add_typer(people.directory_token, name="directory-token")
trail.app.add_typer(sealing.app)
app.add_typer(trail.app, name="trail")


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="remit")
