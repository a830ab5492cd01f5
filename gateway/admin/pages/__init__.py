"""The pages, rendered from `admin_ui/`."""

import aiohttp_jinja2
import jinja2
from aiohttp import web

from gateway.admin.pages import (
    account,
    agent_credentials,
    agent_settings,
    agent_tools,
    agents,
    approvals,
    filters,
    people,
    roles,
    sign_in,
    trail,
    wording,
)
from gateway.assets import ADMIN_UI

_SUBJECTS = (sign_in, approvals, account, agents, agent_tools, agent_credentials, agent_settings, trail, roles, people)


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
