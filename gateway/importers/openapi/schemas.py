"""A tool's schema made to stand alone: what it refers to is written in place, under `$defs`, or cut."""

import re
from collections import Counter
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from gateway.catalogue.yaml_file import MAX_VALUES
from gateway.importers.drafts import CannotImport
from gateway.importers.openapi.budget import Budget
from gateway.importers.openapi.dialects import Converted, Reference, converted
from gateway.importers.openapi.documents import Documents, Node

_SMALL = 200  # such a schema is repeated, to spare the reader a look-up
_DEEPEST_IN_PLACE = 20
_ANNOTATIONS = {"title", "description", "default", "examples", "deprecated"}


class Schemas:
    """`allowance` is how many characters each tool may take from the schemas that it refers to."""

    def __init__(self, documents: Documents, budget: Budget, allowance: int) -> None:
        self._documents, self._budget, self._allowance = documents, budget, allowance
        self._converted: dict[int, tuple[Node, Converted]] = {}  # the node is kept, so that its id stays its own

    def of(self, node: Node) -> Converted:
        if id(node.value) not in self._converted:
            self._converted[id(node.value)] = node, (made := converted(self._documents, node))
            self._budget.spend(made.weight // 4)
        return self._converted[id(node.value)][1]

    def behind(self, node: Node) -> Converted:
        """As `of`, but past references that add nothing to their targets."""
        made = self.of(node)
        while made.schema.keys() - _ANNOTATIONS == {"$ref"}:
            made = self.of(made.references[0].target)
        return made

    def standing_alone(self, schema: dict[str, Any], parts: list[Converted]) -> tuple[dict[str, Any], list[str]]:
        """`schema` is made of `parts`. Returns it with notes."""
        kept: dict[int, Converted] = {}
        cut: dict[int, str] = {}
        left = self._allowance
        references = [reference for part in parts for reference in part.references]
        for reference in references:  # which grows, so that the nearest are kept
            if reference.key not in kept and reference.key not in cut:
                made = self.of(reference.target)
                if made.weight <= left:
                    kept[reference.key], left = made, left - made.weight
                    references += made.references
                else:
                    cut[reference.key] = reference.name[:60]
        _refuse_a_bomb(kept)
        notes = [note for part in (*parts, *kept.values()) for note in part.notes]
        if cut:
            names = ", ".join(list(cut.values())[:5]) + (f" and {len(cut) - 5} more" if len(cut) > 5 else "")
            notes.append(f"Its schema is cut for size, and takes anything in place of {names}.")
        return _Writer(kept, Counter(reference.key for reference in references)).whole(schema), notes


def _refuse_a_bomb(kept: dict[int, Converted]) -> None:
    """It would be short under `$defs`, but many MCP clients expand whatever is not circular."""
    order = TopologicalSorter({key: [each.key for each in made.references] for key, made in kept.items()})
    with suppress(CycleError):  # all that leads to no circle is still sorted
        order.prepare()
    expanded: dict[int, int] = {}
    while ready := order.get_ready():
        for key in ready:
            expanded[key] = 1 + sum(expanded[each.key] for each in kept[key].references) if key in kept else 1
            if expanded[key] > MAX_VALUES:
                raise CannotImport(f"A schema has more than {MAX_VALUES:,} parts once its references are expanded.")
        order.done(*ready)


class _Writer:
    def __init__(self, kept: dict[int, Converted], uses: Counter[int]) -> None:
        self._kept, self._uses = kept, uses
        self._names: dict[int, str] = {}
        self._spellings = Counter[str]()
        self._defined: list[int] = []

    def whole(self, schema: dict[str, Any]) -> dict[str, Any]:
        written: dict[str, Any] = self._value(schema, 0)
        for key in self._defined:  # which grows
            written.setdefault("$defs", {})[self._names[key]] = self._value(self._kept[key].schema, 2)
        return written

    def _value(self, value: Any, depth: int, hops: int = 0) -> Any:
        if isinstance(value, list):
            return [self._value(inner, depth + 1, hops) for inner in value]
        if not isinstance(value, dict):
            return value
        reference = value.get("$ref")
        if not isinstance(reference, Reference):
            return {key: self._value(inner, depth + 1, hops) for key, inner in value.items()}
        beside = {key: self._value(inner, depth + 1, hops) for key, inner in value.items() if key != "$ref"}
        if (made := self._kept.get(reference.key)) is None:
            return beside
        is_cheap = self._uses[reference.key] == 1 or (made.weight <= _SMALL and not made.references)
        if is_cheap and beside.keys() <= _ANNOTATIONS and max(depth, hops) <= _DEEPEST_IN_PLACE:
            return self._value(made.schema, depth, hops + 1) | beside
        return {"$ref": f"#/$defs/{self._name(reference)}"} | beside

    def _name(self, reference: Reference) -> str:
        if reference.key not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.]+", "_", reference.name[:100]) or "schema"
            self._spellings[name] += 1
            self._names[reference.key] = name if self._spellings[name] == 1 else f"{name}-{self._spellings[name]}"
            self._defined.append(reference.key)
        return self._names[reference.key]
