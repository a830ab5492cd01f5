"""Multipart bodies, in only the form that all parsers agree on.

Libraries forgive bare line feeds, folded headers, transfer encodings and repeated parameters, each in its
own way. Any of those could show the gate one field and the upstream another, so here they are refused.
"""

import re
from dataclasses import dataclass
from mmap import mmap

from gateway.core.reasons import Reason, Refusal, ambiguous

Content = bytes | mmap

MAX_PARTS = 10_000
_MAX_HEAD = 8192

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"  # noqa: S105
_MAIN_VALUE = re.compile(rf"{_TOKEN}(?:/{_TOKEN})?", re.ASCII)
_PARAMETER = re.compile(rf'[ \t]*;[ \t]*({_TOKEN})=(?:"((?:[^"\\]|\\ )*+)"|([^\s";,\\]+))', re.ASCII)
# Browsers send a backslash as it is, Go and httpx as an escape. Only in a file's name that ends the header
# can the difference move nothing else.
_ESCAPED_FILENAME = re.compile(r';[ \t]*filename="([^"\\]*+\\(?:[^"]|(?<=\\)"(?!\Z))*+)"\Z')
_HEADER = re.compile(rf"({_TOKEN}):([^\r\n\0]*)", re.ASCII)
_BOUNDARY = re.compile(r"[\w'()+./:=?-]{1,200}", re.ASCII)
_SMUGGLED_NAME = re.compile(r'[;"\s]name(?:\*\d*)*\s*=', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Part:
    name: str | None
    is_file: bool
    head: bytes
    start: int
    end: int


def read_parameters(header: str) -> tuple[str, dict[str, str]]:
    """Splits a `Content-Type` or `Content-Disposition` into its lower-case value and its parameters."""
    header = header.strip(" \t;")
    found = _MAIN_VALUE.match(header)
    value = found[0].lower() if found else ""
    parameters: dict[str, str] = {}
    while found and found.end() < len(header):
        if found := _PARAMETER.match(header, found.end()):
            if found[1].lower() in parameters:
                raise ambiguous("A Content-Type or Content-Disposition repeats a parameter.")
            parameters[found[1].lower()] = found[3] or found[2].replace("\\ ", " ")  # aiohttp escapes spaces
    if not found:
        raise ambiguous("A Content-Type or Content-Disposition cannot be read.")
    return value, parameters


def read_parts(content: Content, boundary: str) -> list[Part]:
    if not _BOUNDARY.fullmatch(boundary):
        raise ambiguous("The multipart Content-Type needs a plain boundary.")
    delimiter = b"--" + boundary.encode()
    at = content.find(delimiter, 0)
    if at < 0 or content[:at] not in (b"", b"\r\n"):
        raise ambiguous("The multipart body does not open with its boundary.")
    parts: list[Part] = []
    while True:
        at += len(delimiter)
        if content[at : at + 5] in (b"--", b"--\r\n"):
            return parts
        following = content.find(delimiter, at)
        if following < 0 or content[at : at + 2] != b"\r\n" or content[following - 2 : following] != b"\r\n":
            raise ambiguous("The multipart body has a misplaced boundary, or text after the last one.")
        if len(parts) == MAX_PARTS:
            raise Refusal(Reason.TOO_LARGE, f"A multipart body may have {MAX_PARTS:,} parts.")
        parts.append(_read_part(content, at + 2, following - 2))
        at = following


def _read_part(content: Content, start: int, end: int) -> Part:
    head_end = content.find(b"\r\n\r\n", start, min(end, start + _MAX_HEAD))
    if head_end < 0:
        raise ambiguous("A part of the multipart body has no headers, or very long ones.")
    head = content[start:head_end]
    headers: dict[str, str] = {}
    for line in head.decode(errors="surrogateescape").split("\r\n"):
        found = _HEADER.fullmatch(line)
        if not found or found[1].lower() in headers:
            raise ambiguous("A part of the multipart body has a repeated, folded or malformed header.")
        headers[found[1].lower()] = found[2].strip(" \t")

    if headers.get("content-transfer-encoding", "binary").lower() not in ("binary", "7bit", "8bit"):
        raise ambiguous("A part of the multipart body has a transfer encoding.")
    parameters = _read_disposition(headers.pop("content-disposition", "inline"))
    if (
        any(key.startswith("name*") for key in parameters)
        or any(_SMUGGLED_NAME.search(value) for value in (*parameters.values(), *headers.values()))
        or headers.get("content-type", "").lower().startswith("multipart/")
    ):
        raise ambiguous("A part of the multipart body could go by more than one name.")
    name = parameters.get("name", headers.get("content-id"))
    return Part(name, "filename" in parameters or "filename*" in parameters, head, head_end + 4, end)


def _read_disposition(header: str) -> dict[str, str]:
    if "\\" in header and (found := _ESCAPED_FILENAME.search(header)):
        return read_parameters(f'{header[: found.start()]}; filename=""')[1] | {"filename": found[1]}
    return read_parameters(header)[1]
