"""An agent's signals, and a chart of its activity."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from aiohttp import web

from gateway.admin.pages.agent_frame import agent_of, path_of, render
from gateway.admin.pages.forms import back_to
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Text
from gateway.control import signals
from gateway.control.actor import Actor
from gateway.control.errors import Declined
from gateway.core.signals import BUCKET
from gateway.store.signals.raised import Signal

routes = web.RouteTableDef()

_CHARTED = timedelta(hours=24)


@dataclass(frozen=True, slots=True)
class Bar:
    start: datetime
    calls: int
    is_flagged: bool


def _bars(activity: list[tuple[datetime, int]], raised: list[Signal]) -> list[Bar]:
    return [Bar(start, calls, any(start <= s.at < start + BUCKET for s in raised)) for start, calls in activity]


async def _signals(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    agent, window = await agent_of(visit, actor), visit.window()
    found = await signals.of_agent(actor, agent.agent_key, window)
    bars = [] if window.cursor else _bars(await signals.activity(actor, agent.agent_key, _CHARTED), found.items)
    return await render(visit, actor, agent, "agent_signals.html", declined, found=found, bars=bars)


@routes.get("/agents/{agent}/signals")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return await _signals(visit, actor)


@routes.post("/agents/{agent}/signals/{id}/review")
@signed_in
@back_to(_signals)
async def review(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await signals.review(actor, agent.agent_key, visit.in_path("id"), visit.field("note", Text) or None)
    return redirect(path_of(agent, "signals"), "Marked as reviewed.")
