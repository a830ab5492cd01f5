"""The trail."""

from uuid import UUID

from gateway.admin.api.endpoint import Endpoints, Listing
from gateway.admin.values import AgentRef, Moment, ToolName
from gateway.control import trail
from gateway.control.actor import Actor
from gateway.core.reasons import Verdict
from gateway.store.rows import Page
from gateway.store.trail import Decision, DecisionFilter, Event

api = Endpoints()


class EventListing(Listing):
    agent: AgentRef | None = None


class DecisionListing(EventListing):
    tool: ToolName | None = None
    verdict: Verdict | None = None
    since: Moment | None = None
    until: Moment | None = None


@api.add("GET /decisions")
async def list_decisions(actor: Actor, query: DecisionListing) -> Page[Decision]:
    """List decisions on your agents' calls; with trail:read, on everyone's.

    A time with no offset is in UTC.
    """
    only = DecisionFilter(tool=query.tool, verdict=query.verdict, since=query.since, until=query.until)
    return await trail.decisions(actor, query.window, query.agent, only)


@api.add("GET /decisions/{id}")
async def show_decision(actor: Actor, id: UUID) -> Decision:
    """Show a decision, with all that it was made from."""
    return await trail.decision(actor, id)


@api.add("GET /events")
async def list_events(actor: Actor, query: EventListing) -> Page[Event]:
    """List what people, agents and the host did.

    Needs trail:read, unless it is about an agent of your own.
    """
    return await trail.events(actor, query.window, query.agent)
