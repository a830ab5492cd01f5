"""Signing in and out, here or at a provider, and accepting an invitation."""

import re
from datetime import timedelta

from aiohttp import web
from yarl import URL

from gateway.admin.pages.visit import COOKIE, Visit, as_json, public, redirect, signed_in
from gateway.admin.values import Password
from gateway.control import passkeys, sign_in, single_sign_on
from gateway.control.actor import Actor
from gateway.control.errors import Declined, NotFound, Unauthenticated
from gateway.core.text import storable
from gateway.core.tokens import TokenKind

routes = web.RouteTableDef()

ATTEMPT_COOKIE = "remit_attempt"

_ATTEMPT_PATH = "/sign-in/oidc"
_LONGEST_NEXT = 1024  # it must fit in a cookie
_OWN_PATH = re.compile(r"(/[\w-]+)*/?(\?[\w=&%+.:-]*)?", re.ASCII)


@routes.get("/sign-in")
@public
async def sign_in_form(visit: Visit) -> web.Response:
    return _form(visit)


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
        return _form(visit, declined, email, organization, ask_organization)
    return _with_cookie(redirect(_next_path(visit)), COOKIE, key.token, sign_in.SIGN_IN_LIFE)


@routes.get("/sign-in/oidc/{organization}")
@public
async def go_to_provider(visit: Visit) -> web.Response:
    """A link leads here, since the pages' policy lets no form end at another site."""
    request, control = visit.request, visit.context.control
    public_url = URL(control.admin_url)
    if request.host != public_url.host_port_subcomponent and "moved" not in request.query:
        # The provider will answer at the public URL, so the cookie must be set there.
        return redirect(str(public_url.join(request.rel_url.update_query(moved="1"))))
    organization, afresh = request.match_info["organization"], "afresh" in request.query
    begun = await single_sign_on.begin(control, organization, _next_path(visit), visit.source, afresh=afresh)
    life = single_sign_on.ATTEMPT_LIFE
    return _with_cookie(redirect(begun.url), ATTEMPT_COOKIE, begun.voucher, life, _ATTEMPT_PATH)


@routes.get(single_sign_on.CALLBACK_PATH, allow_head=False)
@public
async def back_from_provider(visit: Visit) -> web.Response:
    request, control = visit.request, visit.context.control
    organization, voucher = request.match_info["organization"], request.cookies.get(ATTEMPT_COOKIE, "")
    try:
        answer = await single_sign_on.answer(control, organization, voucher, request.query)
        if answer.attempt.afresh:
            return await _first_passkey(visit, answer)
        key = await single_sign_on.sign_in_with(control, answer, visit.source)
    except Unauthenticated as declined:
        return _form(visit, declined)
    return _with_cookie(redirect(answer.attempt.next_path), COOKIE, key.token, sign_in.SIGN_IN_LIFE)


async def _first_passkey(visit: Visit, answer: single_sign_on.Answer) -> web.Response:
    actor = await visit.context.control.actor(visit.request.cookies.get(COOKIE, ""), [TokenKind.SIGN_IN], visit.source)
    visit.me = await sign_in.me(actor)
    return visit.render("first_passkey.html", voucher=await single_sign_on.vouch_for_first_passkey(actor, answer))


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


def _form(
    visit: Visit,
    declined: Declined | None = None,
    email: str = "",
    organization: str = "",
    ask_organization: bool = False,
) -> web.Response:
    """Where several organizations have a provider, the visitor names theirs: a stranger gets no list of them."""
    offered = single_sign_on.offered_by(visit.context.control)
    named = visit.request.query.get("organization", "").strip().lower()
    chosen = offered[0] if len(offered) == 1 else named if named in offered else None
    return visit.render(
        "sign_in.html",
        declined,
        email=email,
        organization=organization,
        ask_organization=ask_organization,
        is_offered=bool(offered),
        named=named,
        chosen=chosen,
        next_path=_next_path(visit),
    )


def _next_path(visit: Visit) -> str:
    wanted = visit.request.query.get("next", "")
    return wanted if wanted.startswith("/") and len(wanted) <= _LONGEST_NEXT and _OWN_PATH.fullmatch(wanted) else "/"


def _with_cookie(response: web.Response, name: str, value: str, life: timedelta, path: str = "/") -> web.Response:
    response.set_cookie(name, value, max_age=int(life.total_seconds()), path=path, httponly=True, samesite="Lax")
    return response
