"""The trail: decisions, what people did, and one decision explained from its record alone."""

import msgspec
from aiohttp import web

from gateway.admin.pages.forms import in_query
from gateway.admin.pages.visit import Visit, signed_in
from gateway.admin.values import AgentRef, Moment, ToolName
from gateway.control import trail
from gateway.control.actor import Actor
from gateway.control.errors import Forbidden, Invalid, NotFound
from gateway.core.model import Call, Facts
from gateway.core.reasons import Verdict
from gateway.store.trail import DecisionFilter

routes = web.RouteTableDef()


@routes.get("/trail")
@signed_in
async def decisions(visit: Visit, actor: Actor) -> web.Response:
    try:
        only = DecisionFilter(
            tool=in_query(visit, "tool", ToolName),
            verdict=in_query(visit, "verdict", Verdict),
            since=in_query(visit, "since", Moment),
            until=in_query(visit, "until", Moment),
        )
        found = await trail.decisions(actor, visit.window(), in_query(visit, "agent", AgentRef), only)
    except (Invalid, NotFound) as declined:
        return visit.render("trail.html", declined, found=None, verdicts=Verdict)
    return visit.render("trail.html", found=found, verdicts=Verdict)


@routes.get("/trail/actions")
@signed_in
async def actions(visit: Visit, actor: Actor) -> web.Response:
    try:
        found, keys = await trail.events_with_keys(actor, visit.window(), in_query(visit, "agent", AgentRef))
    except Forbidden:
        return visit.render("trail_actions.html", found=None)
    except (Invalid, NotFound) as declined:
        return visit.render("trail_actions.html", declined, found=None)
    written = {event.id: msgspec.json.encode(event.detail).decode() for event in found.items}
    return visit.render("trail_actions.html", found=found, keys=keys, written=written)


@routes.get("/trail/{id}")
@signed_in
async def decision(visit: Visit, actor: Actor) -> web.Response:
    found = await trail.decision(actor, visit.in_path("id"))
    call, facts = msgspec.json.decode(found.call, type=Call), msgspec.json.decode(found.facts, type=Facts)
    approval = next((approval for approval in facts.approvals if approval.id == found.approval_id), None)
    fields = {name: bytes(value).decode() for name, value in (call.fields or {}).items()}
    return visit.render("decision.html", decision=found, call=call, facts=facts, approval=approval, fields=fields)
