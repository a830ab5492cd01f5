"""An MCP server's tools, prompts and resources as a catalogue. What it says of itself is only a suggestion."""

import json
import re
from collections.abc import Callable
from typing import Any

from gateway.catalogue.tools import MAX_TOOL_NAME
from gateway.core.http.json_body import without_lone_surrogates
from gateway.core.mcp import wire
from gateway.core.mcp.routes import McpRouter, sample_of
from gateway.core.mcp.wire import Members
from gateway.core.model import Effect
from gateway.core.reasons import Refusal
from gateway.importers import writing
from gateway.importers.drafts import Draft, marked, require_loadable
from gateway.importers.mcp_source import Offer, Source
from gateway.importers.writing import Commented

MASK = "[secret]"

_HEADING = (
    "Made by 'remit import mcp' from what the server says of itself. Before you serve it, check each effect, read "
    "each description and schema as a model would, and remove what no agent needs."
)
_NAME = re.compile(r"[^\x00-\x1f\x7f]{1,256}")
_KEY = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_MADE_UP = re.compile(r"^(?:prompt|resource)-|-[0-9a-f]{8}$")
_SHORTEST_SECRET = 8  # a shorter value would be found in ordinary words
_QUERY_EXPRESSIONS = re.compile(r"(?:\{[?&][^{}]*\})+$")
_REST_EXPRESSION = re.compile(r"(?:/\{\+([\w-]+)\*?\}|\{/([\w-]+)\*\})$", re.ASCII)


def draft(source: Source, offer: Offer) -> Draft:
    """Raises CannotImport."""
    tools = _Tools(source)
    tools.add_all(offer.lists.get("tools", []), "tool", "name", tools.tool)
    tools.add_all(offer.lists.get("prompts", []), "prompt", "name", tools.prompt)
    tools.add_all(offer.lists.get("resources", []), "resource", "uri", tools.resource)
    tools.add_all(offer.lists.get("resourceTemplates", []), "template", "uriTemplate", tools.template)
    warnings = offer.failures + tools.warnings

    advice = ["No secret is written here. Export each variable, and uncomment:"] if source.to_add else []
    upstream = source.written | {"tools": Commented(tools.entries, [*advice, *source.to_add])}
    text = writing.document({"upstreams": {source.peer.name: upstream}}, [_HEADING, *warnings])
    require_loadable(text)
    return Draft(text, len(tools.entries), list(map(writing.on_one_line, warnings)))


def key_for(upstream: str, name: str, prefix: str = "") -> str:
    """From this name alone. Agents declare a tool by its key, so no later import may hand the key to another."""
    room = MAX_TOOL_NAME - len(upstream) - 1
    if _KEY.fullmatch(name) and not _MADE_UP.search(name) and len(prefix + name) <= room:
        return prefix + name
    words = "_".join(re.findall(r"[A-Za-z0-9][A-Za-z0-9-]*", name)) or "x"
    return marked(prefix + words, f"{prefix} {name}", room)


def claimed_effect(item: Members) -> Commented:
    hints = wire.member(item, "annotations", Members)
    if wire.member(hints, "readOnlyHint", bool):
        return Commented(Effect.READ, beside="the server's own claim (readOnlyHint); review it")
    destroys = wire.member(hints, "destructiveHint", bool)
    if destroys is None:
        return Commented(Effect.IRREVERSIBLE, beside="the server does not claim that it is harmless; review it")
    effect = Effect.IRREVERSIBLE if destroys else Effect.WRITE
    return Commented(effect, beside=f"the server's own claim (destructiveHint: {json.dumps(destroys)}); review it")


_Entry = tuple[str, dict[str, object]]


class _Tools:
    """The entries under `tools:`. Whatever is left out of them, or changed, gets a warning."""

    def __init__(self, source: Source) -> None:
        self.entries: dict[str, object] = {}
        self.warnings: list[str] = []
        self._upstream = source.peer.name
        self._secrets = sorted((text for text in source.secrets if len(text) >= _SHORTEST_SECRET), key=len)[::-1]
        self._uris = McpRouter[str]()
        self._subject = ""

    def add_all(self, items: list[Members], kind: str, named_by: str, read: Callable[[str, Members], _Entry]) -> None:
        for item in items:
            name = wire.member(item, named_by, str) or ""
            self._subject = f'the {kind} "{self._masked(name)[:200]}"'
            try:
                if self._masked(name) != name:
                    raise ValueError(f"its {named_by} repeats a secret")
                if not (_NAME.fullmatch(name) if named_by == "name" else name):
                    raise ValueError(f"its {named_by} is missing, very long or has a control character")
                key, entry = read(name, item)
                if self.entries.setdefault(key, entry) is not entry:
                    raise ValueError("it is listed twice")
            except ValueError as error:
                self.warnings.append(f"Left out {self._subject}: {error}.")

    def tool(self, name: str, item: Members) -> _Entry:
        key = key_for(self._upstream, name)
        entry: dict[str, object] = {} if key == name else {"name": name}
        return key, entry | {"effect": claimed_effect(item)} | self._description(item) | self._schema(item)

    def prompt(self, name: str, item: Members) -> _Entry:
        return key_for(self._upstream, name, "prompt-"), {"prompt": name, **self._as_read(item)}

    def resource(self, uri: str, item: Members) -> _Entry:
        return self._readable(uri, uri.replace("{", "%7B").replace("}", "%7D"), item)

    def template(self, template: str, item: Members) -> _Entry:
        """From RFC 6570, as far as a route can say the same."""
        path = _QUERY_EXPRESSIONS.sub("", template)
        entry = self._readable(template, _REST_EXPRESSION.sub(r"/{\1\2*}", path), item)
        if path != template:
            self.warnings.append(f"Left out the query of {self._subject}: a URI that has one may be refused.")
        return entry

    def _readable(self, listed: str, uri: str, item: Members) -> _Entry:
        key, route, alone = (
            key_for(self._upstream, listed, "resource-"),
            f"{wire.READ_RESOURCE} {uri}",
            McpRouter[str](),
        )
        try:
            alone.add(route, key)
            is_reachable = alone.match(wire.READ_RESOURCE, sample_of(uri))[0] is not None
        except ValueError, Refusal:
            is_reachable = False
        if not is_reachable:
            raise ValueError("no route can stand for it")
        try:
            self._uris.add(route, key)
        except ValueError:
            raise ValueError("an earlier one takes the same URIs") from None
        return key, {"uri": uri, **self._as_read(item)}

    def _as_read(self, item: Members) -> dict[str, object]:
        effect = Commented(Effect.READ, beside="as the server's prompts and resources all claim to be; review it")
        return {"effect": effect, **self._description(item)}

    def _description(self, item: Members) -> dict[str, object]:
        description = wire.member(item, "description", str)
        if description is None and bytes(item.get("description", b"null")) != b"null":
            self.warnings.append(f"Left out the description of {self._subject}: it is not text.")
        return {"description": self._without_secrets(description)} if description else {}

    def _schema(self, item: Members) -> dict[str, object]:
        try:
            schema = json.loads(without_lone_surrogates(bytes(item.get("inputSchema", b"null"))))
            if not (isinstance(schema, dict) and schema.get("type", "object") == "object"):
                raise writing.Unwritable("it does not describe an object")
            writing.require_writable_schema(schema)
            return {"input_schema": self._without_secrets(schema)}
        except (ValueError, RecursionError) as error:
            why = error if isinstance(error, writing.Unwritable) else "it cannot be read"
            self.warnings.append(f"Left out the schema of {self._subject}, so the first one served is pinned: {why}.")
            return {}

    def _without_secrets(self, value: object) -> object:
        if (masked := self._masked(value)) != value:
            self.warnings.append(f"Wrote {MASK} where {self._subject} repeats the value of a header or a variable.")
        return masked

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._masked(key): self._masked(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, MASK)
        return value
