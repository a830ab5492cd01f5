"""One schema of any OpenAPI version in JSON Schema 2020-12, as it applies to a request."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from gateway.importers.openapi.budget import weight
from gateway.importers.openapi.documents import Documents, Node, Unresolved

MAX_DEPTH = 28

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_ONE_SCHEMA = "items additionalProperties not if then else contains propertyNames unevaluatedProperties"
_LIST_OF_SCHEMAS = "allOf anyOf oneOf prefixItems"
_SCHEMAS_BY_NAME = "properties patternProperties dependentSchemas"


def _each(keywords: str, fits: Callable[[Any], bool]) -> dict[str, Callable[[Any], bool]]:
    return dict.fromkeys(keywords.split(), fits)


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


# Any other keyword says nothing about a request (xml, discriminator, x-...), or would move references ($id).
_PLAIN_KEYWORDS = {
    **_each(
        "title description format pattern contentEncoding contentMediaType", lambda v: isinstance(v, str) and v != ""
    ),
    **_each("minimum maximum exclusiveMinimum exclusiveMaximum", lambda v: type(v) in (int, float)),
    **_each("multipleOf", lambda v: type(v) in (int, float) and v > 0),
    **_each("minLength maxLength minItems maxItems minProperties maxProperties", lambda v: type(v) is int and v >= 0),
    **_each("minContains maxContains", lambda v: type(v) is int and v >= 0),
    **_each("uniqueItems deprecated", lambda v: v is True),
    **_each("enum examples", lambda v: isinstance(v, list)),
    **_each("const default", lambda v: True),
    **_each("required", _is_names),
    **_each("dependentRequired", lambda v: isinstance(v, dict) and all(map(_is_names, v.values()))),
}


@dataclass(frozen=True, slots=True, eq=False)
class Reference:
    """Stands under `$ref` until it is known whether the target is written in place, under `$defs`, or cut."""

    target: Node
    name: str

    @property
    def key(self) -> int:
        return id(self.target.value)


@dataclass(slots=True)
class Converted:
    schema: dict[str, Any] = field(default_factory=dict)
    references: list[Reference] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    weight: int = 0


def converted(documents: Documents, node: Node) -> Converted:
    result = Converted()
    schema = _Converter(documents, result).schema(node, 0)
    result.schema = schema if isinstance(schema, dict) else {} if schema else {"not": {}}
    result.weight = weight(result.schema)
    return result


class _Converter:
    def __init__(self, documents: Documents, result: Converted) -> None:
        self._documents, self._result = documents, result

    def schema(self, node: Node, depth: int) -> Any:
        if isinstance(node.value, bool):
            return node.value
        if depth > MAX_DEPTH:
            self._result.notes.append("Its schema is cut where it is nested too deeply.")
            return {}
        if node.is_reference and not self._documents.is_json_schema:  # before 3.1, what is beside it has no force
            return self._reference(node) | ({"description": text} if (text := node["description"].text) else {})
        given = _in_present_words(node.members)
        schema = self._reference(node) if node.is_reference else {}
        for key, value in given.items():
            inner = Node(value, node.file)
            if key == "type" or (key in _PLAIN_KEYWORDS and _PLAIN_KEYWORDS[key](value)):
                schema[key] = value
            elif key in _ONE_SCHEMA.split():
                schema[key] = self.schema(inner, depth + 1)
            elif key in _LIST_OF_SCHEMAS.split() and inner.elements():
                schema[key] = [self.schema(element, depth + 2) for element in inner.elements()]
            elif key in _SCHEMAS_BY_NAME.split():
                sent = ((name, each) for name, each in inner.entries() if not self._is_read_only(each))
                schema[key] = {name: self.schema(each, depth + 2) for name, each in sent}
        names = dict.fromkeys(schema.pop("required", ()))
        if required := [name for name in names if not self._is_read_only(node["properties"][name])]:
            schema["required"] = required
        may_be_null = True in (given.get("nullable"), given.get("x-nullable"))
        return _or_null(schema) if may_be_null else schema

    def _reference(self, node: Node) -> dict[str, Any]:
        try:
            target = self._documents.chain(node)[1]
        except Unresolved as failure:
            self._result.notes.append(f"Part of its schema takes anything: {failure}.")
            return {}
        reference = Reference(target, node["$ref"].text.rpartition("/")[2])
        self._result.references.append(reference)
        return {"$ref": reference}

    def _is_read_only(self, node: Node) -> bool:
        with suppress(Unresolved):
            return any(link["readOnly"].value is True for link in self._documents.chain(node))
        return False


def _in_present_words(members: dict[str, Any]) -> dict[str, Any]:
    given = dict(members)
    named = given["type"] if isinstance(given.get("type"), list) else [given.get("type")]
    types = ["string"] if named == ["file"] else list(dict.fromkeys(name for name in named if name in _TYPES))
    if types:
        given["type"] = types if len(types) > 1 else types[0]
    else:
        given.pop("type", None)
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if given.get(exclusive) is True:
            given[exclusive] = given.pop(bound, None)
    if isinstance(given.get("items"), list):
        given["prefixItems"] = given.pop("items")
        given["items"] = given.get("additionalItems", True)
    if "example" in given:
        given.setdefault("examples", [given["example"]])
    return given


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
