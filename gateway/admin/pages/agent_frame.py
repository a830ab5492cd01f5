"""What the pages of one agent share."""

from typing import Any

from aiohttp import web

from gateway.admin.pages.visit import Visit
from gateway.admin.values import AgentRef
from gateway.control import agents, quarantines
from gateway.control.actor import Actor
from gateway.control.errors import Declined
from gateway.store.workloads import Agent


async def agent_of(visit: Visit, actor: Actor) -> Agent:
    return await agents.show(actor, visit.in_path("agent", AgentRef))


def path_of(agent: Agent, tab: str = "") -> str:
    return f"/agents/{agent.agent_key}/{tab}".removesuffix("/")


async def render(
    visit: Visit, actor: Actor, agent: Agent, template: str, declined: Declined | None, **values: Any
) -> web.Response:
    cause = (await quarantines.causes(actor, [agent])).get(agent.agent_key) if agent.quarantined else None
    return visit.render(template, declined, agent=agent, home=path_of(agent), cause=cause, typed=visit.form, **values)
