"""Registering agents, and changing what they are and what they may do."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Act, Actor, Change
from gateway.control.errors import Conflict, Invalid, NotFound
from gateway.control.ownership import ACTIVE
from gateway.core.model import MAX_DECLARED_TOOLS, Tool
from gateway.core.permissions import MANAGE_WORKLOADS
from gateway.store import declarations, people, workloads
from gateway.store.rows import Page, Window
from gateway.store.workloads import Agent, Kind, Status


@dataclass(frozen=True, slots=True)
class Registration:
    agent_key: str
    delegation: list[str]
    tools: list[str]
    kind: Kind | None = None
    display_name: str | None = None
    description: str | None = None
    unowned: bool = False
    schedule: str | None = None


async def register(actor: Actor, wanted: Registration) -> Agent:
    async with actor.changing(Change.ADDS) as act:
        return await register_in(act, replace(wanted, tools=expanded(actor, wanted.tools)))


async def register_in(act: Act, wanted: Registration) -> Agent:
    if wanted.unowned:
        act.require(MANAGE_WORKLOADS)
    act.require_presence()
    if wanted.unowned and wanted.delegation:
        raise Invalid("unowned_delegation", "Nobody delegates to an unowned agent. Leave delegation empty.")
    tools = [catalogued(act, name) for name in set(wanted.tools)]
    agent_id = await workloads.create(
        act.tx,
        wanted.agent_key,
        wanted.kind or "agent",
        wanted.display_name or wanted.agent_key,
        wanted.description or "",
        None if wanted.unowned else act.me.id,
        wanted.delegation,
    )
    if agent_id is None:
        raise Conflict("agent_key_taken", f"The key {wanted.agent_key} is taken, and keys are never reused.")
    await declarations.declare(act.tx, agent_id, tools)
    if wanted.schedule:
        await workloads.set_schedule(act.tx, agent_id, wanted.schedule)
    return await recorded(act, "agent_registered", agent_id)


async def show(actor: Actor, id_or_key: str) -> Agent:
    async with actor.reading() as act:
        return await ownership.visible(act, id_or_key)


async def list_all(
    actor: Actor, window: Window, everyones: bool, key_holds: str = "", quarantined: bool = False
) -> Page[Agent]:
    async with actor.reading() as act:
        owner_id = None if everyones and act.holds(MANAGE_WORKLOADS) else act.me.id
        return await workloads.page(act.tx, window, owner_id, key_holds, quarantined)


async def edit(
    actor: Actor, id_or_key: str, display_name: str | None, description: str | None, status: Status | None
) -> Agent:
    async with actor.changing(Change.STOPS if status == "suspended" else Change.ALTERS) as act:
        return await edit_in(act, await ownership.editable(act, id_or_key), display_name, description, status)


async def edit_in(
    act: Act, agent: Agent, display_name: str | None, description: str | None, status: Status | None
) -> Agent:
    if status == "suspended":
        await ownership.weigh(act, agent, taken=[ACTIVE])
    elif status not in (None, agent.status):
        await ownership.weigh(act, agent, given=[ACTIVE])
    if status:
        await workloads.set_status(act.tx, agent.id, status)
    await workloads.describe(act.tx, agent.id, display_name, description)
    return await recorded(act, "agent_edited", agent.id)


async def set_delegation(actor: Actor, id_or_key: str, delegation: Collection[str]) -> Agent:
    async with actor.changing() as act:
        return await set_delegation_in(act, await ownership.editable(act, id_or_key), delegation)


async def set_delegation_in(act: Act, agent: Agent, delegation: Collection[str]) -> Agent:
    if delegation and agent.delegator_user_id is None:
        raise Conflict("agent_unowned", "Nobody delegates to an unowned agent. Give it an owner first.")
    before, after = set(agent.delegation), set(delegation)
    await ownership.weigh(act, agent, given=after - before, taken=before - after)
    await workloads.set_delegation(act.tx, agent.id, after)
    return await recorded(act, "delegation_set", agent.id)


async def set_tools(actor: Actor, id_or_key: str, names: Collection[str]) -> Agent:
    async with actor.changing() as act:
        return await set_tools_in(act, await ownership.editable(act, id_or_key), expanded(actor, names))


async def set_tools_in(act: Act, agent: Agent, names: Collection[str]) -> Agent:
    added, withdrawn = set(names) - set(agent.tools), set(agent.tools) - set(names)
    await ownership.weigh(act, agent, given=added, taken=withdrawn, still_off=agent.disabled_tools)
    await declarations.declare(act.tx, agent.id, [catalogued(act, name) for name in added])
    await declarations.withdraw(act.tx, agent.id, withdrawn)
    return await recorded(act, "tools_set", agent.id)


async def switch_tool(actor: Actor, id_or_key: str, name: str, disabled: bool) -> Agent:
    async with actor.changing(Change.STOPS if disabled else Change.ALTERS) as act:
        agent = await ownership.editable(act, id_or_key)
        if name not in agent.tools and name not in agent.disabled_tools:
            if not (disabled and name in act.tools and act.tools[name].ambient):
                raise NotFound("declared tool")
            # An ambient tool has no declaration to carry the switch, so it gets one that declares nothing.
            await declarations.declare(act.tx, agent.id, [act.tools[name]])
            await declarations.withdraw(act.tx, agent.id, [name])
        if disabled:
            await ownership.weigh(act, agent, taken=[name])
        elif name in agent.disabled_tools:
            await ownership.weigh(act, agent, given=[name])
        await declarations.set_disabled(act.tx, agent.id, name, disabled)
        return await recorded(act, "tool_disabled" if disabled else "tool_enabled", agent.id, tool=name)


async def set_schedule(actor: Actor, id_or_key: str, schedule: str | None) -> Agent:
    """A first schedule can only raise more signals. Changing one could hide calls, so a token alone cannot."""
    async with actor.changing() as act:
        agent = await ownership.editable(act, id_or_key)
        if agent.schedule == schedule:
            return agent
        if agent.schedule:
            act.require_presence()
        await workloads.set_schedule(act.tx, agent.id, schedule)
        return await recorded(act, "schedule_set", agent.id, former_schedule=agent.schedule)


async def reassign(actor: Actor, id_or_key: str, owner_id: UUID) -> Agent:
    """The new owner starts from nothing: no credential, launcher key, approval or delegation carries over."""
    async with actor.changing() as act:
        agent = await ownership.editable(act, id_or_key)
        act.require(MANAGE_WORKLOADS)
        if agent.is_personal:
            raise Conflict("agent_personal", "A personal agent stays with its person.")
        await ownership.require_no_borrowing(act, agent)
        owner = await people.find(act.tx, owner_id)
        if owner is None or owner.offboarded_at:
            raise Invalid("unknown_person", "The new owner must be someone in this organization who has not left.")
        act.require_covering(owner.permissions, "The new owner")
        act.require_presence()
        if owner.id == agent.delegator_user_id:
            return agent
        await workloads.reassign(act.tx, agent.id, owner.id)
        return await recorded(act, "agent_reassigned", agent.id, former_owner=agent.delegator_email)


async def list_tools(actor: Actor) -> list[Tool]:
    async with actor.reading() as act:
        return list(act.tools.values())


def groups(actor: Actor) -> Mapping[str, tuple[str, ...]]:
    return actor.control.catalogue.current.groups(actor.organization.name)


def expanded(actor: Actor, names: Collection[str]) -> list[str]:
    """Each group as the tools that it holds now. Only tools are declared, so a change to a group widens nobody."""
    known = groups(actor)
    tools = list(dict.fromkeys(tool for name in names for tool in known.get(name, [name])))
    require_few_enough(tools)
    return tools


def require_few_enough(tools: Collection[str]) -> None:
    if len(tools) > MAX_DECLARED_TOOLS:
        most = f"An agent declares {MAX_DECLARED_TOOLS} tools at most"
        raise Invalid("too_many_tools", f"{most}, and these come to {len(tools)}. Withdraw or leave out some.")


def catalogued(act: Act, name: str) -> Tool:
    if name not in act.tools:
        close = difflib.get_close_matches(name, act.tools, n=1)
        hint = f"Did you mean {close[0]}?" if close else "A tool's full name is <upstream>_<tool>."
        raise Invalid("unknown_tool", f"The catalogue has no tool named {name}. {hint}")
    return act.tools[name]


async def recorded(act: Act, action: str, agent_id: UUID, **detail: object) -> Agent:
    """Records the action with the agent as it now stands, and returns that."""
    agent = await workloads.get(act.tx, agent_id)
    await act.record(action, agent_id, agent=agent, **detail)
    return agent
