"""Who may see, narrow and widen an agent.

Its owner and any operator may see and narrow it. To widen it, or mint for it, an operator's own role must
cover the owner's, or they would be borrowing it. What an operator takes away, the owner cannot put back.
"""

import re
from collections.abc import Iterable
from uuid import UUID

from gateway.control.actor import Act
from gateway.control.errors import Conflict, Forbidden, NotFound
from gateway.core.permissions import MANAGE_WORKLOADS
from gateway.store import people, workloads
from gateway.store.workloads import Agent

# What can be withheld: "active", a delegated permission, or a tool's name. No two can be spelled alike.
ACTIVE = "active"


def looks_like_an_id(text: str) -> bool:
    """Stricter than `UUID`, which also reads `0x` and underscores, as an agent's key may have."""
    return re.fullmatch("[0-9a-fA-F]{32}", text.replace("-", "")) is not None


async def look_up(act: Act, id_or_key: str) -> Agent | None:
    return await workloads.find(act.tx, UUID(id_or_key) if looks_like_an_id(id_or_key) else id_or_key)


def owns(act: Act, agent: Agent) -> bool:
    return agent.delegator_user_id == act.me.id


def may_see(act: Act, agent: Agent) -> bool:
    return owns(act, agent) or act.holds(MANAGE_WORKLOADS)


async def visible(act: Act, id_or_key: str) -> Agent:
    agent = await look_up(act, id_or_key)
    if agent is None or not may_see(act, agent):
        raise NotFound("agent")
    return agent


async def editable(act: Act, id_or_key: str) -> Agent:
    agent = await visible(act, id_or_key)
    require_unrevoked(agent)
    return agent


def require_unrevoked(agent: Agent) -> None:
    if agent.revoked_at:
        raise Conflict("agent_revoked", "This agent was revoked for good. Register a new one.")


def require_running(agent: Agent) -> None:
    """For handing out anything that the agent could use."""
    require_unrevoked(agent)
    if agent.delegator_user_id is None:
        raise Conflict("agent_unowned", "This agent has no owner, and so no authority. Give it one first.")
    if agent.quarantined:
        raise Conflict("agent_quarantined", "This agent is in quarantine. An operator must lift that first.")
    if agent.status != ACTIVE:
        raise Conflict("agent_suspended", "This agent is suspended. Make it active first.")


async def require_no_borrowing(act: Act, agent: Agent) -> None:
    if agent.delegator_user_id and not owns(act, agent):
        owner = await people.get(act.tx, agent.delegator_user_id)
        act.require_covering(owner.permissions, "The agent's owner")


async def weigh(
    act: Act, agent: Agent, *, given: Iterable[str] = (), taken: Iterable[str] = (), still_off: Iterable[str] = ()
) -> None:
    """Checks a change to what an agent may do, and notes what an operator took away or gave back."""
    given, withheld = set(given), set(agent.withheld)
    if given:
        await require_no_borrowing(act, agent)
        if (barred := given & withheld) and not act.holds(MANAGE_WORKLOADS):
            raise Forbidden(
                "withheld", f"An operator took this away, so only one can restore it: {', '.join(sorted(barred))}."
            )
        act.require_presence()
    restored, taken = (given & withheld) - set(still_off), set() if owns(act, agent) else set(taken)
    if restored or taken:
        await workloads.change_withheld(act.tx, agent.id, taken, restored)
