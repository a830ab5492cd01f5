"""One's own passkeys, API tokens and password."""

from aiohttp import web

from gateway.admin.pages.visit import Visit, as_json, redirect, signed_in
from gateway.admin.values import DisplayName, NewPassword
from gateway.control import passkeys, sign_in
from gateway.control.actor import Actor

routes = web.RouteTableDef()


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
    present = await visit.proving(actor, f"Create an API token that acts as you for {sign_in.TOKEN_LIFE.days} days.")
    return await _account(visit, actor, await sign_in.create_token(present, sign_in.TOKEN_LIFE))


@routes.post("/account/tokens/{id}/revoke")
@signed_in
async def revoke_token(visit: Visit, actor: Actor) -> web.Response:
    await sign_in.revoke_token(actor, visit.in_path("id"))
    return redirect("/account", "The token is revoked.")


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
