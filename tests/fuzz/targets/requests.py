"""A method and a target, a header on each further line, an empty line and a body."""

from contextlib import suppress
from urllib.parse import parse_qsl, unquote

from gateway.core.http.bodies import BodyKind
from gateway.core.http.request import describe, read_head
from gateway.core.reasons import Refusal, ambiguous
from tests.fuzz.catalogue import API, PAY
from tests.fuzz.checks import (
    TOKEN,
    as_read,
    as_standard,
    as_text,
    assert_fit_for_the_trail,
    neighbours,
    standard_json,
    words,
)

_JSON = b"\nContent-Type:application/json\n\n"
_FORM = b"\nContent-Type:application/x-www-form-urlencoded\n\n"
SEEDS = [
    b"POST /pay/7" + _JSON + b'{"amount": 1.50, "to": {"id": "a"}, "note": ["%s"]}' % TOKEN.encode(),
    b"POST /pay/7" + _FORM + b"to.id=a&amount=" + TOKEN.encode(),
    b"POST /pay/7?x=1" + _FORM + b"amount=5&to[id]=a+b&note=%C3%A9",
    b"GET /pay/7?amount=5&to.id=a&b=c;d=e\nAccept:*/*\nConnection:prefer\nPrefer:a\n\n",
    b"PUT /note/7" + _FORM + b'{"a": 1}',
    b"PUT /note/%C3%A9?note=a%00b\nUser-Agent:a\nCookie:b\nAuthorization:c\nX-Forwarded-For:d\n\nx=1",
    b'POST /note/7\nContent-Type:text/a+json; charset="iso-8859-1"\n\n{"note": {"a": "\\u0000"}}',
    b'POST /a\nContent-Type:text/plain\nIf-Match:"a"\n\ntext',
]
WORDS = [
    *words(f'{TOKEN} & ; = ? [ ] . + %5B %ff %00 %5F amount= Amount to[id]= note= sudo= _method= token= "amount":2,'),
    *words(r'"note": "id": "to": \ud800 \u0000 1e999 __proto__ ;charset= utf-16 json'),
    *(b"\n%s:" % name for name in words("Sudo Remit-Agent X-HTTP-Method Content-Encoding Content-Type Connection")),
]
_NEVER_FORWARDED = ("authorization", "cookie", "host", "connection", "sudo", "x-http-method", "x-forwarded-for")


def check(data):
    head, body, description = _read(data)
    assert TOKEN not in unquote(head.target)
    for name, value in head.headers:
        assert name not in _NEVER_FORWARDED
        assert not name.startswith("remit-")
        assert not any(text in value for text in ("\r", "\n", "\0", TOKEN))
    assert_fit_for_the_trail(head.path, description)

    fields = _fields(head, body)
    assert not {"sudo", "_method"} & {name.lower() for name, _ in fields}
    if head.endpoint is PAY:
        amounts = [value for name, value in fields if name.lower() == "amount"]
        assert len(amounts) == ("amount" in description.args)
        if amounts and "amount" not in description.withheld:
            assert as_standard(description.fields["amount"]) == amounts[0]
        if amounts and isinstance(amounts[0], str):
            assert description.args["amount"] == amounts[0]

    for other in neighbours(data):
        with suppress(Refusal):
            other_head, other_body, other_description = _read(other)
            if other_description.digest == description.digest:
                assert _meaning(other_head, other_body) == _meaning(head, body)


def _read(data):
    top, _, body = data.partition(b"\n\n")
    line, *lines = as_text(top).split("\n")
    method, _, target = line.partition(" ")
    if not (method.isascii() and target.startswith("/")):
        raise ambiguous("The listener lets no such request through.")
    head = read_head(API, method, target, [line.partition(":")[::2] for line in lines], len(body))
    return head, body, describe(API, head, head.endpoint, body if head.body_first else None)


def _kind(head):
    return head.body_type and head.body_type.kind


def _fields(head, body):
    forms = [head.target.partition("?")[2], as_text(body) if _kind(head) is BodyKind.FORM else ""]
    fields = parse_qsl("&".join(forms), keep_blank_values=True, errors="surrogateescape")
    if _kind(head) is BodyKind.JSON and isinstance(value := standard_json(body), dict):
        fields += as_read(value).items()
    return fields


def _meaning(head, body):
    headers = sorted(header for header in head.headers if header[0] in ("accept", "if-match", "prefer"))
    if _kind(head) is BodyKind.MULTIPART:  # it has a target of its own
        return head.method, head.target, headers
    return head.method, head.target, headers, standard_json(body) if _kind(head) is BodyKind.JSON else body
