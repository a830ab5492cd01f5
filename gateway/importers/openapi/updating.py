"""Importing again. A tool is known by its route, so it may have been renamed, and nothing in it is changed."""

from collections.abc import Iterator
from pathlib import Path

from gateway.core.http import paths
from gateway.core.http.fields import FieldPolicy
from gateway.core.http.headers import HeaderPolicy
from gateway.core.http.routes import ANY_METHOD, PLACEHOLDER, Route, Router, parse_route
from gateway.core.reasons import Refusal
from gateway.importers import writing
from gateway.importers.drafts import CannotImport, Draft
from gateway.importers.openapi.catalogue import on_references
from gateway.importers.openapi.documents import Documents, Node
from gateway.importers.openapi.operations import Operation, Operations
from gateway.importers.openapi.overlaps import takes_from
from gateway.importers.openapi.routes import route_of, shape_of
from gateway.importers.openapi.security import passes_unasked, security_of, why_doubtful
from gateway.importers.openapi.tools import Drafter, DraftTool, by_route
from gateway.importers.splicing import EditedFile

GONE = "Review: The description has no such operation."


def draft(documents: Documents, name: str, path: Path) -> Draft:
    """Variables are not expanded, so the secrets need not be at hand. Raises CannotImport and InvalidFile."""
    edited = EditedFile(path)
    section = Node(edited.file.data, "")["upstreams"][name]
    if not section["url"].text:
        raise CannotImport(f"{path} has no upstream named {name} with a url.")
    present, operations = _Present(section), Operations(documents)
    warnings = operations.warnings
    routed = {shape_of(route_of(alike[0])[0]): alike for alike in by_route(operations.found, warnings)}
    drafter = _drafter(documents, name, section, warnings)

    new = [alike for shape, alike in routed.items() if shape not in present.shapes and present.admits(alike[0])]
    added = drafter.tools(new, taken=section["tools"].members)
    warnings += present.warnings + [f"Added {tool.key} ({tool.route})." for tool in added]
    edited.add(("upstreams", name, "tools"), {tool.key: tool.entry for tool in added})
    groups, theirs = drafter.groups(added), section["groups"].members
    edited.add(("upstreams", name, "groups"), {group: keys for group, keys in groups.items() if group not in theirs})
    warnings += [
        f"The group {g} is as it was; {', '.join(keys)} could join it." for g, keys in groups.items() if g in theirs
    ]

    for key, routes in present.tools.items():
        gone = [route for route in routes if shape_of(route) not in routed and route not in present.covering]
        edited.remark(("upstreams", name, "tools", key), GONE, holds=bool(gone))
        warnings += [f"Gone from the description, and kept: {key} ({route})." for route in gone]
    kept = {
        key: routed[shape_of(routes[0])]
        for key, routes in present.tools.items()
        if len(routes) == 1 and shape_of(routes[0]) in routed
    }
    redrafted = drafter.tools(list(kept.values()))
    for key, tool in zip(kept, redrafted, strict=True):
        warnings += _on_arguments(key, section["tools"][key], tool)
    warnings += [
        f'The field "{field}" may act as another user, and refuse_params does not list it.'
        for field in dict.fromkeys(field for tool in (*added, *redrafted) for field in tool.fields_to_refuse)
        if field not in _words(section["pass_params"])
    ]
    warnings += on_references(documents)
    return Draft(edited.text(), len(present.tools) + len(added), list(map(writing.on_one_line, warnings)))


def _drafter(documents: Documents, name: str, section: Node, warnings: list[str]) -> Drafter:
    """What passes and what is refused is the person's to say by now."""
    security, refused = security_of(documents, name), _words(section["refuse_params"])
    warnings += [
        f'The description takes a credential in "{field}", which refuse_params does not list.'
        for field in security.refuse_params
        if field not in refused
    ]
    dropped = [*_words(section["drop_headers"]), *section["headers"].members, *_words(section["credential_header"])]
    policy = HeaderPolicy(_words(section["pass_headers"]), dropped)

    def why_withheld(header: str) -> str | None:
        unlisted = None if passes_unasked(header, policy) else why_doubtful(header) or "pass_headers lacks it"
        return security.why_barred(header) or unlisted

    return Drafter(documents, name, FieldPolicy(refused, _words(section["pass_params"])), why_withheld)


class _Present:
    """The routes that the file has."""

    def __init__(self, section: Node) -> None:
        self.warnings: list[str] = []
        self.covering: set[Route] = set()  # wide routes of the person's own, under which operations fall
        self._refused, self._taken = Router[Route](), Router[tuple[str, Route]]()
        try:
            self._refuse = list(map(parse_route, _words(section["refuse"])))
            refused = {shape_of(route): route for route in self._refuse}
            self.tools = {
                key: list(map(parse_route, _words(tool["route"]))) for key, tool in section["tools"].entries()
            }
            for route in refused.values():
                self._refused.add(route, route)
            for key, routes in self.tools.items():
                for route in {(shape_of(route), route.takes_rest): route for route in routes}.values():
                    self._taken.add(route, (key, route))
        except ValueError as error:
            raise CannotImport(f"The catalogue has a wrong route, which 'remit check' will find: {error}.") from None
        self.shapes = {*refused, *(shape_of(route) for routes in self.tools.values() for route in routes)}

    def admits(self, operation: Operation) -> bool:
        """A narrower route beats a wider one, so a new tool could open what was refused, or escape a tool's rules."""
        route = route_of(operation)[0]
        sample = [paths.decode(part) for part in paths.split(PLACEHOLDER.sub("\0", route.path))]
        try:
            refusing, taking = self._refused.match(route.method, sample)[0], self._taken.match(route.method, sample)[0]
        except Refusal:
            self.warnings.append(f"Not added: {operation}, which only letter case tells from a route in the file.")
            return False
        if refusing:
            self.warnings.append(f"Not added: {operation}, which falls under the refused '{refusing}'.")
            return False
        if opened := next((refused for refused in self._refuse if takes_from(route, refused)), None):
            self.warnings.append(f"Not added: {operation}, which would take calls from the refused '{opened}'.")
            return False
        if taking:
            key, wider = taking
            if wider.takes_rest or wider.method == ANY_METHOD:
                self.covering.add(wider)
                self.warnings.append(f"Not added: {operation}, which falls under {key}.")
                return False
        for key, routes in self.tools.items():
            if any(takes_from(route, theirs) for theirs in routes):
                note = f"{operation} may take calls that {key} took. An agent that makes them must now declare it."
                operation.notes.append(note)
                self.warnings.append(note)
        return True


def _on_arguments(key: str, theirs: Node, tool: DraftTool) -> Iterator[str]:
    if theirs["input_schema"].members and "input_schema" in tool.arguments:
        before = theirs["input_schema"]["properties"].members.keys()
        now = Node(tool.arguments, "")["input_schema"]["properties"].members.keys()
        if differing := sorted(before ^ now):
            yield f"Kept {key} as it is, though the description differs in the arguments {', '.join(differing)}."


def _words(node: Node) -> list[str]:
    return [each.text for each in node.elements() or [node] if each.text]
