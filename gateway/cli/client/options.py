"""Arguments and options that several commands share."""

import io
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.client import api
from gateway.cli.terminal import fail
from gateway.core.durations import parse_duration


class Kind(StrEnum):
    WORKLOAD = "workload"
    API = "api"
    MCP = "mcp"


def _completing(path: str, field: str, **query: object) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        # A complaint would land in the middle of the line that is being typed.
        with suppress(api.Refused, typer.Exit), redirect_stderr(io.StringIO()):
            found = replace(api.signed_in(), awaits_start=False).items(path, **query)
            return [item[field] for item in found if item[field].startswith(incomplete)]
        return []

    return complete


def seconds(text: str) -> int:
    try:
        return round(parse_duration(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def require_any(**given: object) -> None:
    if all(value is None for value in given.values()):
        fail(f"Say what to change, with {' or '.join(f'--{name}' for name in given)}.", 2)


def split(values: Iterable[str] | None) -> list[str]:
    """An option that is repeated, or given once with commas."""
    return [part for value in values or () for part in value.replace(",", " ").split()]


agent_keys = _completing("/agents", "agent_key", all="true")
tool_names = _completing("/tools", "name")
pinned_tools = _completing("/definitions", "tool")
role_names = _completing("/roles", "name")
emails = _completing("/users", "email")
pending_approvals = _completing("/approvals", "id", status="pending")

AgentKey = Annotated[str, typer.Argument(metavar="AGENT", help="Its key or id.", autocompletion=agent_keys)]
Id = Annotated[str, typer.Argument(metavar="ID")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Kept in the trail.")]
Writes = Annotated[bool, typer.Option("--writes", help="Allow calls that change things. Off unless given.")]
CredentialKind = Annotated[Kind, typer.Option("--kind", help="api is for HTTP only, and mcp for MCP only.")]
Life = Annotated[
    int | None, typer.Option("--ttl", parser=seconds, metavar="TIME", help="How long it lasts, as in 30m or 2h.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
