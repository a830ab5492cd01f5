"""The commands that run where the file and the database are."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.client import output, saved
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin, ask_password, fail

if TYPE_CHECKING:
    from gateway.control.host import Founded

app = Commands()

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The settings and the catalogue.")]
DEFAULT_FILE = Path("remit.yaml")


@app.command()
def init(
    admin: Annotated[str, typer.Option(metavar="EMAIL", help="The first admin's address.")],
    organization: Annotated[str, typer.Option(metavar="NAME", help="Run it again to add another.")] = "default",
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Create an organization and its first admin.

    It writes a starter file if there is none, and signs you in.
    """
    from gateway.cli import serving

    with serving.explained():
        email, name = serving.checked_names(admin, organization)
        password = ask_password(f"Choose a password for {email}", password_stdin, twice=True)
        founded, admin_url = serving.found(config, name, email, password)
    if not as_json:
        typer.echo(f"Created the organization {name}, with {email} as its admin.")
    _hand_over(founded, admin_url, as_json)
    if not as_json:
        typer.echo(f"Next: describe an upstream in {config}, then run 'remit serve'.")


@app.command()
def restore_admin(
    email: Annotated[str, typer.Option("--email", metavar="EMAIL", help="They are added if they are not there.")],
    organization: Annotated[str, typer.Option(metavar="NAME", help="Which one they administer.")] = "default",
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Let a locked-out admin back in, with a new password.

    Their earlier tokens and sign-ins are revoked, and it is recorded in the trail.
    """
    from gateway.cli import serving

    with serving.explained():
        email, name = serving.checked_names(email, organization)
        password = ask_password(f"Choose a new password for {email}", password_stdin, twice=True)
        restored, admin_url = serving.restore_admin(config, name, email, password)
    if not as_json:
        typer.echo(f"{email} is an admin of {name}. Their earlier tokens and sign-ins are revoked.")
    _hand_over(restored, admin_url, as_json)


def _hand_over(admin: Founded, admin_url: str, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(asdict(admin)))
        return
    typer.echo(f"Your API token, shown this once:\n\n  REMIT_TOKEN={admin.token}\n")
    saved.remember(admin_url, admin.token)
    typer.echo(f"It is kept in {saved.path()}, so the other commands are signed in to {admin_url}.")


@app.command()
def serve(
    workers: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="How many processes answer calls.")] = 1,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Run the gateway.

    SIGHUP reloads the catalogue; SIGTERM drains and stops.
    """
    from gateway.cli import serving

    with serving.explained():
        serving.serve(config, workers)


@app.command()
def check(as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> None:
    """Check the file, without a database."""
    from gateway.catalogue.load import load
    from gateway.catalogue.problems import InvalidFile

    try:
        upstreams = load(config).upstreams.values()
    except InvalidFile as invalid:
        fail(invalid)
    if as_json:
        output.print_json({"upstreams": [{"name": known.name, "tools": len(known.endpoints)} for known in upstreams]})
        return
    for upstream in upstreams:
        typer.echo(f"{upstream.name}: {len(upstream.endpoints)} tool{'' if len(upstream.endpoints) == 1 else 's'}")
    typer.echo("The file is valid." if upstreams else "The file is valid, but names no upstream yet.")


@app.command()
def migrate(
    show_service_url: Annotated[
        bool, typer.Option("--show-service-url", help="Print a database_url for the weak role, with its password.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Bring the database's schema up to date."""
    from gateway.cli import serving

    with serving.explained():
        applied, service_url = serving.apply_migrations(config, show_service_url)
    if as_json:
        output.print_json({"applied": applied} | ({"service_url": service_url} if show_service_url else {}))
        return
    typer.echo("\n".join(f"Applied {name}." for name in applied) or "The schema is up to date.", err=show_service_url)
    if show_service_url:
        typer.echo(service_url)


@app.command()
def demo() -> None:
    """Watch a scripted agent meet a throwaway gateway.

    You approve one of its calls in the browser.
    """
    from gateway.cli import serving
    from gateway.cli.demo import run

    with serving.explained():
        run.run()
