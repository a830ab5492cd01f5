"""What an agent can reach: each tool as the gate would judge it now, and changing a few tools at a time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from gateway.control import agents, ownership
from gateway.control.actor import Act, Actor
from gateway.core import model
from gateway.core.decide import PASSED, decide
from gateway.core.model import Tool, upstream_of
from gateway.core.reasons import Reason
from gateway.store import people
from gateway.store.workloads import Agent


@dataclass(frozen=True, slots=True)
class Reach:
    name: str
    tool: Tool | None  # None once it has left the catalogue
    obstacles: list[Reason]
    needs_approval: bool = False


async def of_agent(actor: Actor, id_or_key: str) -> list[Reach]:
    """Its declared tools, then the ambient ones that come with them."""
    async with actor.reading() as act:
        agent = await ownership.visible(act, id_or_key)
        upstreams = {upstream_of(name) for name in agent.tools}
        ambient = [name for name, tool in act.tools.items() if tool.ambient and upstream_of(name) in upstreams]
        return await if_declared(act, agent, dict.fromkeys([*agent.tools, *ambient]))


async def if_declared(act: Act, agent: Agent, names: Collection[str]) -> list[Reach]:
    """Asks the gate about the best case: the agent is running, in a session, on a credential with writes on."""
    owner = await people.get(act.tx, agent.delegator_user_id) if agent.delegator_user_id else None
    now = datetime.now(UTC)
    later = now + model.MAX_SESSION_LIFE
    facts = model.Facts(
        now,
        model.Credential("", model.CredentialKind.WORKLOAD, later, writes_enabled=True),
        model.Agent(str(agent.id), agent.agent_key, tuple(agent.delegation)),
        owner.as_fact() if owner else None,
        model.Session("", "", later),
        tuple(model.Declaration(name, disabled=name in agent.disabled_tools) for name in names),
    )
    return [_judged(name, act.tools.get(name), facts) for name in names]


def _judged(name: str, tool: Tool | None, facts: model.Facts) -> Reach:
    if tool is None:
        return Reach(name, None, [Reason.TOOL_WITHDRAWN])
    checks = decide(model.Call(model.Surface.HTTP, "", "", "", upstream_of(name), tool.without_rules), facts).checks
    obstacles = [Reason(result) for result in checks.values() if result not in (PASSED, Reason.APPROVAL_REQUIRED)]
    return Reach(name, tool, obstacles, Reason.APPROVAL_REQUIRED in checks.values())


async def needed_by(actor: Actor, names: Iterable[str]) -> set[str]:
    """The permissions that these tools ask for."""
    async with actor.reading() as act:
        return {permission for name in names if (permission := agents.catalogued(act, name).permission)}


async def extend(actor: Actor, id_or_key: str, tools: Collection[str], permissions: Collection[str]) -> None:
    async with actor.changing() as act:
        await extend_in(act, await ownership.editable(act, id_or_key), tools, permissions)


async def extend_in(act: Act, agent: Agent, tools: Collection[str], permissions: Collection[str]) -> Agent:
    declared = {*agent.tools, *tools}
    agents.require_few_enough(declared)
    return await set_in(act, agent, declared, {*agent.delegation, *permissions})


async def withdraw(actor: Actor, id_or_key: str, tools: Collection[str], permissions: Collection[str]) -> None:
    async with actor.changing() as act:
        agent = await ownership.editable(act, id_or_key)
        await set_in(act, agent, set(agent.tools) - set(tools), set(agent.delegation) - set(permissions))


async def set_in(act: Act, agent: Agent, tools: set[str], delegation: set[str]) -> Agent:
    if tools != set(agent.tools):
        agent = await agents.set_tools_in(act, agent, tools)
    if delegation != set(agent.delegation):
        agent = await agents.set_delegation_in(act, agent, delegation)
    return agent
