"""The entries under `tools:`. Each operation becomes one, joins the one that takes its requests, or gets a warning."""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from gateway.core.http.fields import FieldPolicy
from gateway.core.http.routes import Route
from gateway.core.model import Effect
from gateway.importers.openapi import names, suspicions
from gateway.importers.openapi.arguments import Arguments
from gateway.importers.openapi.budget import Budget, Overspent, weight
from gateway.importers.openapi.documents import Documents
from gateway.importers.openapi.operations import Operation
from gateway.importers.openapi.routes import route_of, shape_of
from gateway.importers.openapi.schemas import Schemas
from gateway.importers.writing import Commented

MAX_DESCRIPTION = 4000
# What each tool may take from shared schemas, in characters. The next is tried if the whole would be too large.
_ALLOWANCES = (64_000, 8_000, 0)
_NOT_A_SUBJECT = re.compile(r"|api|rest|v[0-9.]+|.*\{.*")


@dataclass(slots=True)
class DraftTool:
    key: str
    route: Route
    effect: Effect
    description: str
    arguments: dict[str, object]
    headers: list[str]
    withheld_headers: list[str]
    fields_to_refuse: list[str]
    tags: list[str]
    notes: list[str]

    @property
    def entry(self) -> Commented:
        told = {"description": self.description} if self.description else {}
        entry = {"route": str(self.route), "effect": self.effect, **told, **self.arguments}
        return Commented(entry, [f"Review: {note}" for note in dict.fromkeys(self.notes)])


def by_route(operations: Iterable[Operation], warnings: list[str]) -> list[list[Operation]]:
    """Those that the gate cannot tell apart are together, with the one that names the tool first."""
    alike: dict[object, list[Operation]] = {}
    for operation in operations:
        try:
            alike.setdefault(shape_of(route_of(operation)[0]), []).append(operation)
        except ValueError as why:
            warnings.append(f"Left out {operation}: {why}.")
    for first, *others in alike.values():
        warnings += [f"Joined {other} to the tool for {first}: the gate cannot tell them apart." for other in others]
    return list(alike.values())


@dataclass(frozen=True, slots=True)
class Drafter:
    documents: Documents
    upstream: str
    fields: FieldPolicy
    why_withheld: Callable[[str], str | None]

    def tools(self, routed: list[list[Operation]], taken: Collection[str] = ()) -> list[DraftTool]:
        keyed = list(zip(names.keys_for(self.upstream, [alike[0] for alike in routed], taken), routed, strict=True))
        for allowance in _ALLOWANCES:
            budget = Budget(self.documents.size)
            schemas = Schemas(self.documents, budget, allowance)
            with suppress(Overspent):
                return [self._tool(key, alike, schemas, budget) for key, alike in keyed]
        raise Overspent

    def _tool(self, key: str, alike: list[Operation], schemas: Schemas, budget: Budget) -> DraftTool:
        operation = alike[0]
        arguments = Arguments(operation, schemas, self.fields, self.why_withheld)
        route, entries = arguments.route, arguments.entries()
        judged = [suspicions.effect_of(each, route) for each in alike]
        effect = Effect.READ if all(effect is Effect.READ for effect, _ in judged) else Effect.IRREVERSIBLE
        notes = [
            *(note for _, notes in judged for note in notes),
            *(f"It stands for {other} too, which the gate cannot tell from it." for other in alike[1:]),
            *suspicions.notes_on_path(operation, route, arguments.path_names),
            *operation.notes,
            *arguments.notes,
        ]
        if len(description := _description(operation)) > MAX_DESCRIPTION:
            notes.append(f"Its description is cut at {MAX_DESCRIPTION:,} characters.")
        tags = [tag for each in alike for tag in each.tags] or _subject(route)
        for_upstream = arguments.headers, arguments.withheld_headers, arguments.fields_to_refuse
        tool = DraftTool(key, route, effect, description[:MAX_DESCRIPTION], entries, *for_upstream, tags, notes)
        budget.spend(weight([tool.description, entries, notes, tags]))
        return tool

    def groups(self, tools: list[DraftTool]) -> dict[str, list[str]]:
        reads = {tool.key for tool in tools if tool.effect is Effect.READ}
        return names.groups_of(self.upstream, {tool.key: tool.tags for tool in tools}, reads)


def _description(operation: Operation) -> str:
    summary, more = operation.node["summary"].text, operation.node["description"].text
    deprecated = "Deprecated." if operation.node["deprecated"].value is True else ""
    return "\n".join(filter(None, [deprecated, "" if more.startswith(summary) else summary, more]))


def _subject(route: Route) -> list[str]:
    """In place of a tag."""
    return [segment for segment in route.path.split("/") if not _NOT_A_SUBJECT.fullmatch(segment)][:1]
