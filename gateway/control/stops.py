"""Quarantine, lifting it, and the kill switch."""

from gateway.control import ownership
from gateway.control.actor import Act, Actor, Change
from gateway.control.agents import recorded
from gateway.core.permissions import MANAGE_WORKLOADS
from gateway.store import workloads
from gateway.store.workloads import Agent


async def quarantine(actor: Actor, id_or_key: str, note: str | None) -> Agent:
    async with actor.changing(Change.STOPS) as act:
        agent = await ownership.editable(act, id_or_key)
        cause = await act.record("agent_quarantined", agent.id, agent_key=agent.agent_key, note=note)
        await workloads.quarantine(act.tx, agent.id, cause)
        return await workloads.get(act.tx, agent.id)


async def lift(actor: Actor, id_or_key: str, note: str | None) -> Agent:
    async with actor.changing() as act:
        return await lift_in(act, await ownership.editable(act, id_or_key), note)


async def require_may_lift(act: Act, agent: Agent) -> None:
    act.require(MANAGE_WORKLOADS)
    await ownership.require_no_borrowing(act, agent)


async def lift_in(act: Act, agent: Agent, note: str | None) -> Agent:
    await require_may_lift(act, agent)
    act.require_presence()
    if not agent.quarantined:
        return agent
    await workloads.lift_quarantine(act.tx, agent.id)
    return await recorded(act, "quarantine_lifted", agent.id, note=note, cause=agent.quarantine_record)


async def revoke(actor: Actor, id_or_key: str) -> Agent:
    async with actor.changing(Change.STOPS) as act:
        agent = await ownership.visible(act, id_or_key)
        await workloads.revoke(act.tx, agent.id)
        return agent if agent.revoked_at else await recorded(act, "agent_revoked", agent.id)
