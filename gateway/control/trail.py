"""Reading the trail: one's own agents' records, or all with `trail:read`."""

from dataclasses import replace
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Act, Actor
from gateway.control.errors import NotFound
from gateway.core.permissions import READ_TRAIL
from gateway.store import trail, workloads
from gateway.store.rows import Page, Window
from gateway.store.trail import Decision, DecisionFilter, Event


async def decisions(actor: Actor, window: Window, agent: str | None, only: DecisionFilter) -> Page[Decision]:
    async with actor.reading() as act:
        if agent:
            only = replace(only, agent_id=await _readable(act, agent, "agent"))
        elif not act.holds(READ_TRAIL):
            only = replace(only, delegator_id=act.me.id)
        return await trail.decisions(act.tx, window, only)


async def decision(actor: Actor, decision_id: UUID) -> Decision:
    async with actor.reading() as act:
        found = await trail.find_decision(act.tx, decision_id)
        if found is None:
            raise NotFound("decision")
        if not act.holds(READ_TRAIL):  # an auditor's answer depends on no other table
            await _readable(act, str(found.agent_id), "decision")
        return found


async def events(actor: Actor, window: Window, agent: str | None) -> Page[Event]:
    async with actor.reading() as act:
        if not agent:
            act.require(READ_TRAIL)
        return await trail.events(act.tx, window, await _readable(act, agent, "agent") if agent else None)


async def events_with_keys(actor: Actor, window: Window, agent: str | None) -> tuple[Page[Event], dict[UUID, str]]:
    """With the key of each agent that they are about."""
    found = await events(actor, window, agent)
    async with actor.reading() as act:
        return found, await workloads.keys_of(act.tx, {event.agent_id for event in found.items if event.agent_id})


async def _readable(act: Act, id_or_key: str, sought: str) -> UUID:
    agent = await ownership.look_up(act, id_or_key)
    if agent is None or not (ownership.owns(act, agent) or act.holds(READ_TRAIL)):
        raise NotFound(sought)
    return agent.id
