"""Stopping and restarting an agent, describing it, and giving it to someone else."""

from aiohttp import web

from gateway.admin.pages.agent_frame import agent_of, path_of, render
from gateway.admin.pages.agent_tools import overview
from gateway.admin.pages.forms import back_to, is_sure, second_step
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import DisplayName, Email, Text, ToolName
from gateway.catalogue.expectations import ScheduleText
from gateway.control import agents, people, quarantines, stops
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Invalid
from gateway.store.rows import Window

routes = web.RouteTableDef()


async def _settings(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    return await render(visit, actor, await agent_of(visit, actor), "agent_settings.html", declined)


@routes.get("/agents/{agent}/settings")
@signed_in
async def settings(visit: Visit, actor: Actor) -> web.Response:
    return await _settings(visit, actor)


@routes.post("/agents/{agent}/settings")
@signed_in
@back_to(_settings)
async def describe(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await agents.edit(actor, agent.agent_key, visit.field("name", DisplayName), visit.field("description", Text), None)
    return redirect(path_of(agent, "settings"), "Saved.")


@routes.post("/agents/{agent}/schedule")
@signed_in
@back_to(_settings)
async def set_schedule(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    schedule = visit.field("schedule", ScheduleText) if visit.form.get("schedule", "").strip() else None
    about = f"Expect the calls of {agent.agent_key} {schedule or 'at any time'}, in place of {agent.schedule}."
    await agents.set_schedule(await visit.proving(actor, about), agent.agent_key, schedule)
    return redirect(path_of(agent, "settings"), f"Its calls are expected {schedule or 'at any time'}.")


@routes.post("/agents/{agent}/suspend")
@signed_in
@back_to(_settings)
async def suspend(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await agents.edit(actor, agent.agent_key, None, None, "suspended")
    return redirect(path_of(agent))


@routes.post("/agents/{agent}/resume")
@signed_in
@back_to(overview)
async def resume(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    present = await visit.proving(actor, f"Resume {agent.agent_key}.")
    await agents.edit(present, agent.agent_key, None, None, "active")
    return redirect(path_of(agent), "The suspension is over.")


@routes.post("/agents/{agent}/quarantine")
@signed_in
@back_to(_settings)
async def quarantine(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await stops.quarantine(actor, agent.agent_key, visit.field("note", Text) or None)
    return redirect(path_of(agent))


@routes.post("/agents/{agent}/lift")
@signed_in
@back_to(overview)
async def lift(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await stops.lift(await visit.proving(actor, f"Lift the quarantine of {agent.agent_key}."), agent.agent_key, None)
    return redirect(path_of(agent), "The quarantine is lifted.")


@routes.post("/agents/{agent}/declare-and-lift")
@signed_in
@back_to(overview)
async def declare_and_lift(visit: Visit, actor: Actor) -> web.Response:
    agent, tool = await agent_of(visit, actor), visit.field("tool", ToolName)
    about = f"Declare {tool} for {agent.agent_key}, and lift its quarantine. This delegates no permission."
    await quarantines.declare_and_lift(await visit.proving(actor, about), agent.agent_key, tool)
    return redirect(path_of(agent), f"{tool} is declared, and the quarantine is lifted.")


@routes.post("/agents/{agent}/reassign")
@signed_in
@back_to(_settings)
async def reassign(visit: Visit, actor: Actor) -> web.Response:
    agent, email = await agent_of(visit, actor), visit.field("owner", Email)
    found = (await people.list_all(actor, Window(), email)).items
    owner = next((person for person in found if not person.offboarded_at), None)
    if owner is None:
        raise Invalid("unknown_person", f"Nobody here has the address {email}.")
    about = f"Give {agent.agent_key} to {email}. It loses its credentials, launcher keys, approvals and delegation."
    await agents.reassign(await visit.proving(actor, about), agent.agent_key, owner.id)
    return redirect(path_of(agent), f"It now works for {email}.")


@routes.post("/agents/{agent}/revoke")
@signed_in
async def revoke(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    consequence = "It stops at once, with all its credentials. This cannot be undone, and its key is never used again."
    if not is_sure(visit):
        return second_step(visit, f"Revoke {agent.agent_key}?", consequence, "Revoke for good", path_of(agent))
    await stops.revoke(actor, agent.agent_key)
    return redirect(path_of(agent))
