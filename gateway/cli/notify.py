"""`remit notify`: tries the file's destinations from the gateway's own host."""

import asyncio
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.help import Commands
from gateway.cli.host import DEFAULT_FILE, ConfigFile
from gateway.cli.terminal import AsJson, fail

if TYPE_CHECKING:
    from gateway.catalogue.destinations import Destination
    from gateway.catalogue.model import Config

NOTHING_TO_TEST = 2

app = Commands("Notifications of what needs a human.")


@app.command("test")
def send_test(
    organization: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one's destinations.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Send a test to each destination in the file. Exit status 1 if any fails, 2 if there is none."""
    from gateway.catalogue.load import load
    from gateway.cli import serving

    with serving.explained():
        loaded = load(config)
        chosen = _chosen(loaded, organization and organization.lower(), config)
        problems = _unknown_organizations(loaded, chosen)
        errors = asyncio.run(_try_each(chosen, loaded.settings.admin_url()))
    items = [
        {"organization": to.organization, "channel": to.channel, "place": to.place, "sent": not error, "error": error}
        for to, error in zip(chosen, errors, strict=True)
    ]
    if as_json:
        typer.echo(json.dumps({"items": items, "problems": problems}))
    else:
        for item in items:
            result = "sent" if item["sent"] else f"failed: {item['error']}"
            typer.echo(f"{item['place']}: {item['channel']} of {item['organization']}: {result}")
        for problem in problems:
            typer.echo(problem, err=True)
    if problems or any(errors):
        raise typer.Exit(1)


def _chosen(config: Config, organization: str | None, path: Path) -> list[Destination]:
    chosen = [destination for destination in config.destinations if organization in (None, destination.organization)]
    if not chosen:
        whose = f" for {organization}" if organization else ""
        fail(f"{path} names no destination{whose}. Add one under 'notify:'.", NOTHING_TO_TEST)
    return chosen


def _unknown_organizations(config: Config, chosen: list[Destination]) -> list[str]:
    """A destination under a misspelt name would take the test, and then never hear again."""
    from gateway.cli import serving
    from gateway.store import organizations
    from gateway.store.database import DatabaseProblem, Unavailable

    try:
        everyone = serving.with_database(config, organizations.everyone)
    except (DatabaseProblem, Unavailable) as problem:
        return [f"The organizations' names could not be checked. {problem}"]
    unknown = config.destinations.unknown_names([organization.name for organization in everyone])
    return [str(problem) for name, problem in unknown.items() if any(to.organization == name for to in chosen)]


async def _try_each(destinations: list[Destination], admin_url: str) -> list[str | None]:
    from gateway.jobs import messages, sending

    attempts = (sending.send(to, messages.trial(to.organization, admin_url)) for to in destinations)
    return [failure.why if failure else None for failure in await asyncio.gather(*attempts)]
