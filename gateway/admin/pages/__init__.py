"""The pages, rendered from `admin_ui/`."""

import aiohttp_jinja2
import jinja2
from aiohttp import web

from gateway.admin.pages import account, approvals, filters, sign_in
from gateway.assets import ADMIN_UI


def install(app: web.Application) -> None:
    aiohttp_jinja2.setup(
        app,
        loader=jinja2.FileSystemLoader(ADMIN_UI / "templates"),
        filters=filters.ALL,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    app.add_routes([*sign_in.routes, *approvals.routes, *account.routes, web.static("/static", ADMIN_UI / "static")])
