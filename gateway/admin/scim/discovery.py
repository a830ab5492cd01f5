"""What Remit tells a directory about itself."""

from typing import Any

from aiohttp import web
from scim2_models import Context, Meta, Resource, ResourceType, ServiceProviderConfig

from gateway.admin.scim.models import Group, User
from gateway.admin.scim.queries import MOST_RESULTS
from gateway.admin.scim.wire import Call, listing, reply
from gateway.control.errors import Forbidden, NotFound

_CONFIGURATION = ServiceProviderConfig.model_validate(
    {
        "patch": {"supported": True},
        "filter": {"supported": True, "maxResults": MOST_RESULTS},
        "bulk": {"supported": False, "maxOperations": 0, "maxPayloadSize": 0},
        "changePassword": {"supported": False},
        "sort": {"supported": False},
        "etag": {"supported": False},
        "authenticationSchemes": [
            {"type": "oauthbearertoken", "name": "Directory token", "description": "From 'remit directory-token'."}
        ],
    }
)
_DESCRIPTIONS: dict[str, list[Resource[Any]]] = {
    "ResourceTypes": [ResourceType.from_resource(User), ResourceType.from_resource(Group)],
    "Schemas": [User.to_schema(), Group.to_schema()],
}


async def configuration(call: Call) -> web.Response:
    return reply(_shown(_CONFIGURATION, f"{call.base_url}/ServiceProviderConfig"))


async def every(call: Call) -> web.Response:
    if "filter" in call.request.query:
        raise Forbidden("no_filter", "These cannot be filtered.")
    described = _described(call)
    return listing(described, len(described))


async def one(call: Call) -> web.Response:
    for described in _described(call):
        if described["id"] == call.request.match_info["id"]:
            return reply(described)
    raise NotFound("resource")


def _described(call: Call) -> list[dict[str, Any]]:
    kind = call.request.match_info["kind"]
    return [_shown(resource, f"{call.base_url}/{kind}/{resource.id}") for resource in _DESCRIPTIONS[kind]]


def _shown(resource: Resource[Any], location: str) -> dict[str, Any]:
    located = resource.model_copy(update={"meta": Meta(resource_type=type(resource).__name__, location=location)})
    return located.model_dump(scim_ctx=Context.RESOURCE_QUERY_RESPONSE)
