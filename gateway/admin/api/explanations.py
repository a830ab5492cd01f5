"""Decisions in plain sentences."""

from uuid import UUID

from gateway.admin.api.endpoint import Endpoints
from gateway.control import explanations
from gateway.control.actor import Actor
from gateway.control.explanations import Explanation

api = Endpoints()


@api.add("GET /decisions/{id}/explanation")
async def explain_decision(actor: Actor, id: UUID) -> Explanation:
    """Say why a call was allowed or refused, from the trail alone."""
    return await explanations.explain(actor, id)
