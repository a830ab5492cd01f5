"""Signing in and out, and accepting an invitation."""

import re

from aiohttp import web

from gateway.admin.pages.visit import COOKIE, Visit, as_json, public, redirect, signed_in
from gateway.admin.values import Password
from gateway.control import passkeys, sign_in
from gateway.control.actor import Actor
from gateway.control.errors import Declined, NotFound, Unauthenticated
from gateway.core.text import storable
from gateway.core.tokens import TokenKind

routes = web.RouteTableDef()

_OWN_PATH = re.compile(r"(/[\w-]+)*/?(\?[\w=&%+.:-]*)?", re.ASCII)


@routes.get("/sign-in")
@public
async def sign_in_form(visit: Visit) -> web.Response:
    return visit.render("sign_in.html", email="", organization="", ask_organization=False)


@routes.post("/sign-in")
@public
async def submit_sign_in(visit: Visit) -> web.Response:
    email, organization = (storable(visit.form.get(name, "")).strip().lower() for name in ("email", "organization"))
    try:
        control, source = visit.context.control, visit.source
        if visit.form.get("passkey"):
            key = await passkeys.sign_in_with(control, visit.signed("passkey"), source)
        else:
            password, kind, life = visit.field("password", Password), TokenKind.SIGN_IN, sign_in.SIGN_IN_LIFE
            key = await sign_in.sign_in(control, email, password, organization or None, kind, life, source)
    except Declined as declined:
        ask_organization = bool(organization) or declined.reason == "organization_required"
        return visit.render(
            "sign_in.html", declined, email=email, organization=organization, ask_organization=ask_organization
        )
    wanted = visit.request.query.get("next", "")
    response = redirect(wanted if wanted.startswith("/") and _OWN_PATH.fullmatch(wanted) else "/")
    secure = visit.context.admin_url.startswith("https:")
    seconds = int(sign_in.SIGN_IN_LIFE.total_seconds())
    response.set_cookie(COOKIE, key.token, max_age=seconds, httponly=True, samesite="Lax", secure=secure)
    return response


@routes.post("/sign-in/challenge")
@public
async def sign_in_challenge(visit: Visit) -> web.Response:
    return as_json(await passkeys.sign_in_challenge(visit.context.control, visit.source))


@routes.post("/sign-out")
@signed_in
async def sign_out(visit: Visit, actor: Actor) -> web.Response:
    await sign_in.sign_out(actor)
    response = redirect("/sign-in")
    response.del_cookie(COOKIE)
    return response


@routes.get("/invitation")
@routes.post("/invitation")
@public
async def invitation(visit: Visit) -> web.Response:
    try:
        actor = await visit.context.control.actor(
            visit.request.query.get("token", ""), [TokenKind.INVITATION], visit.source
        )
    except Unauthenticated:
        raise NotFound("invitation. It may have expired or been used; ask for a new link") from None
    invited = await sign_in.me(actor)
    if visit.request.method != "POST":
        return visit.render("invitation.html", invited=invited)
    try:
        await sign_in.set_own_password(actor, visit.field("password", Password))
    except Declined as declined:
        return visit.render("invitation.html", declined, invited=invited)
    return redirect("/sign-in", "Your password is set. Sign in with it.")
