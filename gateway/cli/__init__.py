"""The `remit` command. A command imports the server only when it runs one, so the others start quickly."""

import typer

from gateway.cli import host

app = typer.Typer(
    help="Holds AI agents to a slice of one human's present authority.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.add_typer(host.app)


def main() -> None:
    app(prog_name="remit")
