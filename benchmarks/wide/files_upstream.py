"""An upstream for long work: any number of bytes each way, a stream that never ends, and late answers."""

import asyncio
import sys

import uvloop
from aiohttp import web

from benchmarks.upstream import BODY

PIECE = bytes(2**20)
_EVENT_EVERY_SECONDS = 15  # as a quiet stream's keep-alive


async def download(request):
    left = int(request.match_info["count"])
    reply = web.StreamResponse(headers={"Content-Length": str(left)})
    await reply.prepare(request)
    while left > 0:
        await reply.write(PIECE[:left])
        left -= len(PIECE)
    return reply


async def upload(request):
    """Answers with the number of bytes that came."""
    count = 0
    async for piece in request.content.iter_any():
        count += len(piece)
    return web.Response(text=str(count))


async def stream(request):
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    while True:
        await reply.write(b"data: still here\n\n")
        await asyncio.sleep(_EVENT_EVERY_SECONDS)


async def after(request):
    await asyncio.sleep(int(request.match_info["milliseconds"]) / 1000)
    return web.Response(body=BODY, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/files/bytes/{count}", download)
    app.router.add_put("/files/bytes", upload)
    app.router.add_get("/files/stream", stream)
    app.router.add_get("/files/after/{milliseconds}", after)
    options = {"access_log": None, "print": None, "backlog": 4096, "handler_cancellation": True, "shutdown_timeout": 1}
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), loop=uvloop.new_event_loop(), **options)
