"""An agent's request body: read whole, spooled to disk when large, or passed on as it comes."""

import asyncio
import mmap
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from gateway.core.http.multipart import Content
from gateway.core.reasons import Reason, Refusal

MAX_IN_MEMORY = 2**20
SILENCE_SECONDS = 30
_PIECE = 2**18


def declared_size(request: web.BaseRequest) -> int | None:
    """None for a chunked body."""
    if not request.body_exists:
        return 0
    return request.content_length


async def read_whole(request: web.BaseRequest, limit: int, spool: ExitStack) -> Content:
    """A large body lives in a temporary file, until `spool` closes. Raises Refusal."""
    too_large = Refusal(Reason.TOO_LARGE, f"This body may be {limit:,} bytes at most.")
    if (request.content_length or 0) > limit:
        raise too_large
    if request.content_length and request.content.is_eof() and not request.content.exception():
        return request.content.read_nowait()

    file = spool.enter_context(tempfile.SpooledTemporaryFile(MAX_IN_MEMORY))  # noqa: SIM115
    pieces = as_it_comes(request)
    try:
        while piece := await asyncio.wait_for(anext(pieces, b""), SILENCE_SECONDS):
            if file.tell() + len(piece) > limit:
                raise too_large
            file.write(piece)
    except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise Refusal(Reason.MALFORMED_REQUEST, "The body did not arrive whole.") from None
    size = file.tell()
    file.seek(0)
    if size <= MAX_IN_MEMORY:
        return file.read()
    return mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)


async def as_it_comes(request: web.BaseRequest) -> AsyncIterator[bytes]:
    """A client that waits for leave to send gets it only now, when its body is wanted."""
    if request.headers.get("Expect", "").lower() == "100-continue" and request.version == HttpVersion11:
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.writer.output_size = 0  # or aiohttp takes the reply for begun
    while piece := await request.content.readany():
        yield piece


async def from_spool(content: mmap.mmap) -> AsyncIterator[bytes]:
    for start in range(0, len(content), _PIECE):
        yield content[start : start + _PIECE]
