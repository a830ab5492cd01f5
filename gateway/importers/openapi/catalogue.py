"""A first import: a whole catalogue with one upstream."""

import re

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
    warnings += unresolved(documents)
    if not tools:
        raise CannotImport(" ".join(["The description has no operation that can be a tool.", *warnings[:3]]))

    headers = {header.lower(): header for tool in tools for header in tool.headers if not passes_unasked(header)}
    settings = {
        "credential_header": security.credential_header,
        "pass_headers": sorted(headers.values()),
        "refuse_params": security.refuse_params,
    }
    upstream |= {key: value for key, value in settings.items() if value}
    upstream["tools"] = Commented({tool.key: tool.entry for tool in tools}, security.advice())
    if groups := drafter.groups(tools):
        upstream["groups"] = Commented(groups, [f"An agent declares a group's tools as {name}__<group>."])
    text = writing.document({"upstreams": {name: upstream}}, [_HEADING, *warnings])
    require_loadable(text)
    return Draft(text, len(tools), list(map(writing.on_one_line, warnings)))


def unresolved(documents: Documents) -> list[str]:
    return [f"{clause[0].upper()}{clause[1:]}." for clause in documents.unresolved]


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
