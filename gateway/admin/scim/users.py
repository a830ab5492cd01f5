"""`/Users`."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web
from pydantic import TypeAdapter, ValidationError
from scim2_models import Context, PatchOp, ResponseParameters

from gateway.admin import values
from gateway.admin.scim import models, queries
from gateway.admin.scim.models import User
from gateway.admin.scim.wire import Call, Malformed, as_id, reply
from gateway.control import directory_people
from gateway.control.directory_people import Profile
from gateway.core.text import storable_tree
from gateway.store.directory import Found, Search
from gateway.store.directory_people import Entry

_LONGEST_BODY = 2**15
_MOST_EMAILS = 20
_ADDRESS: TypeAdapter[str] = TypeAdapter(values.Email)
_FIELDS: queries.Fields = {
    "id": ("id", as_id),
    "username": ("name", queries.in_any_case),
    "externalid": ("external_id", queries.exactly),
    "emails": ("email", queries.in_any_case),
    "emails.value": ("email", queries.in_any_case),
    "emails.type": None,
    "active": ("active", lambda value: str(value).lower() == "true"),
}


async def _found(call: Call, wanted: Search, attributes: ResponseParameters[Any]) -> Found[dict[str, Any]]:
    found = await directory_people.search(call.actor, wanted)
    # In a thread, since agents' calls share this event loop.
    shown = await asyncio.to_thread(lambda: [_shown(call, entry, attributes) for entry in found.items])
    return Found(shown, found.total)


KIND = queries.Kind(_FIELDS, _found)


async def search(call: Call) -> web.Response:
    return await queries.answer(call, KIND)


async def show(call: Call) -> web.Response:
    return reply(_shown(call, await directory_people.show(call.actor, call.id), queries.wanted_attributes(call)))


async def create(call: Call) -> web.Response:
    attributes = queries.wanted_attributes(call)
    user = await _sent(call, Context.RESOURCE_CREATION_REQUEST)
    user.active = user.active is not False
    entry = await directory_people.create(call.actor, _profile(user))
    return reply(_shown(call, entry, attributes), 201, Location=f"{call.base_url}/Users/{entry.id}")


async def replace(call: Call) -> web.Response:
    attributes = queries.wanted_attributes(call)
    user = await _sent(call, Context.RESOURCE_REPLACEMENT_REQUEST)

    def revise(entry: Entry) -> tuple[Profile, Profile]:
        if user.active is None:
            user.active = not entry.offboarded
        return _profile(_user(call, entry)), _profile(user)

    return reply(_shown(call, await directory_people.update(call.actor, call.id, revise), attributes))


async def patch(call: Call) -> web.Response:
    attributes, sent = queries.wanted_attributes(call), await call.body(_LONGEST_BODY)
    with models.reading():
        operations = PatchOp[User].model_validate(sent, scim_ctx=Context.RESOURCE_PATCH_REQUEST)

    def revise(entry: Entry) -> tuple[Profile, Profile]:
        user = _user(call, entry)
        before = _profile(user)
        with models.reading():
            operations.patch(user)
        return before, _profile(user)

    return reply(_shown(call, await directory_people.update(call.actor, call.id, revise), attributes))


async def delete(call: Call) -> web.Response:
    await directory_people.delete(call.actor, call.id)
    return web.Response(status=204)


async def _sent(call: Call, context: Context) -> User:
    sent = await call.body(_LONGEST_BODY)
    with models.reading():
        return User.model_validate(sent, scim_ctx=context)


def _profile(user: User) -> Profile:
    if len(user.emails or ()) > _MOST_EMAILS:
        raise Malformed("invalidValue", f"A person may have {_MOST_EMAILS} e-mail addresses.")
    attributes = {name: value for name, value in user.model_dump().items() if name not in ("schemas", "id", "meta")}
    name = models.checked_name("userName", user.user_name)
    return Profile(name, models.external_id_of(user), _address(user), user.active, storable_tree(attributes))


def _address(user: User) -> str | None:
    emails = sorted(user.emails or (), key=lambda email: (not email.primary, email.type != "work"))
    for candidate in (*(email.value for email in emails), user.user_name):
        with suppress(ValidationError):
            return _ADDRESS.validate_python(candidate)
    return None


def _user(call: Call, entry: Entry) -> User:
    as_added_by_hand = {
        "userName": entry.email,
        "emails": [{"value": entry.email, "type": "work", "primary": True}],
        "active": True,
    }
    attributes = entry.attributes or as_added_by_hand
    standing = {"active": not entry.offboarded} if "active" in attributes else {}
    meta = models.meta(call.base_url, "User", entry.id, entry.created_at, entry.modified_at)
    return User.model_validate({**attributes, **standing, "id": str(entry.id), "meta": meta})


def _shown(call: Call, entry: Entry, attributes: ResponseParameters[Any]) -> dict[str, Any]:
    return _user(call, entry).model_dump(scim_ctx=Context.RESOURCE_QUERY_RESPONSE, response_parameters=attributes)
