"""An operation's parameters and body as one tool's flat arguments, and where each of them goes."""

from collections.abc import Callable, Iterable
from typing import Any

from gateway.core.http.fields import FieldPolicy
from gateway.core.http.routes import SAFE_METHODS
from gateway.core.text import fold
from gateway.importers import writing
from gateway.importers.openapi.dialects import Converted
from gateway.importers.openapi.operations import FORM, JSON, MULTIPART, Body, Operation, Parameter, essence
from gateway.importers.openapi.routes import route_of
from gateway.importers.openapi.schemas import Schemas
from gateway.importers.openapi.security import field_to_refuse, is_refused

_SET_FOR_MCP = ("accept", "accept-encoding", "content-type", "user-agent")
_OF_A_PLAIN_OBJECT = {"type", "title", "description", "properties", "required", "additionalProperties", "examples"}


class Arguments:
    """A query's and a body's names go upstream, so in a clash the path's is renamed, or the body is nested."""

    def __init__(
        self, operation: Operation, schemas: Schemas, fields: FieldPolicy, why_withheld: Callable[[str], str | None]
    ) -> None:
        self.notes: list[str] = []
        self.headers: list[str] = []
        self.withheld_headers: list[str] = []
        self.fields_to_refuse: list[str] = []
        self._schemas, self._fields = schemas, fields
        self._in_headers: list[str] = []
        self._properties: dict[str, Any] = {}
        self._required: list[str] = []
        self._parts: list[Converted] = []
        self._layout: dict[str, object] = {}

        for parameter in operation.parameters:
            if parameter.place == "query":
                self._add(parameter.name, parameter)
                self._check_field(parameter.name, is_form=True)
            elif parameter.place not in ("path", "header"):
                self.notes.append(f'The {parameter.place[:20]} parameter "{parameter.name}" is not passed.')
        takes_a_body = operation.method not in (*SAFE_METHODS, "DELETE")
        if self._properties and (takes_a_body or operation.body):
            self._layout["query_arguments"] = list(self._properties)
        if operation.body:
            self._add_body(operation.body, takes_a_body)
        for parameter in operation.parameters:
            if parameter.place == "header" and parameter.name.lower() not in _SET_FOR_MCP:
                self._add_header(parameter, why_withheld(parameter.name))
        self.route, self.path_names = route_of(operation, self._properties)
        self._add_path({each.name: each for each in operation.parameters if each.place == "path"})

    def entries(self) -> dict[str, object]:
        """The keys of the tool's entry that say what MCP clients send."""
        flat: dict[str, Any] = {"type": "object", "properties": self._properties}
        if self._required:
            flat["required"] = self._required
        schema, notes = self._schemas.standing_alone(flat, self._parts)
        self.notes += notes
        layout = self._layout | ({"header_arguments": self._in_headers} if self._in_headers else {})
        try:
            writing.require_writable_schema(schema)
        except writing.Unwritable as why:
            self.notes.append(f"Its schema is left out: {why}.")
            return layout
        return layout | {"input_schema": schema}

    def _add(self, name: str, parameter: Parameter) -> None:
        types = self._schemas.behind(parameter.schema).schema.get("type", ())
        if "array" in types and parameter.separator:
            told = f"{parameter.description} (several values, separated by {parameter.separator})"
            self._properties[name] = {"type": "string", "description": told.strip()}
        else:
            self._parts.append(made := self._schemas.of(parameter.schema))
            self._properties[name] = made.schema | (
                {"description": parameter.description} if parameter.description else {}
            )
        if ("object" in types and parameter.style != "deepObject") or parameter.style in ("matrix", "label"):
            self.notes.append(f'Over MCP, "{name}" may not be written as the API expects (style: {parameter.style}).')
        if parameter.required:
            self._required.append(name)

    def _add_path(self, described: dict[str, Parameter]) -> None:
        others, self._properties = self._properties, {}
        required, self._required = self._required, []
        for name, given in self.path_names.items():
            if given in described:
                self._add(name, described[given])
            else:
                self._properties[name] = {"type": "string"}
                self._required.append(name)
        self._properties |= others
        self._required += required

    def _add_header(self, parameter: Parameter, why_withheld: str | None) -> None:
        name = parameter.name
        if why_withheld:
            self.notes.append(f'The header "{name}" is not passed: {why_withheld}.')
            self.withheld_headers.append(name)
            return
        self.headers.append(name)
        if self._clashes([name]):
            self.notes.append(f'The header "{name}" cannot be sent over MCP, where another argument has its name.')
        else:
            self._add(name, parameter)
            self._in_headers.append(name)

    def _clashes(self, names: Iterable[str]) -> bool:
        """The gate refuses arguments that differ only in letter case."""
        return not set(map(fold, self._properties)).isdisjoint(map(fold, names))

    def _add_body(self, body: Body, method_takes_one: bool) -> None:
        media_type = essence(body.media_type)
        if media_type == MULTIPART:
            for name in self._schemas.behind(body.schema).schema.get("properties", {}):
                self._check_field(name, is_form=True)
        if media_type != FORM and not media_type.endswith("json"):
            self.notes.append(f"Its body is {media_type[:100]}, which can be sent over HTTP but not over MCP.")
            return
        if media_type not in (JSON, FORM):
            self.notes.append(f"Over MCP its body is sent as {JSON}, not as {media_type[:100]}.")
        made = self._schemas.behind(body.schema)
        fields = made.schema.get("properties", {})
        for name in fields:
            self._check_field(name, is_form=media_type == FORM)
        is_plain = made.schema.keys() <= _OF_A_PLAIN_OBJECT and not made.schema.get("additionalProperties")
        required = made.schema.get("required", [])
        if fields and is_plain and not self._clashes(fields) and fields.keys() >= set(required):
            self._properties |= fields
            self._required += required
        else:
            name = "body"
            while self._clashes([name]):
                name = f"request_{name}"
            self._layout["body_argument"], self._properties[name] = name, made.schema
            self._required += [name] if body.required else []
        self._parts.append(made)
        if media_type == FORM or not method_takes_one or "body_argument" not in self._layout:
            self._layout["body_format"] = "form" if media_type == FORM else "json"

    def _check_field(self, name: str, *, is_form: bool) -> None:
        if is_refused(name, self._fields, is_form=is_form):
            mend = "If it is harmless, see pass_params and refuse_params."
            self.notes.append(f'A call with the field "{name[:100]}" is refused. {mend}')
        elif entry := field_to_refuse(name, is_form=is_form):
            self.fields_to_refuse.append(entry)
            self.notes.append(f'The field "{name[:100]}" may act as another user, so it belongs in refuse_params.')
