"""One's own passkeys, API tokens and password."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from aiohttp import web
from pydantic import Field
from yarl import URL

from gateway.admin.api.endpoint import seconds_up_to
from gateway.admin.pages.forms import once
from gateway.admin.pages.visit import Visit, as_json, checked, redirect, signed_in
from gateway.admin.values import DisplayName, NewPassword
from gateway.control import command_line, passkeys, sign_in
from gateway.control.actor import Actor
from gateway.control.errors import Forbidden
from gateway.core.pkce import CHALLENGE_PATTERN

routes = web.RouteTableDef()

_Port = Annotated[int, Field(ge=1024, le=65535)]
_State = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,128}$")]
_Challenge = Annotated[str, Field(pattern=CHALLENGE_PATTERN)]
_Life = Annotated[int, seconds_up_to(sign_in.MAX_KEY_LIFE)]


@routes.get("/account")
@signed_in
async def account(visit: Visit, actor: Actor) -> web.Response:
    return await _account(visit, actor)


@routes.post("/account/challenge")
@signed_in
async def presence_challenge(visit: Visit, actor: Actor) -> web.Response:
    return as_json(await passkeys.presence_challenge(actor))


@routes.post("/account/passkeys/challenge")
@signed_in
async def enrolment_challenge(visit: Visit, actor: Actor) -> web.Response:
    return as_json(await passkeys.enrolment_challenge(actor))


@routes.post("/account/passkeys")
@signed_in
async def enrol(visit: Visit, actor: Actor) -> web.Response:
    name, created = visit.field("name", DisplayName), visit.signed("new_passkey")
    if voucher := visit.form.get("voucher"):
        await passkeys.enrol(actor, name, created, voucher)
        return redirect("/account", "The passkey is added. You can approve with it.")
    await passkeys.enrol(await visit.proving(actor, f"Add the passkey “{name}” to your account."), name, created)
    return redirect("/account", "The passkey is added. You can sign in and approve with it.")


@routes.post("/account/passkeys/{id}/remove")
@signed_in
async def remove_passkey(visit: Visit, actor: Actor) -> web.Response:
    await passkeys.remove(actor, visit.in_path("id"))
    return redirect("/account", "The passkey is removed.")


@routes.post("/account/tokens")
@signed_in
async def create_token(visit: Visit, actor: Actor) -> web.Response:
    present = await visit.proving(
        once(visit, actor), f"Create an API token that acts as you for {sign_in.TOKEN_LIFE.days} days."
    )
    return await _account(visit, actor, await sign_in.create_token(present, sign_in.TOKEN_LIFE))


@routes.post("/account/tokens/{id}/revoke")
@signed_in
async def revoke_token(visit: Visit, actor: Actor) -> web.Response:
    await sign_in.revoke_token(actor, visit.in_path("id"))
    return redirect("/account", "The token is revoked.")


@routes.get("/account/command-line")
@routes.post("/account/command-line")
@signed_in
async def allow_command_line(visit: Visit, actor: Actor) -> web.Response:
    query = visit.request.query
    port, state = checked("port", _Port, query.get("port")), checked("state", _State, query.get("state"))
    challenge = checked("challenge", _Challenge, query.get("challenge"))
    life = timedelta(seconds=checked("ttl", _Life, query["ttl"])) if "ttl" in query else sign_in.TOKEN_LIFE
    until = datetime.now(UTC) + life
    if visit.request.method != "POST":
        return visit.render("command_line.html", back=None, until=until)
    try:
        code = await command_line.allow(await visit.proving(actor), challenge, life)
    except Forbidden as declined:
        return visit.render("command_line.html", declined, back=None, until=until)
    # Only ever to the browser's own machine, so a link that someone else sent gains them nothing.
    back = URL.build(scheme="http", host="127.0.0.1", port=port, path="/", query={"state": state, "code": code})
    response = visit.render("command_line.html", back=back)
    response.headers["Refresh"] = f"0; url={back}"  # the pages' policy lets no form be redirected to another site
    return response


@routes.post("/account/password")
@signed_in
async def change_password(visit: Visit, actor: Actor) -> web.Response:
    new_password = visit.field("new_password", NewPassword)
    await sign_in.set_own_password(await visit.proving(actor), new_password)
    news = "Your password is changed, and your other tokens and sign-ins are revoked. Your passkeys stay."
    return redirect("/account", news)


async def _account(visit: Visit, actor: Actor, issued: sign_in.IssuedKey | None = None) -> web.Response:
    tokens = await sign_in.list_tokens(actor, visit.window())
    return visit.render("account.html", passkeys=await passkeys.list_own(actor), tokens=tokens, issued=issued)
