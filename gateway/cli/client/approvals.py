"""`remit approval`."""

from typing import Annotated, Any

import typer

from gateway.cli.client import api, options, output
from gateway.cli.client.options import AgentKey
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin
from gateway.core.display import indented, visible

app = Commands("Read and answer agents' requests.")

ApprovalId = Annotated[str, typer.Argument(metavar="ID", autocompletion=options.pending_approvals)]
_GRANTED = "{agent_key} may call {tool} on {resource} once, until {expires_at}."


@app.command("list")
def list_approvals(
    status: Annotated[
        str, typer.Option("--status", metavar="STATUS", help="pending, approved, spent, denied, expired, void or all.")
    ] = "pending",
    as_json: AsJson = False,
) -> None:
    """List the requests that wait for you."""
    found = api.signed_in().items("/approvals", status=None if status == "all" else status)
    columns = ("id", "agent_key", "tool", "resource", "status" if status == "all" else "expires_at")
    output.listing(found, as_json, columns, "No requests." if status == "all" else f"No request is {status}.")


@app.command()
def show(approval_id: ApprovalId, as_json: AsJson = False) -> None:
    """Show a request in full."""
    approval = api.signed_in().call("GET", api.path_of("approvals", approval_id))
    output.print_json(approval) if as_json else _print_in_full(approval)


@app.command()
def approve(approval_id: ApprovalId, password_stdin: PasswordStdin = False, as_json: AsJson = False) -> None:
    """Show a request, and on your password let it through once."""
    client, path = api.signed_in(), api.path_of("approvals", approval_id)
    if not as_json:
        _print_in_full(client.call("GET", path))
    output.done(client.call_present("POST", f"{path}/approve", {}, password_stdin), as_json, _GRANTED)


@app.command()
def deny(
    approval_id: ApprovalId,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why not. The agent gets it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Deny a request."""
    denied = api.signed_in().call("POST", api.path_of("approvals", approval_id, "deny"), {"note": note})
    output.done(denied, as_json, "Denied {agent_key} its call to {tool}.")


@app.command()
def issue(
    agent: AgentKey,
    tool: Annotated[
        str,
        typer.Option("--tool", metavar="TOOL", help="The tool that it may call.", autocompletion=options.tool_names),
    ],
    resource: Annotated[str, typer.Option(metavar="TEXT", help="As the trail would show it, such as /contacts/7.")],
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Approve one call ahead, for five minutes."""
    path, wanted = api.path_of("agents", agent, "approvals"), {"tool": tool, "resource": resource}
    output.done(api.signed_in().call_present("POST", path, wanted, password_stdin), as_json, _GRANTED)


def _ending(run: Any) -> str:
    if run["state"] != "complete" or run["cause"] == "input_required":
        return "may already have run"
    return "already ran and got an error" if run["is_error"] or (run["status"] or 0) >= 400 else "already ran"


def _print_in_full(approval: Any) -> None:
    output.details(
        approval, False, ("agent_key", "delegator_email", "purpose", "tool", "resource", "status", "expires_at")
    )
    for run in approval["earlier_runs"]:
        typer.secho(f"The same call {_ending(run)}, at {output.shown('at', run['at'])}.", fg="red")
    if request := approval["request"]:
        lines = [f"{request['method']} {request['target']}", *(": ".join(header) for header in request["headers"]), ""]
        if request["masked"]:
            lines += [f"{argument['name']}: {argument['value']}" for argument in request["arguments"] or ()]
            lines.append("(Only an approver sees the whole request.)")
        elif request["body"] is None:
            lines.append(
                f"({request['body_size']:,} bytes that cannot be shown here; SHA-256 {request['body_sha256']})"
            )
        typer.echo(visible("\n".join(["", *lines, indented(request["body"] or "")])))
