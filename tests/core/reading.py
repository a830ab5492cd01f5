"""Reads a request the way the proxy does, with no server."""

from hypothesis import strategies as st

from gateway.core.http.fields import FieldPolicy
from gateway.core.http.request import Endpoint, HttpApi, describe, read_head
from gateway.core.http.resource import ResourceTemplate
from gateway.core.http.routes import Router, parse_route
from gateway.core.model import Effect, Tool
from gateway.core.reasons import Refusal

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=edge"


def api_of(resource=None, record=(), name="crm_pay", effect=Effect.IRREVERSIBLE, **field_policy):
    template = ResourceTemplate.parse(resource, ["id"]) if resource else None
    fields = (*(template.fields if template else ()), *record)
    router = Router()
    router.add(parse_route("ANY /pay/{id}"), Endpoint(Tool(name, effect, None), template=template, fields=fields))
    return HttpApi(router, fields=FieldPolicy(**field_policy))


def read(body=b"", content_type=None, *, target="/pay/7", method="POST", headers=(), api=None):
    api = api or api_of()
    body = body.encode() if isinstance(body, str) else body
    headers = [*headers, *([("Content-Type", content_type)] if content_type else [])]
    head = read_head(api, method, target, headers, len(body))
    return describe(api, head, head.endpoint, body if head.body_first else None)


def refusal(parser, *arguments, **options):
    """The reason why `parser` refuses, or None. Any other exception fails the test."""
    try:
        parser(*arguments, **options)
    except Refusal as refused:
        return refused.reason
    return None


def part(parameters, value="x"):
    return f"Content-Disposition: form-data; {parameters}\r\n\r\n{value}"


def multipart(*parts, boundary="edge"):
    return "".join(f"--{boundary}\r\n{each}\r\n" for each in parts) + f"--{boundary}--\r\n"


def soup(*pieces):
    """Text made mostly of the pieces that mean something to a parser."""
    piece = st.sampled_from((*pieces, "\0", "\udcff", "é", " "))
    return st.lists(st.one_of(piece, piece.map(str.upper), st.text(max_size=1)), max_size=12).map("".join)


def as_bytes(text):
    return text.encode(errors="surrogateescape")
