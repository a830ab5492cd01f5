"""Setting many agents at once: first the difference, then all of it or none."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from gateway.control import agents, ownership, reach
from gateway.control.actor import Act, Actor
from gateway.control.agents import Registration
from gateway.control.errors import Conflict, Invalid, naming
from gateway.store import workloads
from gateway.store.workloads import Agent

# All of them change in one transaction, for which the organization's calls wait.
MAX_AGENTS = 250


@dataclass(frozen=True, slots=True)
class Difference:
    agent_key: str
    new: bool
    owner: str | None
    tools_added: list[str]
    tools_removed: list[str]
    delegation_added: list[str]
    delegation_removed: list[str]
    display_name: str | None  # if it changes
    description: str | None

    @property
    def widens(self) -> bool:
        return self.new or bool(self.tools_added or self.delegation_added)

    @property
    def describes(self) -> bool:
        return self.display_name is not None or self.description is not None


@dataclass(frozen=True, slots=True)
class Plan:
    id: str  # the same only for the same differences
    differences: list[Difference]
    needs_presence: bool


async def plan(actor: Actor, wanted: Sequence[Registration]) -> Plan:
    wanted = [_expanded(actor, registration) for registration in wanted]
    async with actor.reading() as act:
        return _plan(act, wanted, await _existing(act, wanted))


async def apply(actor: Actor, wanted: Sequence[Registration], plan_id: str | None) -> Plan:
    """With `plan_id`, only if the differences are still those that the person was shown."""
    wanted = [_expanded(actor, registration) for registration in wanted]
    async with actor.changing() as act:
        existing = await _existing(act, wanted)
        planned = _plan(act, wanted, existing)
        if plan_id not in (None, planned.id):
            raise Conflict("plan_outdated", "The agents have changed since that difference was shown. Look again.")
        by_key = {registration.agent_key: registration for registration in wanted}
        for difference in planned.differences:
            key = difference.agent_key
            with naming(key):
                await _carry_out(act, difference, by_key[key], existing.get(key))
        return planned


def _expanded(actor: Actor, wanted: Registration) -> Registration:
    with naming(wanted.agent_key):
        return replace(wanted, tools=agents.expanded(actor, wanted.tools))


async def _existing(act: Act, wanted: Sequence[Registration]) -> dict[str, Agent]:
    keys = [registration.agent_key for registration in wanted]
    if len(set(keys)) < len(keys):
        raise Invalid("invalid_request", "An agent_key is given twice.")
    # Someone else's is planned as new. That its key is taken comes out only on applying, with presence.
    existing = {a.agent_key: a for a in await workloads.with_keys(act.tx, keys) if ownership.may_see(act, a)}
    for agent in existing.values():
        with naming(agent.agent_key):
            ownership.require_unrevoked(agent)
    return existing


def _plan(act: Act, wanted: Sequence[Registration], existing: dict[str, Agent]) -> Plan:
    compared = (_compare(act, registration, existing.get(registration.agent_key)) for registration in wanted)
    differences = [d for d in compared if d.widens or d.describes or d.tools_removed or d.delegation_removed]
    plan_id = hashlib.sha256(msgspec.json.encode(differences)).hexdigest()
    return Plan(plan_id, differences, any(difference.widens for difference in differences))


def _compare(act: Act, wanted: Registration, agent: Agent | None) -> Difference:
    if agent and wanted.kind not in (None, agent.kind):
        raise Conflict("kind_is_fixed", f"{agent.agent_key} is of the kind {agent.kind}, and that never changes.")
    tools, delegation = (set(agent.tools), set(agent.delegation)) if agent else (set(), set())
    return Difference(
        agent_key=wanted.agent_key,
        new=agent is None,
        owner=agent.delegator_email if agent else act.me.email,
        tools_added=sorted(agents.catalogued(act, name).name for name in set(wanted.tools) - tools),
        tools_removed=sorted(tools - set(wanted.tools)),
        delegation_added=sorted(set(wanted.delegation) - delegation),
        delegation_removed=sorted(delegation - set(wanted.delegation)),
        display_name=None if agent and wanted.display_name == agent.display_name else wanted.display_name,
        description=None if agent and wanted.description == agent.description else wanted.description,
    )


async def _carry_out(act: Act, difference: Difference, wanted: Registration, agent: Agent | None) -> None:
    if agent is None:
        await agents.register_in(act, wanted)
        return
    if difference.describes:
        agent = await agents.edit_in(act, agent, wanted.display_name, wanted.description, None)
    await reach.set_in(act, agent, set(wanted.tools), set(wanted.delegation))
