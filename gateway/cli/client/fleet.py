"""`remit agent apply`: agents set from a file, with the difference shown first."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway.cli.client import api, output
from gateway.cli.client.options import Yes
from gateway.cli.terminal import AsJson, PasswordStdin, confirm, fail

if TYPE_CHECKING:
    from gateway.catalogue.agents_file import AgentsFile

_LISTS = (
    ("tools_added", "+ tool", "green"),
    ("tools_removed", "- tool", "red"),
    ("delegation_added", "+ permission", "green"),
    ("delegation_removed", "- permission", "red"),
)


def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="YAML with 'agents:'. Others are left alone.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the difference.")] = False,
    yes: Yes = False,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Set agents from a file.

    It shows the difference, asks for your password once if anything widens, and makes all changes or none.
    """
    from gateway.catalogue.agents_file import AgentsFile  # YAML and pydantic are slow to import
    from gateway.catalogue.problems import InvalidFile

    try:
        wanted = AgentsFile(file)
        client = api.signed_in()
        plan = _plan_from(client, wanted)
    except InvalidFile as invalid:
        fail(invalid, 2)
    _print_plan(plan, to_standard_error=as_json)
    applied = bool(plan["differences"]) and not dry_run
    if applied:
        # Giving a password is answer enough.
        confirm("Apply this?", yes or password_stdin or plan["needs_presence"])
        carry_out(client, wanted.agents, plan, password_stdin)
    unapplied = "Nothing was changed." if plan["differences"] else "The agents are as the file says."
    output.done(plan | {"applied": applied}, as_json, "Applied." if applied else unapplied)


def plan_for(client: api.Client, agents: list[dict[str, Any]]) -> Any:
    return client.call("PUT", "/agents", {"agents": agents, "dry_run": True})


def carry_out(client: api.Client, agents: list[dict[str, Any]], plan: Any, password_stdin: bool) -> None:
    presence = api.presence(password_stdin) if plan["needs_presence"] else None
    client.call("PUT", "/agents", {"agents": agents, "plan_id": plan["id"], "presence": presence})


def _plan_from(client: api.Client, file: AgentsFile) -> Any:
    try:
        return plan_for(client, file.agents)
    except api.Refused as refused:
        if refused.reason == "unknown_tool":  # the gateway names only the first, and knows no lines
            declared = {agent["agent_key"]: agent["tools"] for agent in client.items("/agents", all=True)}
            offered = client.call("GET", "/tools")["items"]
            file.require_known_tools([name for tool in offered for name in (tool["name"], *tool["groups"])], declared)
        raise


def _print_plan(plan: Any, to_standard_error: bool) -> None:
    for difference in plan["differences"]:
        heading = f"{'+' if difference['new'] else '~'} {difference['agent_key']}"
        typer.secho(f"{heading}, for {difference['owner'] or 'nobody'}", bold=True, err=to_standard_error)
        for field, label, colour in _LISTS:
            for name in difference[field]:
                typer.secho(f"    {label} {name}", fg=colour, err=to_standard_error)
        for field in ("display_name", "description"):
            if difference[field] is not None:
                typer.echo(f"    ~ {field}: {output.shown(field, difference[field])}", err=to_standard_error)
