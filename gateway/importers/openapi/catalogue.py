"""A first import: a whole catalogue with one upstream."""

import re
from collections.abc import Iterable

from gateway.catalogue import values
from gateway.core.http.fields import FieldPolicy
from gateway.importers import writing
from gateway.importers.drafts import CannotImport, Draft, read_as, require_loadable
from gateway.importers.openapi.documents import Documents, Node
from gateway.importers.openapi.operations import Operations
from gateway.importers.openapi.security import passes_unasked, security_of
from gateway.importers.openapi.tools import Drafter, by_route
from gateway.importers.writing import Commented

_HEADING = (
    "Made by 'remit import openapi'. Whatever does not only read is irreversible, so that a human approves each call; "
    "write 'effect: write' where that is not needed. Move the routes that no agent may call to 'refuse'. Read each "
    "description as a model would. To import again and keep your edits, use --update."
)
_ORIGIN = re.compile(r"(?:https?:)?//[^/]*")
# No $, since the file would fill in ${NAME} from the gateway's environment, and no @ before which a password hides.
_HARMLESS_URL = re.compile(r"[\w.~:/%\[\]+,=-]*", re.ASCII)


def draft(documents: Documents, name: str, url: str | None) -> Draft:
    """Raises CannotImport and InvalidFile."""
    read_as(values.UpstreamName, name, "--name")
    upstream: dict[str, object] = {"url": _url(documents, url)}
    operations, security = Operations(documents), security_of(documents, name)
    warnings = operations.warnings + security.warnings
    drafter = Drafter(documents, name, FieldPolicy(security.refuse_params), security.why_withheld)
    tools = drafter.tools(by_route(operations.found, warnings))
    warnings += on_references(documents)
    if not tools:
        raise CannotImport(" ".join(["The description has no operation that can be a tool.", *warnings[:3]]))

    passed = _each_once(header for tool in tools for header in tool.headers if not passes_unasked(header))
    doubtful = _each_once(name for tool in tools for name in tool.withheld_headers if not security.why_barred(name))
    as_another = _each_once(field for tool in tools for field in tool.fields_to_refuse)
    settings = {
        "credential_header": security.credential_header,
        "refuse_params": security.refuse_params + as_another,
        "pass_headers": passed,
    }
    upstream |= {key: value for key, value in settings.items() if value}
    advice = _on_headers(passed, doubtful) + security.advice()
    upstream["tools"] = Commented({tool.key: tool.entry for tool in tools}, advice)
    if groups := drafter.groups(tools):
        upstream["groups"] = Commented(groups, [f"An agent declares a group's tools as {name}__<group>."])
    text = writing.document({"upstreams": {name: upstream}}, [_HEADING, *warnings])
    require_loadable(text)
    return Draft(text, len(tools), list(map(writing.on_one_line, warnings)))


def on_references(documents: Documents) -> list[str]:
    read = [
        f"Also read {name[:300]}. Parts of it may be in this file, for agents to see." for name in documents.further
    ]
    return read + [f"{clause[0].upper()}{clause[1:]}." for clause in documents.unresolved]


def _each_once(names: Iterable[str]) -> list[str]:
    return sorted({name.lower(): name for name in names}.values())


def _on_headers(passed: list[str], doubtful: list[str]) -> list[str]:
    if not doubtful:
        return []
    note = "Review: A header may choose another user or account. Uncomment only those whose value an agent may choose"
    note += ", in place of the list above:" if passed else ":"
    return [note, "pass_headers:", *(f"  - {header}" for header in passed + doubtful)]


def _url(documents: Documents, given: str | None) -> Commented:
    if given:
        read_as(values.UpstreamUrl, given, "--url")
        if not _ORIGIN.fullmatch(given):
            return Commented(given)
    described = _described_url(documents)
    origin = found[0] if (found := _ORIGIN.match(described)) else ""
    path = described.removeprefix(origin).strip("/")
    if not (given or origin.startswith("http")) or not _HARMLESS_URL.fullmatch(path if given else described):
        raise CannotImport("The description gives no URL that can be used. Give it, with its base path, as --url.")
    if given:
        return Commented(f"{given}/{path}", beside="with the description's base path") if path else Commented(given)
    return Commented(described, ["Review: The description names this server, and your secret will be sent to it."])


def _described_url(documents: Documents) -> str:
    root = documents.root
    if documents.is_swagger:
        scheme = "http" if [each.text for each in root["schemes"].elements()] == ["http"] else "https"
        return (f"{scheme}://{root['host'].text}" if root["host"].text else "") + root["basePath"].text
    server = next(iter(root["servers"].elements()), Node(None, ""))
    return re.sub(
        r"(?<!\$)\{([^{}]*)\}",
        lambda found: server["variables"][found[1]]["default"].text[:200] or found[0],
        server["url"].text[:2000],
    )
