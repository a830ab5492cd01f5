"""The inbox, and the page where one request or several are read and answered."""

from collections.abc import Sequence
from typing import Annotated
from urllib.parse import urlencode
from uuid import UUID

from aiohttp import web
from pydantic import Field

from gateway.admin.pages.visit import Visit, as_json, checked, redirect, signed_in
from gateway.admin.values import Text
from gateway.control import approvals
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Forbidden, Invalid
from gateway.core.model import ApprovalStatus
from gateway.store.approvals import Approval
from gateway.store.rows import Window

routes = web.RouteTableDef()

_Ids = Annotated[list[UUID], Field(max_length=approvals.MOST_AT_ONCE)]
_MOST_COUNTED = 99


@routes.get("/")
@signed_in
async def inbox(visit: Visit, actor: Actor) -> web.Response:
    everything = "all" in visit.request.query
    found = await approvals.list_all(actor, visit.window(), None if everything else ApprovalStatus.PENDING)
    return visit.render("inbox.html", found=found, everything=everything, most_at_once=approvals.MOST_AT_ONCE)


@routes.get("/approvals/news")
@signed_in
async def news(visit: Visit, actor: Actor) -> web.Response:
    """What each open tab polls: how many wait, and a mark that changes when its page is out of date."""
    waiting = await approvals.list_all(actor, Window(_MOST_COUNTED), ApprovalStatus.PENDING)
    count = f"{len(waiting.items)}{'+' if waiting.next else ''}"
    shown = await approvals.summaries(actor, _ids(visit))
    return as_json({"waiting": count, "inbox": " ".join(str(a.id) for a in waiting.items), "shown": _mark(shown)})


@routes.get("/approvals")
@routes.get("/approvals/{id}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    if not _ids(visit):
        return redirect("/", "Tick the requests that you want to answer together.")
    return await _page(visit, actor)


@routes.post("/approvals/challenge")
@signed_in
async def challenge(visit: Visit, actor: Actor) -> web.Response:
    return as_json(await approvals.challenge(actor, _ids(visit)))


@routes.post("/approvals")
@routes.post("/approvals/{id}")
@signed_in
async def answer(visit: Visit, actor: Actor) -> web.Response:
    ids = _ids(visit)
    if not ids:
        raise Invalid("invalid_request", "No request was named.")
    try:
        note = visit.field("note", Text).strip() or None
        if visit.form.get("answer") == "deny":
            await approvals.deny(actor, ids, note)
        elif visit.form.get("answer") == "approve":
            if (present := await visit.proving(actor)) is actor:
                raise Forbidden("presence_required", "To approve, use your passkey or give your password.")
            await approvals.approve(present, ids, note)
    except Declined as declined:
        return await _page(visit, actor, declined)
    return redirect(_url_of(ids))


@routes.get("/approvals/{id}/body")
@signed_in
async def download_body(visit: Visit, actor: Actor) -> web.Response:
    content = await approvals.body(actor, visit.in_path("id"))
    return web.Response(body=content, headers={"Content-Disposition": 'attachment; filename="request-body"'})


async def _page(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    shown = [await approvals.show(actor, approval_id) for approval_id in _ids(visit)]
    return visit.render("approval.html", declined, shown=shown, mark=_mark(shown), own_url=_url_of(_ids(visit)))


def _ids(visit: Visit) -> list[UUID]:
    if "id" in visit.request.match_info:
        return [visit.in_path("id")]
    named = visit.form.getall("id", []) or visit.request.query.getall("id", [])
    return list(dict.fromkeys(checked("selection", _Ids, named)))


def _url_of(ids: list[UUID]) -> str:
    return f"/approvals/{ids[0]}" if len(ids) == 1 else f"/approvals?{urlencode({'id': ids}, doseq=True)}"


def _mark(shown: Sequence[Approval]) -> str:
    return " ".join(f"{approval.status}:{approval.first_approver_id}" for approval in shown)
