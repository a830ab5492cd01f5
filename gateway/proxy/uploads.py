"""An agent's request body: read whole, spooled to disk when large, or passed on as it comes."""

import errno
import mmap
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from gateway import logs
from gateway.core.http.multipart import Content
from gateway.core.reasons import Reason, Refusal
from gateway.limits import connection
from gateway.limits.connection import BrokenBody
from gateway.limits.shares import Claim
from gateway.limits.shedding import Limit, Overloaded

MAX_IN_MEMORY = 2**20
_PIECE = 2**18


def declared_size(request: web.BaseRequest) -> int | None:
    """None for a chunked body."""
    if not request.body_exists:
        return 0
    return request.content_length


async def read_whole(request: web.BaseRequest, claim: Claim, limit: int, spool: ExitStack) -> Content:
    """A large body lives in a temporary file, until `spool` closes. Raises Refusal or Overloaded."""
    declared = request.content_length or 0
    if declared > limit:
        raise _too_large(limit)
    _hold(claim, declared)
    if declared and request.content.is_eof() and not request.content.exception():
        return request.content.read_nowait()

    connection.of(request).keep_pace(request.content)
    file = tempfile.SpooledTemporaryFile(MAX_IN_MEMORY, buffering=0)  # noqa: SIM115
    try:
        if declared > MAX_IN_MEMORY:
            file.rollover()
        async for piece in as_it_comes(request):
            if (size := file.tell() + len(piece)) > limit:
                raise _too_large(limit)
            if not declared:
                _hold(claim, size)
            file.write(piece)
            if file.tell() != size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        size = file.tell()
        file.seek(0)
        if size <= MAX_IN_MEMORY:
            return file.read()
        mapped = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
        spool.callback(_unmap, mapped)
        return mapped
    except BrokenBody as broken:
        raise Refusal(broken.reason, broken.detail) from None
    except ConnectionError, HttpProcessingError, web.RequestPayloadError:
        raise Refusal(Reason.MALFORMED_REQUEST, "The body did not arrive whole.") from None
    except OSError as error:
        logs.sparingly("cannot_spool", cause=error.strerror)
        raise Overloaded(Limit.DISK, "Its temporary disk cannot take the body.") from None
    finally:
        file.close()


def _unmap(mapped: mmap.mmap) -> None:
    """Now, and not when garbage is next collected, unless the parser is still at it."""
    with suppress(BufferError):
        mapped.close()


def _hold(claim: Claim, size: int) -> None:
    claim.hold(Limit.DISK if size > MAX_IN_MEMORY else Limit.MEMORY, "body", size)


def _too_large(limit: int) -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"This body may be {limit:,} bytes at most.")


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
