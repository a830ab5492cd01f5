"""A reply whose body is at hand, written in one go. aiohttp's own spends as long on it as the gate on a decision."""

import asyncio
from collections.abc import Iterable
from http import HTTPStatus

from aiohttp import HttpVersion11, web
from aiohttp.helpers import rfc822_formatted_time
from multidict import CIMultiDict

from gateway.limits.connection import LARGE_WRITE, write_large


class WholeReply(web.StreamResponse):
    """For a status that has a body. It adds no Content-Type and no Server."""

    def __init__(self, status: int, phrase: str | None, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        self._status, self._reason = status, HTTPStatus(status).phrase if phrase is None else phrase
        self._headers, self._content = CIMultiDict(headers), body

    async def prepare(self, request: web.BaseRequest) -> None:
        if self._payload_writer is not None:
            return
        headers, version, writer = self._headers, request.version, request.writer
        self._payload_writer, self._keep_alive = writer, self._keep_alive is None and request.keep_alive
        headers["Content-Length"] = str(len(self._content))
        headers.setdefault("Date", rfc822_formatted_time())
        if self._keep_alive is not (version >= HttpVersion11):
            headers["Connection"] = "keep-alive" if self._keep_alive else "close"
        await writer.write_headers(f"HTTP/{version.major}.{version.minor} {self._status} {self._reason}", headers)
        content, self._content = self._content, b""  # an idle connection keeps its last reply
        if request.method == "HEAD":
            content = b""
        elif len(content) > LARGE_WRITE:
            await write_large(writer, content)
            content = b""
        await asyncio.sleep(0)  # so that replies are written one after another, as requests to upstreams are
        await writer.write_eof(content)

    async def write_eof(self, data: bytes = b"") -> None:
        """`prepare` has sent it all."""
