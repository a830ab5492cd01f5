"""`remit agent credential`, `launcher-key` and `session`."""

import shlex
from typing import Annotated, Any

import typer

from gateway.cli.client import api, options, output
from gateway.cli.client.options import AgentKey, CredentialKind, Id, Kind, Life, Writes
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, PasswordStdin, fail
from gateway.core.mcp.routes import is_mcp
from gateway.core.model import upstream_of

credential = Commands("Mint, list, rotate and revoke an agent's credentials.")
launcher_key = Commands("Keys with which a job mints its own credentials.")
session = Commands("List and end an agent's sessions.")

PrefixOrId = Annotated[str, typer.Argument(metavar="PREFIX", help="Its prefix or id, as listed.")]
_COLUMNS = ("prefix", "state", "writes_enabled", "created_at", "expires_at")


def mint(client: api.Client, agent: str, kind: Kind, writes: bool, life: int | None, purpose: str | None) -> Any:
    wanted = {"kind": kind, "writes_enabled": writes, "ttl_seconds": life, "purpose": purpose}
    return client.call("POST", api.path_of("agents", agent, "credentials"), wanted)


def print_to_paste(minted: Any, tools: list[Any]) -> None:
    url, until = minted["gateway_url"], (minted["session"] or minted)["expires_at"]
    writes = "on" if minted["writes_enabled"] else "off"
    typer.echo(f"\nShown this once. Writes are {writes}, and it works until {output.shown('at', until)}.\n")
    over_http = [tool for tool in tools if minted["kind"] != Kind.MCP and not any(map(is_mcp, tool["routes"]))]
    for upstream, is_http in sorted({(upstream_of(tool["name"]), tool in over_http) for tool in tools}):
        typer.echo(f"  Base URL  {url}/{upstream}" if is_http else f"  MCP URL   {url}/mcp/{upstream}")
    typer.echo(f"  Key       {minted['token']}")
    reads = ((tool["name"], route) for tool in over_http if tool["effect"] == "read" for route in tool["routes"])
    if example := min(
        (read for read in reads if read[1].startswith("GET ")), key=lambda read: "{" in read[1], default=None
    ):
        address = shlex.quote(f"{url}/{upstream_of(example[0])}{example[1].removeprefix('GET ')}")
        typer.echo(f"\nTry it:\n\n  curl {address} -H 'Authorization: Bearer {minted['token']}'")


@credential.command("mint")
def mint_credential(
    agent: AgentKey,
    purpose: Annotated[str, typer.Option(metavar="TEXT", help="What its session is for.")],
    writes: Writes = False,
    kind: CredentialKind = Kind.WORKLOAD,
    life: Life = None,
    as_json: AsJson = False,
) -> None:
    """Mint a credential, and print what to paste."""
    client = api.signed_in()
    _print_minted(client, agent, mint(client, agent, kind, writes, life, purpose), as_json)


@credential.command("list")
def list_credentials(agent: AgentKey, as_json: AsJson = False) -> None:
    """List an agent's credentials, the dead ones too."""
    _list(agent, "credentials", as_json, (*_COLUMNS, "kind"))


@credential.command()
def rotate(
    agent: AgentKey,
    prefix: PrefixOrId,
    overlap: Annotated[
        int | None,
        typer.Option(parser=options.seconds, metavar="TIME", help="How long the old secret goes on; up to 5m."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Draw a new secret under the same prefix."""
    client = api.signed_in()
    path = _path_by_prefix(client, agent, "credentials", prefix)
    _print_minted(client, agent, client.call("POST", f"{path}/rotate", {"overlap_seconds": overlap}), as_json)


@credential.command("revoke")
def revoke_credential(agent: AgentKey, prefix: PrefixOrId, as_json: AsJson = False) -> None:
    """Revoke a credential, and end its sessions."""
    client = api.signed_in()
    output.done(
        client.call("DELETE", _path_by_prefix(client, agent, "credentials", prefix)), as_json, "Revoked {prefix}."
    )


@launcher_key.command("create")
def create_launcher_key(
    agent: AgentKey,
    writes: Writes = False,
    life: Life = None,
    password_stdin: PasswordStdin = False,
    as_json: AsJson = False,
) -> None:
    """Create a launcher key, for 'remit run' and 'remit token'."""
    path, wanted = api.path_of("agents", agent, "launcher-keys"), {"writes_enabled": writes, "ttl_seconds": life}
    created = api.signed_in().call_present("POST", path, wanted, password_stdin)
    output.done(
        created, as_json, "Shown this once, and good until {expires_at}:\n\n  export REMIT_LAUNCHER_KEY={token}"
    )


@launcher_key.command("list")
def list_launcher_keys(agent: AgentKey, as_json: AsJson = False) -> None:
    """List an agent's launcher keys, the dead ones too."""
    _list(agent, "launcher-keys", as_json, _COLUMNS)


@launcher_key.command("revoke")
def revoke_launcher_key(agent: AgentKey, prefix: PrefixOrId, as_json: AsJson = False) -> None:
    """Revoke a launcher key, and the credentials that it minted."""
    client = api.signed_in()
    output.done(
        client.call("DELETE", _path_by_prefix(client, agent, "launcher-keys", prefix)), as_json, "Revoked {prefix}."
    )


@session.command("list")
def list_sessions(agent: AgentKey, as_json: AsJson = False) -> None:
    """List an agent's sessions, the ended ones too."""
    _list(agent, "sessions", as_json, ("id", "state", "purpose", "created_at", "expires_at"))


@session.command("end")
def end_session(agent: AgentKey, session_id: Id, as_json: AsJson = False) -> None:
    """End a session."""
    ended = api.signed_in().call("DELETE", api.path_of("agents", agent, "sessions", session_id))
    output.done(ended, as_json, "Ended the session: {purpose}")


def _list(agent: str, things: str, as_json: bool, columns: tuple[str, ...]) -> None:
    found = map(output.with_state, api.signed_in().items(api.path_of("agents", agent, things)))
    output.listing(found, as_json, columns, f"{agent} has no {things.replace('-', ' ')}.")


def _path_by_prefix(client: api.Client, agent: str, things: str, prefix: str) -> str:
    path = api.path_of("agents", agent, things)
    found = next((item for item in client.items(path) if prefix in (item["prefix"], item["id"])), None)
    if found is None:
        fail("The agent has none with that prefix or id.", 5)
    return path + api.path_of(found["id"])


def _print_minted(client: api.Client, agent: str, minted: Any, as_json: bool) -> None:
    if as_json:
        output.print_json(minted)
        return
    declared = client.call("GET", api.path_of("agents", agent))["tools"]
    print_to_paste(minted, [tool for tool in client.call("GET", "/tools")["items"] if tool["name"] in declared])
