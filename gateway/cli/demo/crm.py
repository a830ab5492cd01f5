"""The sample upstream: a tiny CRM that answers only to its own secret."""

from aiohttp import web
from aiohttp.typedefs import Handler


def create(secret: str) -> web.Application:
    contact = {"id": 7, "name": "Example Ltd", "last_charge": "ch_1042", "charged": 4900}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {secret}":
            raise web.HTTPUnauthorized
        return await handler(request)

    async def get_contact(request: web.Request) -> web.Response:
        return web.json_response(contact)

    async def update_contact(request: web.Request) -> web.Response:
        contact.update(await request.json())
        return web.json_response(contact)

    async def refund(request: web.Request) -> web.Response:
        return web.json_response({"refunded": await request.json(), "by": request.headers["Remit-Agent"]}, status=201)

    async def export(request: web.Request) -> web.Response:
        return web.json_response([contact])

    app = web.Application(middlewares=[guard])
    app.router.add_get("/contacts/7", get_contact)
    app.router.add_patch("/contacts/7", update_contact)
    app.router.add_post("/refunds", refund)
    app.router.add_get("/export", export)
    return app
