"""Directory tokens, and the roles that a directory can give."""

from datetime import timedelta
from typing import Annotated

from aiohttp import web
from pydantic import Field

from gateway.admin.pages.forms import back_to, is_sure, listed, once, second_step
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.scim.wire import PREFIX
from gateway.control import directory, directory_tokens
from gateway.control.actor import Actor
from gateway.control.errors import Declined
from gateway.control.sign_in import MAX_KEY_LIFE, IssuedKey

routes = web.RouteTableDef()

_HOME = "/people/directory"
_Days = Annotated[int, Field(ge=1, le=MAX_KEY_LIFE.days)]


async def _tokens(
    visit: Visit, actor: Actor, declined: Declined | None = None, issued: IssuedKey | None = None
) -> web.Response:
    return visit.render(
        "people_directory.html",
        declined,
        found=await directory_tokens.list_all(actor, visit.window()),
        issued=issued,
        mapped=directory.identity_of(actor).roles,
        scim_url=visit.context.admin_url + PREFIX,
        typed=visit.form,
    )


@routes.get(_HOME)
@signed_in
async def list_tokens(visit: Visit, actor: Actor) -> web.Response:
    return await _tokens(visit, actor)


@routes.post(_HOME)
@signed_in
@back_to(_tokens)
async def create_token(visit: Visit, actor: Actor) -> web.Response:
    days, roles = visit.field("days", _Days), listed(set(directory.identity_of(actor).roles.values()), "none yet")
    about = f"Create a {days}-day token that adds and offboards people, and gives the file's roles: {roles}."
    issued = await directory_tokens.create(await visit.proving(once(visit, actor), about), timedelta(days=days))
    return await _tokens(visit, actor, issued=issued)


@routes.post(_HOME + "/{id}/revoke")
@signed_in
@back_to(_tokens)
async def revoke_token(visit: Visit, actor: Actor) -> web.Response:
    if not is_sure(visit):
        consequence = "Until the directory has another, people who leave it are not offboarded here."
        return second_step(visit, "Revoke this directory token?", consequence, "Revoke", _HOME)
    await directory_tokens.revoke(actor, visit.in_path("id"))
    return redirect(_HOME, "The directory token is revoked.")
