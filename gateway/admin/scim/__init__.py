"""SCIM 2.0, for a company's directory.

Its library takes about a second and 18 MB to load, so a process loads it at the first request with a directory token.
"""

import asyncio
import importlib
from functools import cache, partial

from aiohttp import web

from gateway.admin.context import CONTEXT, bearer
from gateway.admin.scim.wire import PREFIX, Call, Serve, errors_as_scim
from gateway.core.tokens import TokenKind

# The module that serves each, and its function. The first that matches wins.
_ROUTES = {
    "GET /ServiceProviderConfig": "discovery.configuration",
    "GET /{kind:ResourceTypes|Schemas}": "discovery.every",
    "GET /{kind:ResourceTypes|Schemas}/{id}": "discovery.one",
    "POST /.search": "root.search",
    "GET /Users": "users.search",
    "POST /Users/.search": "users.search",
    "POST /Users": "users.create",
    "GET /Users/{id}": "users.show",
    "PUT /Users/{id}": "users.replace",
    "PATCH /Users/{id}": "users.patch",
    "DELETE /Users/{id}": "users.delete",
    "GET /Groups": "groups.search",
    "POST /Groups/.search": "groups.search",
    "POST /Groups": "groups.create",
    "GET /Groups/{id}": "groups.show",
    "PUT /Groups/{id}": "groups.replace",
    "PATCH /Groups/{id}": "groups.patch",
    "DELETE /Groups/{id}": "groups.delete",
}


def install(app: web.Application) -> None:
    scim = web.Application(middlewares=[errors_as_scim])
    for route, target in _ROUTES.items():
        method, path = route.split()
        scim.router.add_route(method, path, partial(_serve, target))
    app.add_subapp(PREFIX, scim)


async def _serve(target: str, request: web.Request) -> web.Response:
    context = request.config_dict[CONTEXT]
    actor = await context.control.actor(bearer(request), [TokenKind.DIRECTORY], context.source(request))
    serve = await asyncio.to_thread(_loaded, target)
    return await serve(Call(request, actor, context.admin_url + PREFIX))


@cache
def _loaded(target: str) -> Serve:
    module, name = target.split(".")
    serve: Serve = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return serve
