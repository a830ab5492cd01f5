"""Why a call was allowed or refused, for whoever may read its decision."""

from dataclasses import dataclass, fields
from typing import Any
from uuid import UUID

from gateway.control import trail
from gateway.control.actor import Actor
from gateway.control.errors import NotFound
from gateway.core import explanation
from gateway.core.explanation import ApprovalEvent, Section
from gateway.store import histories
from gateway.store.trail import Decision


@dataclass(frozen=True, slots=True)
class Explanation(Decision):
    summary: str
    sections: list[Section]
    approval: Any  # as the gate saw it
    approval_events: list[ApprovalEvent]
    earlier_rounds: list[str]  # their decisions' ids, oldest first


async def explain(actor: Actor, decision_id: UUID) -> Explanation:
    decision = await trail.decision(actor, decision_id)
    async with actor.reading() as act:
        history = await histories.find(act.tx, decision_id)
    if history is None:
        raise NotFound("decision")
    return Explanation(
        **{field.name: getattr(decision, field.name) for field in fields(decision)},
        summary=explanation.summary(history.decided.record),
        sections=explanation.sections(history),
        approval=history.approval,
        approval_events=history.approval_events,
        earlier_rounds=[earlier.id for earlier in history.earlier_rounds],
    )
