"""A multipart Content-Type, and after its line the body."""

import email
from contextlib import suppress

import python_multipart

from gateway.core.http.bodies import BodyKind, body_type, read_body
from gateway.core.http.multipart import read_parts
from gateway.core.reasons import Refusal, ambiguous
from tests.core.reading import MULTIPART, multipart, part
from tests.fuzz.checks import as_text, neighbours, words

SEEDS = [
    f"{content_type}\n{body}".encode()
    for content_type, body in [
        (MULTIPART, multipart(part('name="a"', "1"), part("name=b", "two\r\nlines"))),
        (MULTIPART, multipart(part('name="f"; filename="a\\b.txt"\r\nContent-Type: text/plain; charset=utf-8'))),
        ('multipart/mixed; charset=utf-8; boundary="b"', multipart("Content-ID: a\r\n\r\n", boundary="b")),
        (MULTIPART, "\r\n" + multipart(part('name="é\\ a"\r\nContent-Transfer-Encoding: 8bit'))),
    ]
]
WORDS = [
    *words(r"""--edge -- ; " ' \ = * ( ) name= name*= name*0= filename= boundary= utf-8'' %22 base64 message/rfc822"""),
    *(b"\r\n%s: " % name for name in words("Content-Type Content-Disposition Content-Transfer-Encoding Content-ID")),
    *(b"\r\n", b"\r\n\r\n", b"\n", b"\r", b" ", b"\t", b"\r\n--edge\r\n"),
]


def check(data):
    content_type, content, typed, body = _read(data)
    ours = read_parts(content, typed.boundary)
    theirs = _read_by_email(content_type, content)
    assert len(theirs) == len(ours)
    for our, their in zip(ours, theirs, strict=True):
        if not their.is_multipart():
            assert their.get_payload(decode=True) == content[our.start : our.end]

    if not body.hides_fields:
        known = {_plain(name) for name in [*dict(body.fields.pairs), *body.fields.shadows]}
        assert set(map(_plain, _names_by_starlette(typed.boundary, content))) <= known

    for other in neighbours(data):
        with suppress(Refusal):
            _, other_content, other_typed, other_body = _read(other)
            if other_body.fingerprint == body.fingerprint:
                assert other_body.fields == body.fields or other_typed.is_utf8 != typed.is_utf8
                assert _between(other_content, other_typed) == _between(content, typed)


def _read(data):
    line, _, content = data.partition(b"\n")
    content_type = as_text(line)
    if not content_type.isprintable() or (typed := body_type(content_type)).kind is not BodyKind.MULTIPART:
        raise ambiguous("It does not reach the multipart reader.")
    return content_type, content, typed, read_body(content, typed)


def _between(content, typed):
    return content.split(f"--{typed.boundary}".encode())[1:-1]


def _read_by_email(content_type, content):
    message = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content)
    return message.get_payload() if message.is_multipart() else []


def _names_by_starlette(boundary, content):
    """Those that its parser has found by the end of the body, or by where it refuses."""
    fields = []
    parser = python_multipart.FormParser("multipart/form-data", fields.append, None, boundary=boundary)
    with suppress(ValueError):
        parser.write(content)
        parser.finalize()
    return [as_text(field.field_name) for field in fields]


def _plain(name):
    """Only aiohttp, and the gateway for its sake, takes a backslash before a space for an escape."""
    return name.replace("\\ ", " ").strip()
