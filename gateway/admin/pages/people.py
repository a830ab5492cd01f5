"""People, and whether they must use passkeys."""

from uuid import UUID

from aiohttp import web

from gateway.admin.pages.forms import back_to, in_query, is_sure, listed, once, second_step
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Email, RoleName
from gateway.control import passkeys, people, roles
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Forbidden, Invalid
from gateway.store.rows import Window

routes = web.RouteTableDef()

_ROLES_OFFERED = Window(1000)


async def _role_names(actor: Actor) -> list[str]:
    """There are none for an operator, who may only look people up."""
    try:
        return sorted(role.name for role in (await roles.list_all(actor, _ROLES_OFFERED)).items)
    except Forbidden:
        return []


async def _in_words(visit: Visit, actor: Actor) -> str:
    role = await roles.show(actor, visit.field("role", RoleName))
    return f"the role {role.name}, which holds {listed(role.permissions)}"


async def _list(
    visit: Visit, actor: Actor, declined: Declined | None = None, invited: people.NewUser | None = None
) -> web.Response:
    try:
        email = in_query(visit, "email", Email)
    except Invalid as invalid:
        email, declined = None, invalid
    found = await people.list_all(actor, visit.window(), email)
    link = visit.context.invitation_url(invited.invitation_token) if invited and invited.invitation_token else None
    offered = await _role_names(actor)
    return visit.render(
        "people.html", declined, found=found, roles=offered, invited=invited, link=link, typed=visit.form
    )


@routes.get("/people")
@signed_in
async def list_people(visit: Visit, actor: Actor) -> web.Response:
    return await _list(visit, actor)


@routes.post("/people")
@signed_in
@back_to(_list)
async def invite(visit: Visit, actor: Actor) -> web.Response:
    if "again" in visit.form:
        person = await people.show(actor, visit.field("again", UUID))
        about = f"Make a new invitation link for {person.email}. The old one stops."
        invited = await people.invite_again(await visit.proving(once(visit, actor), about), person.id)
    else:
        email = visit.field("email", Email)
        present = await visit.proving(actor, f"Add {email} with {await _in_words(visit, actor)}.")
        invited = await people.create(present, email, visit.field("role", RoleName), None)
    return await _list(visit, actor, invited=invited)


async def _policy(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    return visit.render("people_passkeys.html", declined)


@routes.get("/people/passkeys")
@signed_in
async def policy(visit: Visit, actor: Actor) -> web.Response:
    return await _policy(visit, actor)


@routes.post("/people/passkeys")
@signed_in
@back_to(_policy)
async def set_policy(visit: Visit, actor: Actor) -> web.Response:
    required = visit.field("required", bool)
    about = "Require passkeys." if required else "Stop requiring passkeys: a password will prove presence again."
    await passkeys.set_policy(await visit.proving(actor, about), required)
    return redirect("/people/passkeys", "Saved.")


async def _person(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    person = await people.show(actor, visit.in_path("id"))
    return visit.render("person.html", declined, person=person, roles=await _role_names(actor), typed=visit.form)


@routes.get("/people/{id}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return await _person(visit, actor)


@routes.post("/people/{id}")
@signed_in
@back_to(_person)
async def change_role(visit: Visit, actor: Actor) -> web.Response:
    person = await people.show(actor, visit.in_path("id"))
    present = await visit.proving(actor, f"Give {person.email} {await _in_words(visit, actor)}.")
    changed = await people.update(present, person.id, None, visit.field("role", RoleName))
    return redirect(f"/people/{person.id}", f"Their role is now {changed.role}.")


@routes.post("/people/{id}/reset-passkeys")
@signed_in
@back_to(_person)
async def reset_passkeys(visit: Visit, actor: Actor) -> web.Response:
    person = await people.show(actor, visit.in_path("id"))
    about = f"Remove every passkey of {person.email}. Their password can then enrol a new one."
    removed = await passkeys.reset(await visit.proving(actor, about), person.id)
    return redirect(f"/people/{person.id}", "Their passkeys are removed." if removed else "They had no passkey.")


@routes.post("/people/{id}/offboard")
@signed_in
@back_to(_person)
async def offboard(visit: Visit, actor: Actor) -> web.Response:
    person = await people.show(actor, visit.in_path("id"))
    consequence = "Every agent that works for them is revoked, with their tokens and sign-ins. This cannot be undone."
    back = f"/people/{person.id}"
    if not is_sure(visit):
        return second_step(visit, f"Offboard {person.email}?", consequence, "Offboard for good", back)
    await people.offboard(actor, person.id)
    return redirect(back, "They are offboarded, and their agents are revoked.")
