"""From an HTTP request to the tool that it calls, its resource and its digest.

`read_head` needs no body, and says whether the body must be in hand before a decision. `describe` finishes.
What they return is both what the gate judges and what is sent.
"""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import msgspec

from gateway.core import tokens
from gateway.core.http import paths
from gateway.core.http.bodies import BodyKind, BodyType, body_type, read_body
from gateway.core.http.fields import FieldPath, FieldPolicy, Fields, pick, read_form, read_parameters_of_path
from gateway.core.http.headers import HeaderPolicy, Headers
from gateway.core.http.multipart import Content
from gateway.core.http.resource import ResourceTemplate
from gateway.core.http.routes import SAFE_METHODS, Router
from gateway.core.model import Tool
from gateway.core.reasons import ambiguous
from gateway.core.redaction import Redaction
from gateway.core.rules.check import as_args
from gateway.core.text import storable, storable_tree

MAX_RECORDED_FIELD = 1000

_READ_FIRST = (BodyKind.JSON, BodyKind.FORM, BodyKind.MULTIPART)
_NO_BODY = (*SAFE_METHODS, "DELETE")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a route leads: a tool with what the gate reads of its calls, or nowhere, for the refuse list."""

    tool: Tool | None
    description: str = ""
    hold: float = 0
    template: ResourceTemplate | None = None
    fields: tuple[FieldPath, ...] = ()
    redaction: Redaction = field(default_factory=Redaction)
    rule_fields: tuple[FieldPath, ...] = ()  # among `fields`
    definition: Mapping[str, Any] = field(default_factory=dict)  # as much of its MCP definition as the file gives
    in_query: tuple[FieldPath, ...] = ()  # the `rule_fields` that the upstream reads there, whatever the method
    always_has_body: bool = False

    @property
    def reads_args(self) -> bool:
        return bool(self.rule_fields or (self.template and self.template.uses_args))


REFUSED = Endpoint(tool=None)


@dataclass(frozen=True, slots=True)
class HttpApi:
    """How requests to one upstream are read."""

    router: Router[Endpoint]
    headers: HeaderPolicy = field(default_factory=HeaderPolicy)
    fields: FieldPolicy = field(default_factory=FieldPolicy)
    encoded_slashes: bool = False
    max_body: int = 32 * 2**20


class Head(msgspec.Struct):
    method: str
    target: str  # the path after the upstream's name and the query, exactly as they came
    path: str
    endpoint: Endpoint | None
    headers: Headers
    digested_headers: Headers
    places: list[Fields]  # the query, if there is one, is the last
    body_type: BodyType | None
    body_first: bool


class Description(msgspec.Struct):
    resource: str
    digest: str
    fields: dict[str, msgspec.Raw] | None
    withheld: tuple[str, ...] = ()
    args: dict[str, Any] | None = None
    misplaced: str = ""


def read_head(
    api: HttpApi, method: str, target: str, headers: Collection[tuple[str, str]], body_size: int | None
) -> Head:
    """`body_size` is None for a body of unknown length. Raises Refusal."""
    if method in ("TRACE", "CONNECT"):
        raise ambiguous(f"{method} is never forwarded.")
    if "#" in target or not (target.isascii() and target.isprintable()):
        raise ambiguous("The URL holds a '#', or a character that must be percent-encoded.")
    if tokens.appears_in(paths.decode(target)):
        raise ambiguous("A Remit credential is in the URL. Send it only in a header.")

    raw_path, _, query = target.partition("?")
    segments, path = paths.read_path(raw_path, encoded_slashes=api.encoded_slashes)
    endpoint, parameters = api.router.match(method, segments)
    forwarded, digested = api.headers.towards_upstream(headers)
    places = [read_parameters_of_path(parameters)] if parameters and endpoint and endpoint.fields else []
    if query:
        places.append(read_form(query))
        api.fields.check(places[-1], may_authenticate=True)

    head = Head(method, target, path, endpoint, forwarded, digested, places, None, body_first=False)
    if body_size != 0 and endpoint and endpoint.tool:
        _plan_body(head, endpoint, fits=body_size is not None and body_size <= api.max_body)
    return head


def _plan_body(head: Head, endpoint: Endpoint, *, fits: bool) -> None:
    content_types = [value for name, value in head.headers if name == "content-type"]
    if len(content_types) > 1:
        raise ambiguous("The request has two Content-Types.")
    typed = head.body_type = body_type(content_types[0] if content_types else None)
    compressed = any(name == "content-encoding" and value != "identity" for name, value in head.headers)
    if endpoint.reads_args and typed.kind not in _READ_FIRST:
        raise ambiguous("The gate reads this tool's fields, so its body must be JSON, a form or multipart.")

    head.body_first = (
        typed.kind in _READ_FIRST
        or (endpoint.tool is not None and endpoint.tool.may_ask_a_human)
        or (typed.kind is BodyKind.UNTYPED and fits and not compressed)
    )
    if head.body_first and compressed:
        raise ambiguous("The gate must read this body, so it cannot be compressed.")
    if typed.kind is BodyKind.UNTYPED and not head.body_first:
        # Nobody has looked inside, so the upstream is not left to guess that it is a form.
        head.headers = [header for header in head.headers if header[0] != "content-type"]
        head.headers.append(("content-type", "application/octet-stream"))
    if typed.kind is BodyKind.MULTIPART:
        head.digested_headers = [
            (name, typed.stable_name if name == "content-type" else value) for name, value in head.digested_headers
        ]


def describe(api: HttpApi, head: Head, endpoint: Endpoint, content: Content | None) -> Description:
    """`content` is the whole body if `head.body_first`, else None. Raises Refusal."""
    places, fingerprint = head.places, None
    if content and head.body_type:
        body = read_body(content, head.body_type)
        api.fields.check(body.fields, may_authenticate=head.body_type.kind is not BodyKind.JSON)
        if endpoint.rule_fields and body.hides_fields:
            raise ambiguous(
                "The gate reads this tool's fields, so its body must be an object or parts with names, "
                "under the right Content-Type."
            )
        if endpoint.rule_fields:
            _refuse_query_fields(head, endpoint, body.fields)
        places, fingerprint = [*places, body.fields], body.fingerprint

    headers = sorted(head.digested_headers, key=itemgetter(0))
    covered = (endpoint.tool and endpoint.tool.name, head.method, head.target, headers, fingerprint)
    digest = hashlib.sha256(msgspec.json.encode(covered)).hexdigest()

    has_body = head.body_type is not None and content != b""
    has_query = head.target.partition("?")[2] != ""
    description = described(endpoint, places, head.path, digest, varies=has_body or has_query)
    if has_query and description.args is not None and (why := _body_field_in_query(head, endpoint)):
        if has_body:
            raise ambiguous(why)
        # The upstream may read it, so a rule may refuse or halt on it. Or it may not, so no rule's pass counts.
        description.misplaced = why
    return description


def _query_fields(head: Head, endpoint: Endpoint) -> tuple[FieldPath, ...]:
    """A field where the upstream does not look would satisfy a rule, and leave the upstream to apply its default."""
    return endpoint.in_query if endpoint.always_has_body or head.method not in _NO_BODY else endpoint.rule_fields


def _refuse_query_fields(head: Head, endpoint: Endpoint, body: Fields) -> None:
    if (in_query := _query_fields(head, endpoint)) and (found := pick(in_query, [body])):
        mend = "take it out of query_arguments" if endpoint.in_query else "give the tool a body_format"
        raise ambiguous(
            f"Send the field {min(found)} in the query. If the upstream reads it in the body, an operator can {mend}."
        )


def _body_field_in_query(head: Head, endpoint: Endpoint) -> str | None:
    in_query = _query_fields(head, endpoint)
    if found := pick([path for path in endpoint.rule_fields if path not in in_query], head.places[-1:]):
        mend = "If the upstream reads it in the query, an operator can list it in query_arguments."
        return f"Send the field {min(found)} in the body. {mend}"
    return None


def described(endpoint: Endpoint, places: list[Fields], path: str, digest: str, *, varies: bool) -> Description:
    """`varies` says that there is more to the call than its path. Raises Refusal."""
    values = pick(endpoint.fields, places, endpoint.rule_fields) if endpoint.fields else {}
    resource = endpoint.template.render(values) if endpoint.template else None
    if resource is None:
        resource = f"{path}#{digest}" if varies else path
    args = as_args(endpoint.rule_fields, values) if endpoint.rule_fields else None
    if not values:
        return Description(resource, digest, None, args=args)
    recorded, withheld = {}, []
    for name, masked in endpoint.redaction.masked(values).items():
        encoded = msgspec.json.encode(fit := storable_tree(masked))
        if is_long := len(encoded) > MAX_RECORDED_FIELD:
            encoded = msgspec.json.encode({"bytes": len(encoded), "sha256": hashlib.sha256(encoded).hexdigest()})
        recorded[name] = msgspec.Raw(encoded)
        if is_long or fit != values[name]:
            withheld.append(name)
    return Description(storable(resource), digest, recorded, tuple(withheld), args)
