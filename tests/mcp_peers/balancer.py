"""A load balancer with no stickiness at all, so that whatever spans two messages must cross between nodes."""

import itertools
from contextlib import asynccontextmanager

from aiohttp import web

from tests.support.stack import plain_session

_HOP_BY_HOP = ("connection", "content-length", "host", "keep-alive", "transfer-encoding")


@asynccontextmanager
async def round_robin(*urls):
    """A URL for them all. Only a POST takes a turn, since a legacy client sends its GET whenever it likes."""
    turns = itertools.cycle(urls)

    async def forward(request):
        url = (next(turns) if request.method == "POST" else urls[0]) + request.raw_path
        body = await request.read()
        async with http.request(request.method, url, headers=_end_to_end(request.headers), data=body) as answer:
            reply = web.StreamResponse(status=answer.status, headers=_end_to_end(answer.headers))
            await reply.prepare(request)
            async for piece in answer.content.iter_any():
                await reply.write(piece)
        return reply

    # A hang-up is passed on too: in the modern era it cancels the call.
    runner = web.ServerRunner(web.Server(forward, handler_cancellation=True), shutdown_timeout=0.1)
    async with plain_session() as http:
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]
