"""The server that `remit import mcp` is pointed at: how it is reached, and what it lists."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gateway.catalogue import values
from gateway.catalogue.model import McpPeer, Program, Server
from gateway.core.mcp.wire import Members
from gateway.importers.drafts import CannotImport, read_as
from gateway.upstream.http import Broken, HttpClient, Reply
from gateway.upstream.mcp.client import McpClient

PATIENCE_SECONDS = 120

LISTS = {
    "tools": "tools/list",
    "prompts": "prompts/list",
    "resources": "resources/list",
    "resourceTemplates": "resources/templates/list",
}

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# A password in a URL, a bearer, or the value of something like --api-key or TOKEN=, unless it is a ${NAME}.
_WRITTEN_SECRET = re.compile(
    r"://[^\s/:@]*:(?!\$\{)[^\s/@]+@|\bbearer +(?!\$\{)\S"
    r"|(?:(?<!\S)--[\w-]*(?:key|token|secret|password)[ =]|(?:key|token|secret|password)=)(?!\$\{|-)\S",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, repr=False)
class Source:
    peer: McpPeer
    written: dict[str, object]  # `mcp` or `command`, with each ${NAME} as it was given
    to_add: list[str]  # the lines of YAML that would bring in its secrets
    secrets: list[str]


@dataclass(slots=True)
class Offer:
    lists: dict[str, list[Members]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)


def source_of(name: str, target: Sequence[str], headers: Sequence[str], variables: Sequence[str]) -> Source:
    """`target` is a URL, or a command. Each value is read as the file would read it. Raises CannotImport."""
    read_as(values.UpstreamName, name, "--name")
    is_url = bool(_URL.match(target[0]))
    if variables if is_url else headers:
        raise CannotImport("--header goes with a URL, and --env with a command.")
    if is_url and len(target) > 1:
        raise CannotImport("Give one URL, or a command after '--'.")
    named = [os.environ.get(variable, "").strip() for variable in _VARIABLE.findall(" ".join([*target, *headers]))]
    return _at_url(name, target[0], headers, named) if is_url else _behind_command(name, target, variables, named)


def _at_url(name: str, url: str, headers: Sequence[str], named: list[str]) -> Source:
    sent, to_add = {}, {}
    for header, colon, value in (given.partition(":") for given in headers):
        if not (colon and value.strip()):
            raise CannotImport("Write each header as --header 'Name: value'.")
        sent[read_as(values.HeaderName, header, "--header")] = _secret(values.HeaderValue, value, "--header")
        scheme = re.match(r"(?:(?:bearer|basic|token) )?", sent[header], re.IGNORECASE)
        variable = re.sub(r"\W", "_", f"{name}_{header}").upper()
        to_add[header] = f"{scheme[0] if scheme else ''}${{{variable}}}"
    server = Server(str(read_as(values.UpstreamUrl, url, "The URL")), tuple(sent.items()))
    secrets = [*named, *(value.split()[-1] for value in sent.values())]
    return Source(McpPeer(name, server), {"mcp": url}, _as_lines("headers", to_add), secrets)


def _behind_command(name: str, command: Sequence[str], variables: Sequence[str], named: list[str]) -> Source:
    if _WRITTEN_SECRET.search(" ".join(command)):
        raise CannotImport("The command seems to hold a secret; export it, and write '${NAME}' in its place.")
    if "" in command:
        raise CannotImport("The file cannot hold a command with an empty word.")
    to_add = {read_as(values.VariableName, variable, "--env"): f"${{{variable}}}" for variable in variables}
    environment = {variable: _secret(values.SecretText, text, "--env") for variable, text in to_add.items()}
    words = tuple(_secret(values.SecretText, word, "The command") for word in command)
    peer = McpPeer(name, Program(words, tuple(environment.items())))
    return Source(peer, {"command": list(command)}, _as_lines("env", to_add), [*named, *environment.values()])


def _as_lines(key: str, entries: dict[str, str]) -> list[str]:
    return [f"{key}:", *(f"  {name}: {value}" for name, value in entries.items())] if entries else []


def _secret(kind: Any, text: str, given_as: str) -> str:
    return str(read_as(kind, text, given_as).get_secret_value())


class _StatusKeeping(HttpClient):
    """A server may put a JSON-RPC error in its 401, and then only the status says what is wrong."""

    status: int | None = None

    async def send(self, *arguments: Any, **options: Any) -> Reply:
        reply = await super().send(*arguments, **options)
        if "POST" in arguments:
            self.status = reply.status
        return reply


async def offer_of(peer: McpPeer) -> Offer:
    """Only its tools must be listable. Raises CannotImport."""
    offer, http = Offer(), _StatusKeeping()
    client = McpClient(http, show_errors=True)
    try:
        for key, method in LISTS.items():
            try:
                offer.lists[key] = await asyncio.wait_for(client.listing(peer, method, key), PATIENCE_SECONDS)
            except (Broken, TimeoutError) as failure:
                why = _why(failure, http.status)
                if not offer.lists:
                    raise CannotImport(f"The server's tools could not be listed: {why}.") from None
                offer.failures.append(f"Left out all of {method}: {why}.")
    finally:
        await client.close()
        await http.close()
    return offer


def _why(failure: Exception, status: int | None) -> str:
    if status in (401, 403):
        return f"it answered HTTP {status}, so give a credential that it accepts with --header 'Name: value'"
    return str(failure) or "it did not answer"
