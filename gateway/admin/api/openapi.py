"""The API's description, made from the types that validate its requests and shape its replies."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Literal

from pydantic import TypeAdapter

from gateway.admin.api.download import CSV, JSON_LINES, Download
from gateway.admin.api.endpoint import Endpoint

_REFERENCE = "#/components/schemas/{model}"
_NOT_JSON: dict[Any, dict[str, Any]] = {bytes: {"application/octet-stream": {}}, Download: {JSON_LINES: {}, CSV: {}}}
_ERRORS = {
    401: "No valid bearer, or a wrong password at sign-in.",
    403: "Not permitted, or presence is needed.",
    404: "No such thing, or it is someone else's.",
    409: "Not possible in the present state.",
    413: "The body is too large.",
    422: "The body or the query is invalid.",
    429: "Too many wrong passwords.",
    503: "The database is not answering.",
}


@dataclass(frozen=True, slots=True)
class Error:
    error: str
    reason: str


def describe(endpoints: Sequence[Endpoint], prefix: str) -> dict[str, Any]:
    wanted: list[tuple[Any, Literal["validation", "serialization"], TypeAdapter[Any]]] = [
        *((body, "validation", TypeAdapter(body)) for body in {e.body for e in endpoints} if body),
        *(
            (kind, "serialization", TypeAdapter(kind))
            for kind in {Error, *(e.result for e in endpoints)} - {*_NOT_JSON}
        ),
    ]
    keyed, shared = TypeAdapter.json_schemas(wanted, ref_template=_REFERENCE)
    schemas = {kind: schema for (kind, _), schema in keyed.items()}
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Remit", "version": version("remit-gateway")},
        "servers": [{"url": prefix}],
        "paths": paths,
        "components": {"schemas": shared["$defs"], "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(endpoint: Endpoint, schemas: dict[Any, Any]) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    done = _NOT_JSON.get(endpoint.result) or _as_json(schemas[endpoint.result])
    operation = {
        "operationId": endpoint.handler.__name__,
        "tags": [endpoint.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": description,
        "security": [{"bearer": []}] if endpoint.keys else [],
        "parameters": _parameters(endpoint),
        "responses": {
            str(endpoint.status): {"description": "Done.", "content": done},
            **{str(code): {"description": why, "content": _as_json(schemas[Error])} for code, why in _ERRORS.items()},
        },
    }
    if endpoint.body:
        required = any(field.is_required() for field in endpoint.body.model_fields.values())
        operation["requestBody"] = {"required": required, "content": _as_json(schemas[endpoint.body])}
    return operation


def _parameters(endpoint: Endpoint) -> list[dict[str, Any]]:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": kind.json_schema()}
        for name, kind in sorted(endpoint.path_types.items())
    ]
    query = endpoint.query.model_json_schema(ref_template=_REFERENCE)["properties"] if endpoint.query else {}
    # A query has no null: a parameter is given or it is not.
    return in_path + [
        {"name": name, "in": "query", "schema": kind.get("anyOf", [kind])[0]} for name, kind in query.items()
    ]


def _as_json(schema: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
