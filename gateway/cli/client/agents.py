"""`remit agent`: registering agents, changing what they may do, and stopping them."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar

import typer

from gateway.cli.client import api, connect, credentials, fleet, options, output, signals
from gateway.cli.client.options import AgentKey, Life, Note, Writes, Yes
from gateway.cli.client.people import Person, person_id
from gateway.cli.help import Commands, Group
from gateway.cli.history.commands import suggest
from gateway.cli.terminal import AsJson, PasswordStdin, confirm, fail


class _Agent(Group):
    sections: ClassVar = {
        "Registering": "create connect apply list show edit reassign",
        "What it may do": "grant withdraw disable enable suggest",
        "What it holds": "credential launcher-key session",
        "Watching it": "signals review schedule",
        "Stopping it": "suspend resume quarantine lift revoke",
    }


app = Commands("Register agents, change what they may do, and stop them.", _Agent)
app.command()(fleet.apply)
app.command()(connect.connect)
app.command()(suggest)
app.command()(signals.signals)
app.command()(signals.review)
app.command()(signals.schedule)
app.add_typer(credentials.credential, name="credential")
app.add_typer(credentials.launcher_key, name="launcher-key")
app.add_typer(credentials.session, name="session")

Tools = Annotated[
    list[str] | None,
    typer.Option(
        "--tool",
        metavar="TOOL",
        help="A tool, a group, or a pattern such as 'crm_*'. Repeatable.",
        autocompletion=options.tool_names,
    ),
]
ToolName = Annotated[str, typer.Argument(metavar="TOOL", autocompletion=options.tool_names)]
Delegation = Annotated[
    list[str] | None,
    typer.Option("--delegate", metavar="PERMISSION", help="A permission, such as crm:read. Repeatable."),
]
DisplayName = Annotated[str | None, typer.Option("--name", metavar="TEXT", help="A name for people to read.")]
Description = Annotated[str | None, typer.Option(metavar="TEXT", help="What the agent is for.")]
_NO_AGENTS = "No agents. Register one with 'remit agent create'."
_MAY_NOW = "{agent_key}\n  Tools       {tools}\n  Delegation  {delegation}"


@app.command()
def create(
    key: Annotated[
        str, typer.Argument(metavar="KEY", help="The agent's name, such as triage-bot. It is never changed or reused.")
    ],
    tools: Tools = None,
    delegation: Annotated[
        list[str] | None,
        typer.Option(
            "--delegate", metavar="PERMISSION", help="A permission to delegate. By default, those that the tools need."
        ),
    ] = None,
    purpose: Annotated[str, typer.Option(metavar="TEXT", help="What its first session is for.")] = "First run",
    writes: Writes = False,
    life: Life = None,
    display_name: DisplayName = None,
    description: Description = None,
    schedule: Annotated[str | None, typer.Option(metavar="TEXT", help=signals.SCHEDULE_HELP)] = None,
    ci: Annotated[bool, typer.Option("--ci", help="It is a CI job.")] = False,
    unowned: Annotated[bool, typer.Option("--unowned", help="Only reserve the key; for operators.")] = False,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Register an agent, and print a URL and a key to paste.

    It mints a credential and opens a session too.
    """
    client = api.signed_in()
    chosen = matching_tools(client, tools)
    needed = [] if unowned else sorted(_needed_by(chosen))
    wanted = {
        "agent_key": key,
        "kind": "ci" if ci else "agent",
        "display_name": display_name,
        "description": description,
        "tools": [tool["name"] for tool in chosen],
        "delegation": needed if delegation is None else options.split(delegation),
        "unowned": unowned,
        "schedule": schedule,
    }
    agent = client.call_present("POST", "/agents", wanted, password_stdin)
    if not as_json:
        output.done(agent, as_json, f"Registered {_MAY_NOW}")
    credential = None if unowned else credentials.mint(client, key, options.Kind.WORKLOAD, writes, life, purpose)
    if as_json:
        output.print_json(agent | {"credential": credential})
    elif credential:
        credentials.print_to_paste(credential, chosen)


@app.command("list")
def list_agents(
    everyones: Annotated[bool, typer.Option("--all", help="Everyone's; for operators.")] = False,
    as_json: AsJson = False,
) -> None:
    """List your agents."""
    found = map(_with_state, api.signed_in().items("/agents", all=everyones))
    output.listing(found, as_json, ("agent_key", "state", "delegator_email", "delegation", "created_at"), _NO_AGENTS)


@app.command()
def show(agent: AgentKey, as_json: AsJson = False) -> None:
    """Show an agent."""
    found = _with_state(api.signed_in().call("GET", api.path_of("agents", agent)))
    fields = "agent_key id kind display_name description state delegator_email delegation tools disabled_tools withheld"
    output.details(found, as_json, [*fields.split(), "schedule"])


@app.command()
def edit(
    agent: AgentKey, display_name: DisplayName = None, description: Description = None, as_json: AsJson = False
) -> None:
    """Change how an agent is named and described."""
    options.require_any(name=display_name, description=description)
    change = {"display_name": display_name, "description": description}
    output.done(api.signed_in().call("PATCH", api.path_of("agents", agent), change), as_json, "Edited {agent_key}.")


@app.command()
def grant(
    agent: AgentKey,
    tools: Tools = None,
    delegation: Delegation = None,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Declare more tools, or delegate more permissions."""
    options.require_any(tool=tools, delegate=delegation)
    client = api.signed_in()
    now = client.call("GET", api.path_of("agents", agent))
    chosen, delegated = matching_tools(client, tools), {*now["delegation"], *options.split(delegation)}
    _set(client, now, {*now["tools"], *(tool["name"] for tool in chosen)}, delegated, password_stdin, as_json)
    if lacking := ",".join(sorted(_needed_by(chosen) - {permission.lower() for permission in delegated})):
        mend = f"remit agent grant {now['agent_key']} --delegate {lacking}"
        typer.echo(f"\nCalls that need {lacking} are refused until you run:\n\n  {mend}", err=True)


@app.command()
def withdraw(agent: AgentKey, tools: Tools = None, delegation: Delegation = None, as_json: AsJson = False) -> None:
    """Take tools or permissions away."""
    options.require_any(tool=tools, delegate=delegation)
    client = api.signed_in()
    now = client.call("GET", api.path_of("agents", agent))
    held = [tool for tool in client.call("GET", "/tools")["items"] if tool["name"] in now["tools"]]
    declared = set(now["tools"]) - _matching(now["tools"], _ungrouped(tools, held), "declared tool")
    delegated = set(now["delegation"]) - _matching(now["delegation"], delegation, "delegated permission")
    _set(client, now, declared, delegated, password_stdin=False, as_json=as_json)


@app.command()
def disable(agent: AgentKey, tool: ToolName, as_json: AsJson = False) -> None:
    """Switch one of its tools off."""
    changed = api.signed_in().call("PATCH", api.path_of("agents", agent, "tools", tool), {"disabled": True})
    output.done(changed, as_json, "Switched off for {agent_key}: {disabled_tools}")


@app.command()
def enable(agent: AgentKey, tool: ToolName, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Switch one of its tools on again."""
    path = api.path_of("agents", agent, "tools", tool)
    changed = api.signed_in().call_present("PATCH", path, {"disabled": False}, password_stdin)
    output.done(
        changed,
        as_json,
        "Switched on for {agent_key}. Still off: {disabled_tools}"
        if changed["disabled_tools"]
        else "Every tool of {agent_key} is on.",
    )


@app.command()
def suspend(agent: AgentKey, as_json: AsJson = False) -> None:
    """Stop an agent until it is resumed."""
    changed = api.signed_in().call("PATCH", api.path_of("agents", agent), {"status": "suspended"})
    _print_state(changed, as_json)


@app.command()
def resume(agent: AgentKey, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """End a suspension, though not a quarantine."""
    changed = api.signed_in().call_present("PATCH", api.path_of("agents", agent), {"status": "active"}, password_stdin)
    _print_state(changed, as_json)


@app.command()
def quarantine(agent: AgentKey, note: Note = None, as_json: AsJson = False) -> None:
    """Stop an agent until an operator lifts the quarantine."""
    _print_state(api.signed_in().call("POST", api.path_of("agents", agent, "quarantine"), {"note": note}), as_json)


@app.command()
def lift(agent: AgentKey, note: Note = None, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Lift a quarantine; for operators."""
    path = api.path_of("agents", agent, "quarantine", "lift")
    _print_state(api.signed_in().call_present("POST", path, {"note": note}, password_stdin), as_json)


@app.command()
def revoke(agent: AgentKey, yes: Yes = False, as_json: AsJson = False) -> None:
    """The kill switch: stop an agent for good."""
    client = api.signed_in()
    confirm(f"Revoke {agent} for good?", yes)
    _print_state(client.call("DELETE", api.path_of("agents", agent)), as_json)


@app.command()
def reassign(agent: AgentKey, person: Person, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Give an agent to someone else; for operators.

    Its credentials are revoked, and its delegation is emptied.
    """
    client = api.signed_in()
    change = {"owner_user_id": person_id(client, person)}
    changed = client.call_present("PATCH", api.path_of("agents", agent, "owner"), change, password_stdin)
    output.done(changed, as_json, "{agent_key} now works for {delegator_email}.")


def list_tools(as_json: AsJson = False) -> None:
    """List the tools that an agent can declare."""
    tools = api.signed_in().call("GET", "/tools")["items"]
    columns = ["name", "effect", "permission", "routes"]
    if not as_json and any(tool["rules"] or tool["limits"] for tool in tools):
        tools, columns = [tool | {"rules": len(tool["rules"]) or None} for tool in tools], [*columns, "rules", "limits"]
    output.listing(tools, as_json, columns, "No tools. They are described in remit.yaml.")


def matching_tools(client: api.Client, patterns: list[str] | None) -> list[Any]:
    offered = {tool["name"]: tool for tool in client.call("GET", "/tools")["items"]}
    names = _ungrouped(patterns, list(offered.values()))
    return [offered[name] for name in sorted(_matching(list(offered), names, "tool in 'remit tools'"))]


def _ungrouped(patterns: list[str] | None, offered: list[Any]) -> list[str]:
    """Each group as those of its tools that are among `offered`."""
    return [
        name
        for pattern in options.split(patterns)
        for name in [tool["name"] for tool in offered if pattern in tool["groups"]] or [pattern]
    ]


def _needed_by(tools: list[Any]) -> set[str]:
    return {tool["permission"] for tool in tools if tool["permission"]}


def _matching(names: list[str], patterns: list[str] | None, what: str) -> set[str]:
    found: set[str] = set()
    for pattern in options.split(patterns):
        matches = {name for name in names if fnmatchcase(name, pattern)}
        if not matches:
            fail(f"No {what} matches {pattern}.", 2)
        found |= matches
    return found


def _set(
    client: api.Client, now: Any, tools: set[str], delegation: set[str], password_stdin: bool, as_json: bool
) -> None:
    spec = {"agent_key": now["agent_key"], "tools": sorted(tools), "delegation": sorted(delegation)}
    # Planned before the password is asked for, so that a narrowing made while it is typed is not undone.
    plan = fleet.plan_for(client, [spec])
    if client.call("GET", api.path_of("agents", now["id"])) != now:
        fail("Someone changed the agent just now. Look at it, and try again.", 6)
    fleet.carry_out(client, [spec], plan, password_stdin)
    output.done(client.call("GET", api.path_of("agents", now["id"])), as_json, _MAY_NOW)


def _with_state(agent: dict[str, Any]) -> dict[str, Any]:
    stopped = "revoked" if agent["revoked_at"] else "quarantined" if agent["quarantined"] else None
    return agent | {"state": stopped or (agent["status"] if agent["delegator_user_id"] else "unowned")}


def _print_state(agent: dict[str, Any], as_json: bool) -> None:
    output.done(_with_state(agent), as_json, "{agent_key} is {state}.")
