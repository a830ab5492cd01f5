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
    "enable|disable|execute|restart|reboot|purge|logout|unsubscribe|stop|approve|reject|terminate|kill|shutdown|erase|wipe|"
    "activate|deactivate|suspend|unsuspend|unlock|unblock|unban|publish|unpublish|submit|modify|rename|abort"
)
# As often the name of what is read, so they count only where nothing says that it reads.
_VERBS_OR_NOUNS = (
    "start|run|trigger|pause|resume|retry|close|reopen|merge|archive|restore|lock|block|ban|accept|decline|confirm|"
    "deploy|install|uninstall|transfer|pay|charge|refund|move|edit|clear|flush|assign|grant|subscribe|"
    "removal|deletion|cancellation"
)
_READS = re.compile(r"\b(?:get|list|read|fetch|retrieve|return|show|describe|download|search|find|check|is|has)s?\b")
_EITHER = rf"(?:{_VERBS}|{_VERBS_OR_NOUNS})"
_OPENS_WITH_EITHER = re.compile(rf"{_EITHER}(?:e?s)?\b")
_ENDS_WITH_EITHER = re.compile(rf"\b{_EITHER}$")
_QUERY = re.compile(r"[?#]")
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
    if _QUERY.search(operation.path):
        return Effect.IRREVERSIBLE, [f"This tool takes any query, which may choose another action, {mend}"]
    if _MINTS.search(last) and not route.path.endswith("}"):
        return Effect.IRREVERSIBLE, [f"This {route.method} seems to mint a token, {mend}"]
    if _seems_to_change(operation, last):
        return Effect.IRREVERSIBLE, [f"This {route.method} seems to change something, {mend}"]
    return Effect.READ, ["Its reply may hold secrets."] if _SECRETS.search(last) or _MINTS.search(last) else []


def _seems_to_change(operation: Operation, last_segment: str) -> bool:
    name = words_of(operation.id)
    prose = [words_of(operation.node[key].text) for key in ("summary", "description")]
    if _ENDS_WITH_A_VERB.search(last_segment) or any(map(_OPENS_WITH_A_VERB.match, (name, *prose))):
        return True
    if _READS.search(name) or any(map(_READS.match, prose)):
        return False
    return any(map(_ENDS_WITH_EITHER.search, (last_segment, name))) or any(
        map(_OPENS_WITH_EITHER.match, (name, *prose))
    )


def notes_on_path(operation: Operation, route: Route, names: dict[str, str]) -> Iterator[str]:
    if _QUERY.search(operation.path):
        yield f"Its path is given as {operation.path[:300]}, but a route cannot tell calls apart by a query."
    if "}{" in operation.path:
        yield "Parameters that touch in its path are joined into one."
    told = {each.name: each.description for each in operation.parameters if each.place == "path"}
    for name, given in names.items():
        is_suspect = _SLASHES.search(words_of(given)) or re.search(r"slash|url-encoded", told.get(given, ""), re.I)
        if is_suspect and f"{{{name}*}}" not in route.path:
            raw = f"write {{{name}*}} if they come raw, or " if route.path.endswith(f"/{{{name}}}") else ""
            yield f"{{{name}}} may hold slashes: {raw}set encoded_slashes if they come as %2F."
