"""Small descriptions of an API, and what importing them gives."""

import json
from dataclasses import dataclass

from gateway.catalogue.yaml_file import parse_yaml
from gateway.importers.openapi import catalogue
from gateway.importers.openapi.documents import Documents

URL = "https://api.example.com/v1"


def description(paths, version="3.0.3", schemas=None, **more):
    head = {"swagger": version} if version == "2.0" else {"openapi": version}
    return head | {"paths": paths} | ({"components": {"schemas": schemas}} if schemas else {}) | more


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def parameter(name, place="query", **schema):
    return {"name": name, "in": place, "schema": schema or {"type": "string"}}


def posting(schema, *parameters, name="add", media_type="application/json"):
    body = {"content": {media_type: {"schema": schema}}}
    return {"post": {"operationId": name, "parameters": list(parameters), "requestBody": body}}


def saved(folder, content, name="api.json"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@dataclass
class Imported:
    text: str
    warnings: str
    upstream: dict

    @classmethod
    def of(cls, draft):
        upstream = parse_yaml("imported", draft.text.encode()).data["upstreams"]["api"]
        return cls(draft.text, "\n".join(draft.warnings), upstream)

    @property
    def tools(self):
        return self.upstream["tools"]

    def notes(self, key):
        """The comment right above a tool, on one line."""
        above = self.text.partition(f"\n      {key}:\n")[0].split("\n")
        first = max(at for at, line in enumerate(above) if not line.startswith("      #")) + 1
        return " ".join(line.removeprefix("      # ") for line in above[first:])


def imported(folder, content, name="api.json", url=URL, **allowed):
    return Imported.of(catalogue.draft(Documents(saved(folder, content, name), **allowed), "api", url))
