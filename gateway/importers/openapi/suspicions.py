"""What an operation's words suggest. A suspicion may make an effect stricter, and never laxer."""

import re
from collections.abc import Iterator

from gateway.core.http.routes import PLACEHOLDER, SAFE_METHODS, Route
from gateway.core.model import Effect
from gateway.importers.openapi.names import words_of
from gateway.importers.openapi.operations import Operation

_MINTS = re.compile(r"\b(?:token|jwt|login|signin|sign in|authorize|authenticate)$")
_VERBS = (
    "create|delete|remove|destroy|update|set|add|reset|revoke|send|cancel|generate|regenerate|rotate|renew|mint|"
    "enable|disable|execute|restart|reboot|purge|logout|unsubscribe"
)
_OPENS_WITH_A_VERB = re.compile(rf"(?:{_VERBS})s?\b")
_ENDS_WITH_A_VERB = re.compile(rf"\b(?:{_VERBS})$")
_SECRETS = re.compile(r"\b(?:tokens|secrets?|credentials?|passwords?|api keys?|private keys?)$")
_SLASHES = re.compile(r"(?:path|\b(?:branch|branch name|ref|refs|tag|file|filename|url|uri|dir|basehead))$")


def effect_of(operation: Operation, route: Route) -> tuple[Effect, list[str]]:
    """With notes. Only a person can know that a write can be undone."""
    segments = [words_of(segment) for segment in PLACEHOLDER.sub("", route.path).split("/") if segment]
    last = segments[-1] if segments else ""
    if any(segment.replace(" ", "") in ("graphql", "gql") for segment in segments):
        return Effect.IRREVERSIBLE, ["It seems to be a GraphQL endpoint: this one tool can do all that the API can."]
    if route.method not in SAFE_METHODS:
        return Effect.IRREVERSIBLE, []
    mend = "so it needs approval. If it only reads, write 'effect: read'."
    if _MINTS.search(last) and not route.path.endswith("}"):
        return Effect.IRREVERSIBLE, [f"This {route.method} seems to mint a token, {mend}"]
    said = (words_of(operation.id), words_of(operation.node["summary"].text))
    if _ENDS_WITH_A_VERB.search(last) or any(map(_OPENS_WITH_A_VERB.match, said)):
        return Effect.IRREVERSIBLE, [f"This {route.method} seems to change something, {mend}"]
    return Effect.READ, ["Its reply may hold secrets."] if _SECRETS.search(last) or _MINTS.search(last) else []


def notes_on_path(operation: Operation, route: Route, names: dict[str, str]) -> Iterator[str]:
    if re.search(r"[?#]", operation.path):
        yield f"Its path is given as {operation.path[:300]}, but a route cannot tell calls apart by a query."
    if "}{" in operation.path:
        yield "Parameters that touch in its path are joined into one."
    told = {each.name: each.description for each in operation.parameters if each.place == "path"}
    for name, given in names.items():
        is_suspect = _SLASHES.search(words_of(given)) or re.search(r"slash|url-encoded", told.get(given, ""), re.I)
        if is_suspect and f"{{{name}*}}" not in route.path:
            raw = f"write {{{name}*}} if they come raw, or " if route.path.endswith(f"/{{{name}}}") else ""
            yield f"{{{name}}} may hold slashes: {raw}set encoded_slashes if they come as %2F."
