"""Agents: what they are, what they may do, and stopping them."""

from dataclasses import dataclass
from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

from gateway.admin.api.endpoint import Body, Endpoints, Listing
from gateway.admin.context import Context
from gateway.admin.values import AgentKey, AgentRef, Delegation, DisplayName, Text, ToolName, ToolNames
from gateway.catalogue.expectations import ScheduleText
from gateway.control import agents, fleet, stops
from gateway.control.actor import Actor
from gateway.core.model import Effect, Tool
from gateway.core.reasons import Verdict
from gateway.store.rows import Page
from gateway.store.workloads import Agent, Kind, Status

api = Endpoints()


class AgentSpec(BaseModel, extra="forbid", strict=True):
    agent_key: AgentKey
    display_name: DisplayName | None = None
    description: Text | None = None
    kind: Kind | None = None
    delegation: Delegation
    tools: ToolNames


class NewAgent(AgentSpec, Body):
    delegation: Delegation = []
    tools: ToolNames = []
    unowned: bool = False
    schedule: ScheduleText | None = None


class Fleet(Body):
    agents: Annotated[list[AgentSpec], Field(max_length=fleet.MAX_AGENTS)]
    dry_run: bool = False
    plan_id: Annotated[str, Field(max_length=64)] | None = None


class AgentChange(Body):
    display_name: DisplayName | None = None
    description: Text | None = None
    status: Status | None = None


class DelegationChange(Body):
    delegation: Delegation


class ToolsChange(Body):
    tools: ToolNames


class ToolSwitch(Body):
    disabled: bool


class ScheduleChange(Body):
    schedule: ScheduleText | None = None


class OwnerChange(Body):
    owner_user_id: UUID


class Note(Body):
    note: Text | None = None


class AgentListing(Listing):
    all: bool = False


@dataclass(frozen=True, slots=True)
class CatalogueRule:
    when: str
    then: Verdict
    message: str


@dataclass(frozen=True, slots=True)
class CatalogueTool:
    name: str
    description: str
    effect: Effect
    permission: str | None
    routes: list[str]
    ambient: bool
    rules: list[CatalogueRule]
    limits: list[str]
    groups: list[str]


@api.add("GET /tools")
async def list_tools(actor: Actor, context: Context) -> Page[CatalogueTool]:
    """List the tools that an agent can declare."""
    described = context.control.catalogue.current.description
    groups_of: dict[str, list[str]] = {}
    for group, members in agents.groups(actor).items():
        for name in members:
            groups_of.setdefault(name, []).append(group)

    def shown(tool: Tool) -> CatalogueTool:
        rules, limits = [CatalogueRule(r.when, r.then, r.message) for r in tool.rules], list(map(str, tool.limits))
        return CatalogueTool(
            tool.name,
            described(tool),
            tool.effect,
            tool.permission,
            list(tool.routes),
            tool.ambient,
            rules,
            limits,
            groups_of.get(tool.name, []),
        )

    return Page(list(map(shown, await agents.list_tools(actor))), None)


@api.add("POST /agents", 201)
async def register_agent(actor: Actor, body: NewAgent) -> Agent:
    """Register an agent that works for you.

    Needs presence. Only an operator may register an unowned one.
    """
    return await agents.register(actor, agents.Registration(**body.model_dump(exclude={"presence"})))


@api.add("PUT /agents")
async def apply_agents(actor: Actor, body: Fleet) -> fleet.Plan:
    """Register or set each of these agents, all or none; others are left alone.

    Needs presence if it widens anything. A dry run only gives the differences, with an id to send back.
    """
    wanted = [agents.Registration(**spec.model_dump()) for spec in body.agents]
    return await (fleet.plan(actor, wanted) if body.dry_run else fleet.apply(actor, wanted, body.plan_id))


@api.add("GET /agents")
async def list_agents(actor: Actor, query: AgentListing) -> Page[Agent]:
    """List your agents; with all=true, an operator gets everyone's."""
    return await agents.list_all(actor, query.window, query.all)


@api.add("GET /agents/{agent}")
async def show_agent(actor: Actor, agent: AgentRef) -> Agent:
    """Show an agent."""
    return await agents.show(actor, agent)


@api.add("PATCH /agents/{agent}")
async def edit_agent(actor: Actor, agent: AgentRef, body: AgentChange) -> Agent:
    """Describe, suspend or reactivate an agent.

    Reactivating needs presence.
    """
    return await agents.edit(actor, agent, body.display_name, body.description, body.status)


@api.add("DELETE /agents/{agent}")
async def revoke_agent(actor: Actor, agent: AgentRef) -> Agent:
    """Revoke an agent for good: the kill switch."""
    return await stops.revoke(actor, agent)


@api.add("PUT /agents/{agent}/delegation")
async def set_delegation(actor: Actor, agent: AgentRef, body: DelegationChange) -> Agent:
    """Replace the permissions delegated to an agent.

    Needs presence if it adds any.
    """
    return await agents.set_delegation(actor, agent, body.delegation)


@api.add("PUT /agents/{agent}/tools")
async def set_tools(actor: Actor, agent: AgentRef, body: ToolsChange) -> Agent:
    """Replace an agent's declared tools.

    Needs presence if it adds any.
    """
    return await agents.set_tools(actor, agent, body.tools)


@api.add("PATCH /agents/{agent}/tools/{tool}")
async def switch_tool(actor: Actor, agent: AgentRef, tool: ToolName, body: ToolSwitch) -> Agent:
    """Switch one of an agent's tools off or on.

    Switching it on needs presence.
    """
    return await agents.switch_tool(actor, agent, tool, body.disabled)


@api.add("PUT /agents/{agent}/schedule")
async def set_schedule(actor: Actor, agent: AgentRef, body: ScheduleChange) -> Agent:
    """Say when an agent's calls are expected, as in Mon-Fri 08:00-18:00 Europe/Berlin. Others raise a signal.

    Needs presence to change a schedule, or to remove it by giving none.
    """
    return await agents.set_schedule(actor, agent, body.schedule)


@api.add("PATCH /agents/{agent}/owner")
async def reassign_agent(actor: Actor, agent: AgentRef, body: OwnerChange) -> Agent:
    """Give an agent to another person, with no credentials, approvals or delegation.

    Needs workloads:manage and presence.
    """
    return await agents.reassign(actor, agent, body.owner_user_id)


@api.add("POST /agents/{agent}/quarantine")
async def quarantine_agent(actor: Actor, agent: AgentRef, body: Note) -> Agent:
    """Stop an agent until an operator lifts the quarantine."""
    return await stops.quarantine(actor, agent, body.note)


@api.add("POST /agents/{agent}/quarantine/lift")
async def lift_quarantine(actor: Actor, agent: AgentRef, body: Note) -> Agent:
    """Lift a quarantine.

    Needs workloads:manage and presence.
    """
    return await stops.lift(actor, agent, body.note)
