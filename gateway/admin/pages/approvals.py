"""The inbox, and the page where a request is read and answered."""

from uuid import UUID

from aiohttp import web
from pydantic import TypeAdapter

from gateway.admin.pages.sign_in import PASSWORD
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Text
from gateway.control import approvals
from gateway.control.actor import Actor
from gateway.control.errors import Declined, NotFound
from gateway.core.model import ApprovalStatus
from gateway.store.rows import Window

routes = web.RouteTableDef()

_NOTE = TypeAdapter[str](Text)


@routes.get("/")
@signed_in
async def inbox(visit: Visit, actor: Actor) -> web.Response:
    cursor = _id(visit.request.query["cursor"]) if "cursor" in visit.request.query else None
    waiting = await approvals.list_all(actor, Window(cursor=cursor), ApprovalStatus.PENDING)
    return visit.render("inbox.html", waiting=waiting)


@routes.get("/approvals/{id}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return visit.render("approval.html", approval=await approvals.show(actor, _id(visit.request.match_info["id"])))


@routes.post("/approvals/{id}")
@signed_in
async def answer(visit: Visit, actor: Actor) -> web.Response:
    approval_id = _id(visit.request.match_info["id"])
    try:
        note = visit.field("note", _NOTE).strip() or None
        if visit.form.get("answer") == "approve":
            await approvals.approve(await actor.proving(visit.field("password", PASSWORD)), approval_id, note)
        elif visit.form.get("answer") == "deny":
            await approvals.deny(actor, approval_id, note)
    except Declined as declined:
        return visit.render("approval.html", declined, approval=await approvals.show(actor, approval_id))
    return redirect(f"/approvals/{approval_id}")


@routes.get("/approvals/{id}/body")
@signed_in
async def download_body(visit: Visit, actor: Actor) -> web.Response:
    content = await approvals.body(actor, _id(visit.request.match_info["id"]))
    return web.Response(body=content, headers={"Content-Disposition": 'attachment; filename="request-body"'})


def _id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise NotFound("approval") from None
