"""The pages, rendered from `admin_ui/`."""

import aiohttp_jinja2
import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.admin.context import CONTEXT
from gateway.admin.pages import (
    account,
    agent_credentials,
    agent_mcp,
    agent_settings,
    agent_signals,
    agent_tools,
    agents,
    approvals,
    definitions,
    directory,
    filters,
    people,
    roles,
    sign_in,
    trail,
    wording,
)
from gateway.admin.pages.visit import Visit
from gateway.assets import ADMIN_UI
from gateway.control.errors import NotFound

_SUBJECTS = (
    sign_in,
    approvals,
    account,
    agents,
    agent_tools,
    agent_credentials,
    agent_mcp,
    agent_settings,
    agent_signals,
    definitions,
    trail,
    roles,
    directory,
    people,
)


def install(app: web.Application) -> None:
    aiohttp_jinja2.setup(
        app,
        loader=jinja2.FileSystemLoader(ADMIN_UI / "templates"),
        filters={**filters.ALL, "in_words": wording.in_words},
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for subject in _SUBJECTS:
        app.add_routes(subject.routes)
    app.add_routes([web.static("/static", ADMIN_UI / "static")])
    app.middlewares.append(_no_such_page)


@web.middleware
async def _no_such_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return Visit(request, request.config_dict[CONTEXT]).render("error.html", NotFound("page"))
