"""`remit replay` and `remit agent suggest`. The catalogue and the gate are slow to import, so each does that itself."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.cli.client import api, output, trail_export
from gateway.cli.client.options import AgentKey
from gateway.cli.host import DEFAULT_FILE
from gateway.cli.terminal import AsJson, fail


def replay(
    config: Annotated[Path, typer.Option("--config", metavar="FILE", help="The new file.")] = DEFAULT_FILE,
    since: trail_export.Since = None,
    as_json: AsJson = False,
) -> None:
    """Show which recorded calls a new file would decide otherwise.

    By default those of the last 7 days. The file stays on this machine, and its secrets are not read. Needs trail:read.
    """
    report = _replayed(config, since or trail_export.span("7d")[0])
    if as_json:
        output.print_json(report)
        return
    summary = "Of {calls:,} calls, {changed:,} would get another verdict, and {not_replayed:,} cannot be replayed."
    typer.echo(summary.format_map(report))
    if report["changes"]:
        typer.secho("\nAnother verdict", bold=True)
        output.listing(report["changes"], False, ("agent_key", "tool", "from", "to", "reason", "count", "example"), "")
    if report["cannot_replay"]:
        typer.secho("\nCannot be replayed", bold=True)
        output.listing(report["cannot_replay"], False, ("agent_key", "tool", "count", "example", "detail"), "")


def _replayed(config: Path, since: datetime) -> dict[str, Any]:
    import msgspec

    from gateway.catalogue.problems import InvalidFile
    from gateway.catalogue.without_secrets import load_without_secrets
    from gateway.cli.history.replay import Replay
    from gateway.core.model import DecisionRecord
    from gateway.core.seals.records import RECORD_BEGINS, read_record

    client = api.signed_in()
    organization = client.call("GET", "/me")["organization"]
    try:
        catalogue = load_without_secrets(config, organization)
    except InvalidFile as invalid:
        fail(invalid, 2)
    replaying = Replay(catalogue, organization, {tool["name"] for tool in client.call("GET", "/tools")["items"]}, since)
    longest = max(
        (limit.seconds for tool in catalogue.tools(organization).values() for limit in tool.limits), default=0
    )
    lines = trail_export.exported_lines(since - timedelta(seconds=longest), None, trail_export.Format.JSONL)
    decode = msgspec.json.Decoder(DecisionRecord).decode
    for line in trail_export.with_progress(lines, "Replaying"):
        if line.startswith(RECORD_BEGINS):
            record, detail = read_record(line.rstrip())
            if record.kind == "decision":
                replaying.add(str(record.id), decode(detail))
    return replaying.report()


def suggest(agent: AgentKey, since: trail_export.Since = None, as_json: AsJson = False) -> None:
    """Show the least tools and delegation that cover its calls.

    By default those of the last 30 days. It changes nothing.
    """
    found = _suggested(agent, since or trail_export.span("30d")[0])
    if as_json:
        output.print_json(found)
        return
    least, widening, refused = found["least"], found["widening"], found["refused"]
    _print("It has now", found["now"])
    if not least["calls"]:
        typer.echo("No call of it passed in that time, so nothing shows what it needs.\n")
    else:
        _print(f"Its {sum(least['calls'].values()):,} calls that passed need, of that", least)
        typer.echo(_to_apply(least["commands"]) if least["commands"] else "That is what it has.\n")
    if widening["commands"]:
        _print("Some of them would now need more", widening)
        typer.secho("Warning: this widens its authority, which someone may have narrowed on purpose.", fg="yellow")
        typer.echo(_to_apply(widening["commands"], "Only if it should have that"))
    if refused["calls"]:
        _print(f"{sum(refused['calls'].values()):,} more were refused only for want of", refused)
        typer.echo(_to_apply(refused["commands"], "If it should make them") if refused["commands"] else "It has them.")


def _suggested(agent: str, since: datetime) -> dict[str, Any]:
    import msgspec

    from gateway.cli.history.least import Calls, least_for, least_within, not_covered, sort_out
    from gateway.core.model import Tool

    client = api.signed_in()
    now = client.call("GET", api.path_of("agents", agent))
    listed = client.call("GET", "/tools")["items"]
    offered = {tool["name"]: msgspec.convert(tool | {"rules": [], "limits": []}, Tool) for tool in listed}
    passed, wanted = sort_out(client.items("/decisions", agent=now["id"], since=since.isoformat()), offered)
    tools, delegation = least_within(now["tools"], now["delegation"], passed.samples.values())

    key, has = now["agent_key"], {"tools": now["tools"], "delegation": now["delegation"]}
    least = {"tools": tools, "delegation": delegation}

    def beyond_least(calls: Calls) -> dict[str, Any]:
        more_tools, more_permissions = least_for(not_covered(tools, delegation, calls.samples.values()))
        further = _less({"tools": more_tools, "delegation": more_permissions}, least)
        return further | {"commands": _command("grant", key, further)}

    to_least = _command("withdraw", key, _less(has, least))
    return {
        "agent_key": key,
        "since": since.isoformat(),
        "now": has,
        "least": least | {"calls": dict(passed.counts), "commands": to_least if passed.counts else []},
        "widening": beyond_least(passed),
        "refused": beyond_least(wanted) | {"calls": dict(wanted.counts)},
    }


def _less(authority: dict[str, list[str]], other: dict[str, list[str]]) -> dict[str, list[str]]:
    return {kind: sorted(set(names) - set(other[kind])) for kind, names in authority.items()}


def _command(verb: str, key: str, authority: dict[str, list[str]]) -> list[str]:
    options = {"--tool": authority["tools"], "--delegate": authority["delegation"]}
    given = [f"{option} {','.join(names)}" for option, names in options.items() if names]
    return [f"remit agent {verb} {key} {' '.join(given)}"] if given else []


def _print(heading: str, authority: dict[str, Any]) -> None:
    typer.secho(heading, bold=True)
    output.done(authority, False, "  Tools       {tools}\n  Delegation  {delegation}\n")


def _to_apply(commands: list[str], lead: str = "To apply that") -> str:
    return f"{lead}:\n\n" + "".join(f"  {command}\n" for command in commands)
