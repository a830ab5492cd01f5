"""A description's operations, in one shape whatever its version."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gateway.importers.openapi.budget import Budget
from gateway.importers.openapi.documents import Documents, Node, Unresolved

JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
MAX_PARAMETERS = 500

_NOT_OPERATIONS = ("$ref", "summary", "description", "servers", "parameters")
_NOT_OF_THE_SCHEMA = ("name", "in", "required", "description", "collectionFormat", "allowEmptyValue")
_SEPARATORS = {"ssv": "spaces", "spaceDelimited": "spaces", "pipes": "|", "pipeDelimited": "|", "tsv": "tabs"}
_COST_OF_A_PART = 20


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    place: str
    required: bool
    description: str
    schema: Node
    separator: str | None  # between a list's items, unless each is sent under the name
    style: str


@dataclass(frozen=True, slots=True)
class Body:
    media_type: str
    schema: Node
    required: bool


@dataclass(slots=True)
class Operation:
    method: str
    path: str
    node: Node
    parameters: list[Parameter] = field(default_factory=list)
    body: Body | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.node["operationId"].text[:500]

    @property
    def tags(self) -> list[str]:
        return [tag.text for tag in self.node["tags"].elements() if tag.text]

    def __str__(self) -> str:
        return f"{self.method[:20]} {self.path[:300]}" + (f" ({self.id[:100]})" if self.id else "")


class Operations:
    """`warnings` tells of whatever might have been an operation, and is not in `found`."""

    def __init__(self, documents: Documents) -> None:
        self.found: list[Operation] = []
        self.warnings: list[str] = []
        self._documents, self._budget = documents, Budget(documents.size)
        for section in ("paths", "x-ms-paths"):
            for path, item in self._item(section, documents.root[section]).items():
                if not path.startswith("x-"):
                    self._add_path(Node(path, "").text, self._item(path, item))
        if webhooks := documents.root["webhooks"].members:
            self.warnings.append(f"Left out the webhooks ({len(webhooks)}): the API sends them, and no agent does.")

    def _item(self, name: str, node: Node) -> dict[str, Node]:
        try:
            chain = self._documents.chain(node)
        except Unresolved as failure:
            self.warnings.append(f"Left out operations under {name[:300]}: {failure}.")
            chain = [node]
        if not isinstance(chain[-1].value, dict | None):
            self.warnings.append(f"Left out {name[:300]}: it is not an object.")
        self._budget.spend(_COST_OF_A_PART * sum(len(link.members) for link in chain))
        return {key: value for link in reversed(chain) for key, value in link.entries() if key != "$ref"}

    def _add_path(self, path: str, item: dict[str, Node]) -> None:
        shared = item["parameters"].elements() if "parameters" in item else []
        for key, node in item.items():
            if key in _NOT_OPERATIONS or (key.startswith("x-") and "responses" not in node.members):
                continue
            operation = Operation(key.upper(), path, node)
            try:
                operation.node = self._documents.followed(node)
            except Unresolved as failure:
                operation.notes.append(f"Its arguments are unknown: {failure}.")
            if operation.node["servers"].value or ("servers" in item and item["servers"].value):
                operation.notes.append("It names a server of its own, but its calls go to this upstream's url.")
            given = [*shared, *operation.node["parameters"].elements()]
            if len(given) > MAX_PARAMETERS:
                operation.notes.append(f"Only its first {MAX_PARAMETERS} parameters are read.")
            self._budget.spend(len(path) + _COST_OF_A_PART * (len(given) + len(operation.tags)))
            self._add_inputs(operation, given[:MAX_PARAMETERS])
            self.found.append(operation)

    def _add_inputs(self, operation: Operation, given: list[Node]) -> None:
        parameters = {(found.place, found.name): found for found in self._parameters(operation, given)}.values()
        operation.parameters = [found for found in parameters if found.place not in ("body", "formData")]
        consumes = operation.node["consumes"].elements() or self._documents.root["consumes"].elements()
        self._budget.spend(len(consumes))
        media_types = [media_type.text for media_type in consumes]
        if whole := next((found for found in parameters if found.place == "body"), None):
            operation.body = Body(min(media_types or [JSON], key=_preference), whole.schema, whole.required)
        elif fields := [found for found in parameters if found.place == "formData"]:
            operation.body = _form(fields, media_types)
        try:
            body = self._documents.followed(operation.node["requestBody"])
        except Unresolved as failure:
            operation.notes.append(f"Its body is unknown: {failure}.")
            operation.body = Body(JSON, Node({}, ""), required=False)
            return
        if content := body["content"].members:
            self._budget.spend(len(content))
            chosen = min(content, key=_preference)
            operation.body = Body(chosen, body["content"][chosen]["schema"], body["required"].value is True)

    def _parameters(self, operation: Operation, given: list[Node]) -> Iterator[Parameter]:
        for reference in given:
            try:
                node = self._documents.followed(reference)
            except Unresolved as failure:
                operation.notes.append(f"A parameter is left out: {failure}.")
                continue
            if 0 < len(node["name"].text) <= 200:
                yield self._parameter(node)
            else:
                operation.notes.append("A parameter is left out: its name is missing or very long.")

    def _parameter(self, node: Node) -> Parameter:
        place, schema, style = node["in"].text, node["schema"], node["style"].text or "form"
        repeats = place == "query" and node.members.get("explode", style == "form") is True
        self._budget.spend(len(node.members) + len(node["description"].text) // 4)
        if self._documents.is_swagger and schema.value is None:
            schema = Node({key: v for key, v in node.members.items() if key not in _NOT_OF_THE_SCHEMA}, node.file)
            style = node["collectionFormat"].text or "csv"
            repeats = style == "multi"
        elif media_type := next(iter(node["content"].members), None):
            schema = Node({"type": "string", "contentMediaType": media_type}, node.file)
        separator = None if repeats or style == "deepObject" else _SEPARATORS.get(style, "commas")
        required = place == "path" or node["required"].value is True
        return Parameter(node["name"].text, place, required, node["description"].text, schema, separator, style)


def _form(fields: list[Parameter], media_types: list[str]) -> Body:
    has_file = any(found.schema["type"].value == "file" for found in fields)
    is_multipart = has_file or (MULTIPART in media_types and FORM not in media_types)
    properties = {found.name: found.schema.members | {"description": found.description} for found in fields}
    required = [found.name for found in fields if found.required]
    schema = Node({"type": "object", "properties": properties, "required": required}, fields[0].schema.file)
    return Body(MULTIPART if is_multipart else FORM, schema, bool(required))


def essence(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    return JSON if bare in ("*/*", "application/*", "application/*+json") else bare


def _preference(media_type: str) -> tuple[bool, ...]:
    bare = essence(media_type)
    return bare != JSON, bare != FORM, not bare.endswith("json")
