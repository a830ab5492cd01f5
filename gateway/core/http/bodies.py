"""What kind of body a request has, which fields are in it, and what it adds to the digest."""

import hashlib
import re
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from gateway.core.http.fields import Fields, read_form
from gateway.core.http.json_body import read_json
from gateway.core.http.multipart import Content, read_parameters, read_parts
from gateway.core.reasons import ambiguous

_UTF8 = ("utf-8", "utf8")
_ASCII_SUPERSETS = (*_UTF8, "us-ascii", "iso-8859-1")
_STRUCTURED = re.compile(r"form-urlencoded|multipart/|json")
_JSON_TYPE = re.compile(r"[^/]+/(?:x-)?json|[^/]+/.+\+json|application/x-amz-json-1\.\d")
_OTHER_THAN_UTF8 = re.compile(rb'charset\s*=\s*+(?!"?utf-?8\b)', re.IGNORECASE)
_FOREIGN_CHARSET = re.compile(rb'charset\s*=\s*+(?!"?(?:utf-?8|us-ascii|iso-8859-1)\b)', re.IGNORECASE)
_FORM_DATA = re.compile(rb"^content-disposition:[ \t]*form-data", re.IGNORECASE | re.MULTILINE)
_ENCODED = re.compile(rb"^content-encoding:", re.IGNORECASE | re.MULTILINE)
_MAX_TEXT_PART = 65536
_OPENS_OBJECT = re.compile(rb'[\s\0\xef\xbb\xbf\xfe\xff]*+\{[\s\0]*+"')  # in any encoding, after any BOM
_OPENS_FORM = re.compile(rb"\s*+(?:\Z|\[*+[\w%$&;=.+*~@:\xc2-\xee-][^\"{&=]*+(?:[&=]|\Z))")
_FORM_NAME = re.compile(rb"(?:^|[&;])([^&;=]++)=")


class BodyKind(Enum):
    JSON = auto()
    FORM = auto()
    MULTIPART = auto()
    UNTYPED = auto()  # frameworks guess: Rack takes it for a form, FastAPI for JSON
    OPAQUE = auto()


class BodyType(Struct, frozen=True):
    kind: BodyKind
    stable_name: str = ""  # the Content-Type without its boundary, which differs between tries
    boundary: str = ""
    is_utf8: bool = True


class Body(Struct, frozen=True):
    fields: Fields
    fingerprint: str
    hides_fields: bool = False  # a list, a string, a nameless part or JSON called a form, where the gate finds none


def body_type(content_type: str | None) -> BodyType:
    if not content_type:
        return BodyType(BodyKind.UNTYPED)
    if content_type == "application/json":
        return BodyType(BodyKind.JSON, content_type)
    media, parameters = read_parameters(content_type)
    boundary = parameters.pop("boundary", "")
    if media.startswith("multipart/"):
        if content_type.lower().count("boundary=") > 1 or "boundary*" in content_type.lower():
            raise ambiguous("The Content-Type names more than one boundary.")
        stable_name = media + "".join(f'; {name}="{value}"' for name, value in sorted(parameters.items()))
        found = BodyType(BodyKind.MULTIPART, stable_name, boundary)
    elif media == "application/x-www-form-urlencoded":
        found = BodyType(BodyKind.FORM, content_type)
    elif _JSON_TYPE.fullmatch(media):
        found = BodyType(BodyKind.JSON, content_type)
    else:
        found = BodyType(BodyKind.OPAQUE, content_type)

    # Some frameworks choose a parser by looking for a word anywhere in the header.
    hints = set(_STRUCTURED.findall(content_type.lower().removeprefix(media)))
    if hints - {"json"} or (hints and found.kind in (BodyKind.FORM, BodyKind.OPAQUE) and "json" not in media):
        raise ambiguous("The Content-Type names a second kind of body in its parameters.")
    charset = parameters.get("charset", "utf-8").lower()
    if found.kind is not BodyKind.OPAQUE and charset not in _ASCII_SUPERSETS:
        raise ambiguous("The body's charset is not UTF-8.")
    return found if charset in _UTF8 else replace(found, is_utf8=False)


def read_body(content: Content, typed: BodyType) -> Body:
    body = _read(content, typed)
    body.fields.is_utf8 &= typed.is_utf8
    return body


def _read(content: Content, typed: BodyType) -> Body:
    if typed.kind is BodyKind.JSON:
        value, canonical = read_json(content[:])
        return Body(
            Fields(list(value.items()) if isinstance(value, dict) else []),
            _sha256(canonical),
            isinstance(value, list | str),
        )
    if typed.kind is BodyKind.FORM:
        fields = read_form(content[:].decode(errors="surrogateescape"))
        if not _OPENS_FORM.match(content):
            # `curl -d` calls JSON a form, so many upstreams read JSON, in any dialect, whatever the type says.
            fields.shadows += _names_in_json(content)
            return Body(fields, _sha256(content), hides_fields=True)
        return Body(fields, _sha256(content))
    if typed.kind is BodyKind.MULTIPART:
        return _read_multipart(content, typed.boundary)
    return Body(_guessable_fields(content) if typed.kind is BodyKind.UNTYPED else Fields(), _sha256(content))


def _read_multipart(content: Content, boundary: str) -> Body:
    fields, fingerprint, hides_fields = Fields(is_form=True), hashlib.sha256(), False
    with memoryview(content) as view:
        for part in read_parts(content, boundary):
            fingerprint.update(f"{_sha256(part.head)}{_sha256(view[part.start : part.end])}".encode())
            hides_fields |= part.name is None or not _FORM_DATA.search(part.head)
            if part.name is None:
                continue
            fields.is_utf8 &= not (part.name == "_charset_" or _OTHER_THAN_UTF8.search(part.head))
            is_plain = not (part.is_file or _FOREIGN_CHARSET.search(part.head) or _ENCODED.search(part.head))
            if not is_plain or part.end - part.start > _MAX_TEXT_PART:
                fields.shadows.append(part.name)
            else:
                fields.pairs.append((part.name, content[part.start : part.end].decode(errors="surrogateescape")))
    return Body(fields, fingerprint.hexdigest(), hides_fields)


def _guessable_fields(content: Content) -> Fields:
    """The names that an upstream could find by guessing the type. The gate itself reads no value here."""
    names = b"&".join({found[1] for found in _FORM_NAME.finditer(content) if found[1].isascii()})
    shadows = [name for name, _ in read_form(names.decode()).pairs]
    return Fields(shadows=shadows + (_names_in_json(content) if _OPENS_OBJECT.match(content) else []), is_form=True)


def _names_in_json(content: Content) -> list[str]:
    value, _ = read_json(content[:])
    if not isinstance(value, dict) and content.find(b"=", 0) >= 0:
        raise ambiguous("The body could be read as JSON or as a form. Give it the right Content-Type.")
    return list(value) if isinstance(value, dict) else []


def _sha256(data: Content | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()
