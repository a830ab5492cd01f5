"""Roles."""

from aiohttp import web

from gateway.admin.pages.forms import back_to, listed, words
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Grants, RoleName
from gateway.control import roles
from gateway.control.actor import Actor
from gateway.control.errors import Declined

routes = web.RouteTableDef()


async def _list(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    return visit.render("roles.html", declined, found=await roles.list_all(actor, visit.window()), typed=visit.form)


@routes.get("/people/roles")
@signed_in
async def list_roles(visit: Visit, actor: Actor) -> web.Response:
    return await _list(visit, actor)


@routes.post("/people/roles")
@signed_in
@back_to(_list)
async def create(visit: Visit, actor: Actor) -> web.Response:
    name, permissions = visit.field("name", RoleName), words(visit, "permissions", Grants)
    present = await visit.proving(actor, f"Create the role {name}, which holds {listed(permissions)}.")
    await roles.create(present, name, permissions)
    return redirect("/people/roles", f"The role {name} is created.")


async def _role(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    role = await roles.show(actor, visit.in_path("name", RoleName))
    return visit.render("role.html", declined, role=role, typed=visit.form)


@routes.get("/people/roles/{name}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return await _role(visit, actor)


@routes.post("/people/roles/{name}")
@signed_in
@back_to(_role)
async def update(visit: Visit, actor: Actor) -> web.Response:
    name, permissions = visit.in_path("name", RoleName), words(visit, "permissions", Grants)
    present = await visit.proving(actor, f"Let everyone with the role {name} hold exactly {listed(permissions)}.")
    await roles.update(present, name, permissions)
    return redirect("/people/roles", f"The role {name} is saved.")
