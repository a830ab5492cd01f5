"""A reply that is sent as it is made."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web

from gateway import logs
from gateway.control.errors import Declined
from gateway.store.database import Unavailable

JSON_LINES = "application/x-ndjson"
CSV = "text/csv"


@dataclass(frozen=True, slots=True)
class Download:
    content_type: str
    pieces: AsyncIterator[bytes]

    async def send(self, request: web.Request) -> web.StreamResponse:
        headers = {"Content-Type": f"{self.content_type}; charset=utf-8", "Content-Disposition": "attachment"}
        response = web.StreamResponse(headers=headers)
        try:
            await response.prepare(request)
            async for piece in self.pieces:
                if piece:
                    await response.write(piece)
            return response
        except (Declined, Unavailable, ConnectionError) as error:
            logs.info("download_cut_short", why=type(error).__name__)
        except Exception:
            logs.exception("download_cut_short")
        # The status has been sent. Only a missing last chunk can still say that this is not the whole.
        if request.transport:
            request.transport.abort()
        return response
