"""An agent's tools and delegation."""

from aiohttp import web

from gateway.admin.pages import tool_picker
from gateway.admin.pages.agent_frame import agent_of, path_of, render
from gateway.admin.pages.forms import back_to, listed, words
from gateway.admin.pages.visit import Visit, checked, redirect, signed_in
from gateway.admin.values import Delegation, ToolName, ToolNames
from gateway.control import agents, reach
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Invalid

routes = web.RouteTableDef()


async def overview(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    agent = await agent_of(visit, actor)
    return await render(visit, actor, agent, "agent.html", declined, tools=await reach.of_agent(actor, agent.agent_key))


@routes.get("/agents/{agent}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return await overview(visit, actor)


async def _picker(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    agent = await agent_of(visit, actor)
    picker = await tool_picker.offer(visit, actor, agent.tools)
    return await render(visit, actor, agent, "agent_add.html", declined, picker=picker)


@routes.get("/agents/{agent}/add")
@signed_in
async def picker(visit: Visit, actor: Actor) -> web.Response:
    return await _picker(visit, actor)


@routes.post("/agents/{agent}/add")
@signed_in
@back_to(_picker)
async def add(visit: Visit, actor: Actor) -> web.Response:
    if tool_picker.is_searching(visit):
        return await _picker(visit, actor)
    agent = await agent_of(visit, actor)
    tools, permissions = await tool_picker.picked(visit, actor)
    if not (tools or permissions):
        raise Invalid("invalid_request", "Tick a tool, or name a permission.")
    checked("permissions", Delegation, list({*agent.delegation, *permissions}))
    about = f"For {agent.agent_key}, declare {listed(tools, 'no new tool')} and delegate {listed(permissions)}."
    await reach.extend(await visit.proving(actor, about), agent.agent_key, tools, permissions)
    return redirect(path_of(agent), f"Added: {listed([*tools, *permissions])}.")


@routes.post("/agents/{agent}/withdraw")
@signed_in
@back_to(overview)
async def withdraw(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    tools, permissions = words(visit, "tools", ToolNames), words(visit, "permissions", Delegation)
    await reach.withdraw(actor, agent.agent_key, tools, permissions)
    return redirect(path_of(agent), f"Withdrawn: {listed([*tools, *permissions])}.")


@routes.post("/agents/{agent}/disable")
@signed_in
@back_to(overview)
async def disable(visit: Visit, actor: Actor) -> web.Response:
    agent, tool = await agent_of(visit, actor), visit.field("tool", ToolName)
    await agents.switch_tool(actor, agent.agent_key, tool, disabled=True)
    return redirect(path_of(agent), f"{tool} is disabled.")


@routes.post("/agents/{agent}/enable")
@signed_in
@back_to(overview)
async def enable(visit: Visit, actor: Actor) -> web.Response:
    agent, tool = await agent_of(visit, actor), visit.field("tool", ToolName)
    present = await visit.proving(actor, f"Enable {tool} for {agent.agent_key}.")
    await agents.switch_tool(present, agent.agent_key, tool, disabled=False)
    return redirect(path_of(agent), f"{tool} is enabled.")
