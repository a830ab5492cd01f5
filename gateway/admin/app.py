"""The admin listener's application."""

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from gateway.admin import pages, scim
from gateway.admin.api import app as api
from gateway.admin.context import CONTEXT, Context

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
    app = web.Application()
    app[CONTEXT] = context
    app.on_response_prepare.append(_add_headers)
    if (public_url := URL(context.admin_url)).scheme == "https":
        app.middlewares.append(_secure_cookies)
        # A browser would hold every other program on localhost to it too, whatever its port.
        if public_url.host != "localhost":
            app.on_response_prepare.append(_insist_on_https)
    app.add_subapp(api.PREFIX, api.create())
    scim.install(app)
    pages.install(app)
    return app


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    if request.path.startswith("/static/"):
        response.headers["Cache-Control"] = "no-cache"


async def _insist_on_https(request: web.Request, response: web.StreamResponse) -> None:
    response.headers["Strict-Transport-Security"] = "max-age=31536000"


@web.middleware
async def _secure_cookies(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    for cookie in response.cookies.values():
        cookie["secure"] = True
    return response
