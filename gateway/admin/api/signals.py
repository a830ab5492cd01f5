"""Signals of unusual behaviour."""

from uuid import UUID

from gateway.admin.api.agents import Note
from gateway.admin.api.endpoint import Endpoints, Listing
from gateway.admin.values import AgentRef
from gateway.control import signals
from gateway.control.actor import Actor
from gateway.store.rows import Page
from gateway.store.signals.raised import Signal

api = Endpoints()


class SignalListing(Listing):
    active: bool = False


@api.add("GET /agents/{agent}/signals")
async def list_signals(actor: Actor, agent: AgentRef, query: SignalListing) -> Page[Signal]:
    """List an agent's signals; with active=true, only the unreviewed ones of the last 24 hours."""
    return await signals.of_agent(actor, agent, query.window, query.active)


@api.add("POST /agents/{agent}/signals/{id}/review")
async def review_signal(actor: Actor, agent: AgentRef, id: UUID, body: Note) -> Signal:
    """Mark a signal as reviewed."""
    return await signals.review(actor, agent, id, body.note)
