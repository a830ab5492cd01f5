"""The metrics listener: what Prometheus and a load balancer ask."""

from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from gateway import metrics


def create(is_ready: Callable[[], Awaitable[bool]]) -> web.Application:
    async def alive(request: web.Request) -> web.Response:
        return web.Response(text="alive\n")

    async def ready(request: web.Request) -> web.Response:
        return web.Response(text="ready\n") if await is_ready() else web.Response(status=503, text="not ready\n")

    app = web.Application()
    app.router.add_get("/metrics", make_aiohttp_handler(metrics.REGISTRY))
    app.router.add_get("/healthz", alive)
    app.router.add_get("/readyz", ready)
    return app
