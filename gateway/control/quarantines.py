"""Why agents are in quarantine, and the ways of lifting it that take more than one change."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from gateway.control import ownership, reach, stops
from gateway.control.actor import Act, Actor
from gateway.control.errors import Conflict, naming
from gateway.control.reach import Reach
from gateway.core.model import Call
from gateway.core.reasons import Reason
from gateway.store import trail
from gateway.store.trail import Decision, Event
from gateway.store.workloads import Agent


@dataclass(frozen=True, slots=True)
class Cause:
    """A call, or a person's action."""

    decision: Decision | None = None
    event: Event | None = None
    declarable: Reach | None = None  # the tool that was called, as it would stand once declared

    @property
    def called(self) -> Call | None:
        return msgspec.json.decode(self.decision.call, type=Call) if self.decision else None


async def causes(actor: Actor, agents: Iterable[Agent]) -> dict[str, Cause]:
    """By key. Whoever may see an agent may see this one record of it, or they would lift blindly."""
    async with actor.reading() as act:
        return {
            agent.agent_key: await _cause(act, agent)
            for agent in agents
            if agent.quarantined and ownership.may_see(act, agent)
        }


async def lift_all(actor: Actor, agent_keys: Iterable[str]) -> None:
    """All of them or none, on one proof."""
    async with actor.changing() as act:
        agents = []
        for key in dict.fromkeys(agent_keys):
            with naming(key):
                agents.append(await ownership.editable(act, key))
                await stops.require_may_lift(act, agents[-1])
        for agent in agents:
            await stops.lift_in(act, agent, None)


async def declare_and_lift(actor: Actor, id_or_key: str, tool: str) -> None:
    """Both or neither. It delegates nothing."""
    async with actor.changing() as act:
        agent = await ownership.editable(act, id_or_key)
        await stops.require_may_lift(act, agent)
        declarable = (await _cause(act, agent)).declarable
        if declarable is None or declarable.name != tool:
            raise Conflict("cause_changed", f"This agent is not in quarantine for want of {tool}. Look again.")
        await stops.lift_in(act, await reach.extend_in(act, agent, [tool], ()), None)


async def _cause(act: Act, agent: Agent) -> Cause:
    if agent.quarantine_record is None:
        return Cause()
    decision = await trail.find_decision(act.tx, agent.quarantine_record)
    if decision is None:
        return Cause(event=await trail.find_event(act.tx, agent.quarantine_record))
    tool = decision.tool
    if decision.reason == Reason.TOOL_UNDECLARED and tool and tool in act.tools and tool not in agent.tools:
        return Cause(decision, declarable=(await reach.if_declared(act, agent, [tool]))[0])
    return Cause(decision)
