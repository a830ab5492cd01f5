"""The kinds of value in the file, each with the message that says how to write it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator, SecretStr
from yarl import URL

from gateway.catalogue.secret_files import Secret
from gateway.core.durations import parse_duration
from gateway.core.http.fields import FieldPath
from gateway.core.http.headers import why_unpassable
from gateway.core.http.resource import parse_field
from gateway.core.http.routes import Route, parse_route
from gateway.core.mcp.routes import parse_uri
from gateway.core.permissions import PERMISSION_PATTERN

RESERVED_UPSTREAMS = ("mcp", "remit", "trail", "people", "workloads", "approvals")
ORGANIZATION_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,62}$"

_VARIABLE = re.compile(r"\$\{(?:(\w+)\})?", re.ASCII)
_SECRET_FILE = re.compile(r"\$\{file:([^}]+)\}")


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError('expected one value; put text that holds { or [ in "quotes"')
    return value


def _expanded(value: object) -> str:
    def variable(found: re.Match[str]) -> str:
        if _SECRET_FILE.match(found.string, found.start()):
            raise ValueError("${file:PATH} is read only under headers, basic, oauth and env; use ${NAME} here")
        if found[1] is None:  # not quoted: in ${NAME:-default} the default may be a secret
            raise ValueError("a variable is written ${NAME}, with no default; mend it")
        if not (content := os.environ.get(found[1], "").strip()):
            raise ValueError(f"the environment variable {found[1]} is unset or empty; export it")
        return content

    return _VARIABLE.sub(variable, _text(value))


def _address(value: object) -> Address:
    host, _, port = _expanded(value).rpartition(":")
    if not (host and port.isascii() and port.isdigit() and int(port) < 65536):
        raise ValueError("expected host:port, such as 127.0.0.1:8080")
    return Address(host.strip("[]"), int(port))


def _url(value: object) -> URL:
    expected = ValueError("expected a URL such as https://crm.internal/v1, with no query")
    try:
        url = URL(_text(value))
    except ValueError:
        raise expected from None
    if url.scheme not in ("http", "https") or not url.host or url.query_string or url.fragment:
        raise expected
    if url.user is not None or url.password is not None:
        raise ValueError("a URL holds no user or password; send the secret under headers:")
    return url


def _public_url(value: object) -> str:
    if "${" in _text(value):
        raise ValueError("agents can read this, so ${NAME} is not expanded here; write the URL out")
    return str(_url(value)).removesuffix("/")


def _file_name(value: object) -> str:
    text = _text(value)
    if "${" in text or not text.isprintable():
        raise ValueError("expected a path, with no ${NAME} or control character; write it out")
    return text


def _path(value: object) -> Path:
    try:
        return Path(_file_name(value)).expanduser()
    except RuntimeError:
        raise ValueError("there is no such home directory; write the path out") from None


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("holds a line break, a no-break space or another invisible character; remove it")
    return text


def _header_value(value: object) -> SecretStr:
    return SecretStr(_one_line(_expanded(value).strip()))


def _secret(value: object) -> SecretStr:
    if "\0" in (text := _expanded(value)):
        raise ValueError("holds a NUL character; remove it")
    return SecretStr(text)


def _with_files(text: str, *, is_one_line: bool) -> Secret:
    """Files are found before variables are expanded, so that no variable's content can name one."""

    def literal(written: str) -> str:
        return _one_line(_expanded(written)) if is_one_line else _secret(written).get_secret_value()

    pieces = enumerate(_SECRET_FILE.split(text))
    return Secret(
        tuple(_path(piece.strip()) if at % 2 else literal(piece) for at, piece in pieces if piece), is_one_line
    )


def _uri(value: object) -> str:
    parse_uri(text := _text(value))
    return text


def _object_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.setdefault("type", "object") != "object":
        raise ValueError("MCP's arguments are an object; write 'type: object' and list them under 'properties'")
    return schema


def _database_url(value: object) -> SecretStr:
    text = _expanded(value)
    if not text.startswith(("postgres://", "postgresql://")):
        raise ValueError("expected a URL such as postgresql://user:password@host/remit")
    return SecretStr(text)


def _passable(name: str) -> str:
    if reason := why_unpassable(name):
        raise ValueError(f"{name} cannot be passed, because {reason}; remove it from the list")
    return name


def _unreserved(name: str) -> str:
    if name in RESERVED_UPSTREAMS:
        raise ValueError("Remit uses this name itself; choose another")
    return name


def shaped(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


OneOrMore = BeforeValidator(_one_or_more)
Caseless = BeforeValidator(lambda value: _text(value).lower())

ListenAddress = Annotated[Address, PlainValidator(_address)]
UpstreamUrl = Annotated[URL, PlainValidator(lambda value: _url(_expanded(value)))]
PublicUrl = Annotated[str, PlainValidator(_public_url)]
DatabaseUrl = Annotated[SecretStr, PlainValidator(_database_url)]
FilePattern = Annotated[str, PlainValidator(_file_name)]
FilePath = Annotated[Path, PlainValidator(_path)]
Directory = FilePath
Seconds = Annotated[float, BeforeValidator(lambda value: parse_duration(_text(value)))]
HeaderName = Annotated[str, shaped(r"[\w.-]+\*?", "a header's name, such as X-Crm-Region")]
PassedHeader = Annotated[HeaderName, AfterValidator(_passable)]
HeaderValue = Annotated[SecretStr, PlainValidator(_header_value)]
SecretText = Annotated[SecretStr, PlainValidator(_secret)]
SecretLine = Annotated[Secret, PlainValidator(lambda value: _with_files(_text(value).strip(), is_one_line=True))]
SecretLines = Annotated[Secret, PlainValidator(lambda value: _with_files(_text(value), is_one_line=False))]
VariableName = Annotated[str, shaped(r"[A-Za-z_]\w*", "an environment variable's name, such as API_KEY")]
McpName = Annotated[str, shaped(r"[^\x00-\x1f\x7f]{1,256}", "the name that the upstream lists")]
UriTemplate = Annotated[str, PlainValidator(_uri)]
ObjectSchema = Annotated[dict[str, Any], AfterValidator(_object_schema)]
RouteText = Annotated[Route, PlainValidator(lambda value: parse_route(_text(value)))]
FieldName = Annotated[FieldPath, PlainValidator(lambda value: parse_field(_text(value)))]
Permission = Annotated[str, Caseless, shaped(f"none|{PERMISSION_PATTERN}", "none, or a name such as crm:write")]
Organization = Annotated[str, Caseless, shaped(ORGANIZATION_PATTERN, "an organization's name, such as default")]
ToolName = Annotated[str, shaped(r"[A-Za-z0-9][\w-]*", "a name of letters, digits, _ and -")]
UpstreamName = Annotated[
    str,
    shaped("[a-z][a-z0-9-]{0,39}", "a name of up to 40 lower-case letters, digits and -"),
    AfterValidator(_unreserved),
]
