"""The admin listener's application."""

from aiohttp import web

from gateway.admin import pages, scim
from gateway.admin.api import app as api
from gateway.admin.context import CONTEXT, Context

_MAX_BODY = 2**21
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create(context: Context) -> web.Application:
    app = web.Application(client_max_size=_MAX_BODY)
    app[CONTEXT] = context
    app.on_response_prepare.append(_add_headers)
    app.add_subapp(api.PREFIX, api.create())
    scim.install(app)
    pages.install(app)
    return app


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.path.startswith("/static/"):
        response.headers["Cache-Control"] = "no-cache"
