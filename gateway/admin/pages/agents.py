"""The list of agents, registering one, and lifting several quarantines. No key begins with `_`."""

from typing import Annotated

from aiohttp import web
from pydantic import Field

from gateway.admin.pages import tool_picker
from gateway.admin.pages.agent_frame import path_of
from gateway.admin.pages.forms import back_to, in_query, listed, words
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import AgentKey, AgentRef, DisplayName, Text
from gateway.control import agents, quarantines, signals
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Invalid
from gateway.control.fleet import MAX_AGENTS
from gateway.store.workloads import Kind

routes = web.RouteTableDef()

_Agents = Annotated[list[AgentRef], Field(max_length=MAX_AGENTS)]


async def _list(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    show, search = visit.request.query.get("show", ""), in_query(visit, "search", Text) or ""
    found = await agents.list_all(actor, visit.window(), show != "mine", search.lower(), show == "quarantined")
    causes = await quarantines.causes(actor, found.items) if show == "quarantined" else {}
    about = {"causes": causes, "signals": await signals.active_counts(actor, found.items)}
    return visit.render("agents.html", declined, found=found, show=show, search=search, typed=visit.form, **about)


@routes.get("/agents")
@signed_in
async def list_agents(visit: Visit, actor: Actor) -> web.Response:
    return await _list(visit, actor)


@routes.post("/agents")
@signed_in
@back_to(_list)
async def lift_ticked(visit: Visit, actor: Actor) -> web.Response:
    keys = words(visit, "agents", _Agents)
    if not keys:
        raise Invalid("invalid_request", "Tick the agents whose quarantine you want to lift.")
    await quarantines.lift_all(await visit.proving(actor, f"Lift the quarantine of {listed(keys)}."), keys)
    return redirect("/agents?show=quarantined", f"Lifted: {listed(keys)}.")


async def _registration(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    return visit.render("agent_new.html", declined, picker=await tool_picker.offer(visit, actor), typed=visit.form)


@routes.get("/agents/_new")
@signed_in
async def registration(visit: Visit, actor: Actor) -> web.Response:
    return await _registration(visit, actor)


@routes.post("/agents/_new")
@signed_in
@back_to(_registration)
async def register(visit: Visit, actor: Actor) -> web.Response:
    if tool_picker.is_searching(visit):
        return await _registration(visit, actor)
    key, kind = visit.field("key", AgentKey), visit.field("kind", Kind)
    name = visit.field("name", DisplayName) if visit.form.get("name") else None
    tools, delegation = await tool_picker.picked(visit, actor)
    about = f"Register {key} to work for you. It declares {listed(tools)}, and you delegate {listed(delegation)}."
    wanted = agents.Registration(key, delegation, tools, kind, name)
    agent = await agents.register(await visit.proving(actor, about), wanted)
    return redirect(path_of(agent), f"{key} is registered. Mint a credential to connect it.")
