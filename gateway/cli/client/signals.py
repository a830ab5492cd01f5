"""`remit agent signals`, `review` and `schedule`."""

from typing import Annotated, Any

import typer

from gateway.cli.client import api, output
from gateway.cli.client.options import AgentKey, Id, Note
from gateway.cli.terminal import AsJson, PasswordStdin, fail

SCHEDULE_HELP = "When its calls are expected, as in 'Mon-Fri 08:00-18:00 Europe/Berlin'."


def signals(
    agent: AgentKey,
    active: Annotated[bool, typer.Option("--active", help="Only unreviewed ones of the last 24 hours.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what was unusual in its calls."""
    found = map(_with_state, api.signed_in().items(api.path_of("agents", agent, "signals"), active=active))
    output.listing(found, as_json, ("id", "kind", "state", "last_seen_at", "summary"), "No signals.")


def review(agent: AgentKey, signal: Id, note: Note = None, as_json: AsJson = False) -> None:
    """Mark a signal as reviewed."""
    reviewed = api.signed_in().call("POST", api.path_of("agents", agent, "signals", signal, "review"), {"note": note})
    output.done(reviewed, as_json, "Reviewed: {summary}")


def schedule(
    agent: AgentKey,
    when: Annotated[str | None, typer.Argument(metavar="SCHEDULE", help=SCHEDULE_HELP)] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Expect its calls at any time.")] = False,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Say when its calls are expected. Others raise a signal."""
    if bool(when) == remove:
        fail("Give a schedule, such as 'Mon-Fri 08:00-18:00 Europe/Berlin', or --remove.", 2)
    path = api.path_of("agents", agent, "schedule")
    changed = api.signed_in().call_present("PUT", path, {"schedule": when}, password_stdin)
    output.done(changed, as_json, "{agent_key} has no schedule." if remove else "{agent_key} is expected {schedule}.")


def _with_state(signal: dict[str, Any]) -> dict[str, Any]:
    return signal | {"state": "active" if signal["active"] else "reviewed" if signal["reviewed_at"] else "lapsed"}
