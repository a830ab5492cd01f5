"""`/Groups`."""

import asyncio
from typing import Any
from uuid import UUID

from aiohttp import web
from scim2_models import Context, ResponseParameters

from gateway.admin.scim import members, models, queries
from gateway.admin.scim.models import Group, Member
from gateway.admin.scim.wire import Call, as_id, reply
from gateway.control import directory_groups
from gateway.control.directory_groups import Membership
from gateway.control.errors import NotFound
from gateway.store import directory_groups as stored
from gateway.store.directory import Found, Search

_FIELDS: queries.Fields = {
    "id": ("id", as_id),
    "displayname": ("name", queries.in_any_case),
    "externalid": ("external_id", queries.exactly),
    "members": ("member", as_id),
    "members.value": ("member", as_id),
}


async def search(call: Call) -> web.Response:
    return await queries.answer(call, KIND)


async def show(call: Call) -> web.Response:
    return reply(await _one(call, call.id, queries.wanted_attributes(call)))


async def create(call: Call) -> web.Response:
    attributes = queries.wanted_attributes(call)
    label, membership = await asyncio.to_thread(_whole, await call.body(), Context.RESOURCE_CREATION_REQUEST)
    group_id = await directory_groups.create(call.actor, label, membership)
    return reply(await _one(call, group_id, attributes), 201, Location=f"{call.base_url}/Groups/{group_id}")


async def replace(call: Call) -> web.Response:
    attributes = queries.wanted_attributes(call)
    label, membership = await asyncio.to_thread(_whole, await call.body(), Context.RESOURCE_REPLACEMENT_REQUEST)
    await directory_groups.update(call.actor, call.id, lambda _: label, membership)
    return reply(await _one(call, call.id, attributes))


async def patch(call: Call) -> web.Response:
    """Answers with no body unless it is asked for attributes, since one new member would bring all the others back."""
    attributes, sent = queries.wanted_attributes(call), await call.body()
    with models.reading():
        membership, others = await asyncio.to_thread(members.from_patch, sent)

    def relabel(before: stored.Group) -> stored.Label:
        group = _group(call, before)
        if others:
            with models.reading():
                others.patch(group)
        return _label(group)

    await directory_groups.update(call.actor, call.id, relabel, membership)
    return reply(await _one(call, call.id, attributes)) if attributes.attributes else web.Response(status=204)


async def delete(call: Call) -> web.Response:
    await directory_groups.delete(call.actor, call.id)
    return web.Response(status=204)


def _whole(sent: dict[str, Any], context: Context) -> tuple[stored.Label, Membership]:
    membership = members.from_resource(sent)
    with models.reading():
        return _label(Group.model_validate(sent, scim_ctx=context)), membership


def _label(group: Group) -> stored.Label:
    return stored.Label(models.checked_name("displayName", group.display_name), models.external_id_of(group))


def _group(call: Call, group: stored.Group) -> Group:
    meta = models.meta(call.base_url, "Group", group.id, group.created_at, group.modified_at)
    return Group(id=str(group.id), display_name=group.name, external_id=group.external_id, meta=meta)


async def _one(call: Call, group_id: UUID, attributes: ResponseParameters[Any]) -> dict[str, Any]:
    shown = (await _found(call, Search.for_id(group_id), attributes)).items
    if not shown:
        raise NotFound("group")
    return shown[0]


async def _found(call: Call, wanted: Search, attributes: ResponseParameters[Any]) -> Found[dict[str, Any]]:
    """The library is shown one made-up member, to learn which of a member's attributes are wanted."""

    def dumped(group: Group) -> dict[str, Any]:
        return group.model_dump(scim_ctx=Context.RESOURCE_QUERY_RESPONSE, response_parameters=attributes)

    sample = Group(members=[Member.model_validate({"value": "", "$ref": f"{call.base_url}/Users/"})])
    starts: dict[str, str] = next(iter(dumped(sample).get("members", ())), {})

    def shown(group: stored.Group) -> dict[str, Any]:
        listed = [{key: start + person for key, start in starts.items()} for person in map(str, group.members or ())]
        return dumped(_group(call, group)) | ({"members": listed} if starts else {})

    found = await directory_groups.search(call.actor, wanted, members=bool(starts))
    return Found(await asyncio.to_thread(lambda: list(map(shown, found.items))), found.total)


KIND = queries.Kind(_FIELDS, _found)
