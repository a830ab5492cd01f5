"""Which replies `rewrite_urls` changes, and how their headers and their compression follow."""

import re
import zlib
from collections.abc import Iterator, Mapping

from gateway.core.http.headers import Headers

_JSON = re.compile(r"application/(?:x-ndjson|(?:[\w.-]+\+)?json)\s*(?:;|$)", re.IGNORECASE)
_OF_THE_OLD_BYTES = frozenset(
    ("content-length", "content-encoding", "content-md5", "content-digest", "repr-digest", "digest", "accept-ranges")
)
_COMPRESSIONS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_MOST_AT_ONCE = 2**16
# A strong tag vouches for bytes that the agent does not get, so it is made weak. A weak one fails every If-Match,
# so it is marked, to be known and turned back when the agent sends it.
_MARKED = 'W/"remit:'
_CONDITIONS = ("if-match", "if-none-match")


def towards_upstream(headers: Headers) -> Headers:
    kept = [(name, value) for name, value in headers if name != "accept-encoding"]
    restored = [(name, value.replace(_MARKED, '"') if name in _CONDITIONS else value) for name, value in kept]
    return [*restored, ("accept-encoding", "identity")]


def applies_to(status: int, headers: Mapping[str, str]) -> bool:
    """JSON, but not a part of some, nor a stored file, which must arrive as it is."""
    content_type = headers.get("Content-Type", "")
    is_file = ".raw+" in content_type or headers.get("Content-Disposition", "").lower().startswith("attachment")
    return status != 206 and not is_file and _JSON.match(content_type) is not None


def confirms_rewritten(status: int, asked: Headers) -> bool:
    return status == 304 and any(name == "if-none-match" and _MARKED in value for name, value in asked)


def towards_agent(headers: Headers) -> Headers:
    return [
        (name, _MARKED + value[1:] if name.lower() == "etag" and value.startswith('"') else value)
        for name, value in headers
        if name.lower() not in _OF_THE_OLD_BYTES
    ]


class Inflater:
    """For an upstream that compresses though it was asked not to. Its methods raise ValueError."""

    def __init__(self, encoding: str) -> None:
        if encoding not in _COMPRESSIONS:
            raise ValueError("an encoding that cannot be read")
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._has_begun = False

    def feed(self, piece: bytes) -> Iterator[bytes]:
        """In small pieces, however far it expands."""
        self._has_begun, is_full = True, False
        while piece or (is_full and not self._stream.eof):
            if self._stream.eof:  # gzip may have several members
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                plain = self._stream.decompress(piece, _MOST_AT_ONCE)
            except zlib.error:
                raise ValueError("not compressed as it says") from None
            piece = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            is_full = len(plain) == _MOST_AT_ONCE
            yield plain

    def finish(self) -> None:
        if self._has_begun and not self._stream.eof:
            raise ValueError("cut short")
