"""SCIM's requests, replies and errors, as far as they need no library."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from gateway import logs
from gateway.admin import bodies, failures
from gateway.admin.context import CONTEXT, STATUS_OF, UNAVAILABLE
from gateway.control.actor import Actor
from gateway.control.errors import Declined, NotFound, Unauthenticated
from gateway.core.http import json_body
from gateway.core.text import storable
from gateway.store.database import Unavailable

PREFIX = "/scim/v2"
NOBODY = UUID(int=0)

_MESSAGES = "urn:ietf:params:scim:api:messages:2.0"
_SCIM_TYPES = {"email_taken": "uniqueness", "name_taken": "uniqueness"}
# The usual words speak to a person who holds an API token.
_WORDS = {
    "unauthenticated": "This needs a valid directory token, as 'Authorization: Bearer <token>'.",
    "permission_required": "Whoever made this token no longer holds people:manage. Make a new one.",
    "exceeds_own_role": "This concerns a role that exceeds that of whoever made this token.",
}


class Malformed(Exception):
    def __init__(self, scim_type: str | None, detail: str) -> None:
        self.scim_type, self.detail = scim_type, detail


@dataclass(frozen=True, slots=True)
class Call:
    request: web.Request
    actor: Actor
    base_url: str

    @property
    def id(self) -> UUID:
        found = as_id(self.request.match_info["id"])
        if found == NOBODY:
            raise NotFound("resource")
        return found

    async def body(self, most_bytes: int = bodies.MAX_BODY) -> dict[str, Any]:
        sent = await bodies.read(self.request, has_token=True, most=most_bytes)
        if json_body.is_too_deep(sent):
            raise Malformed("invalidSyntax", f"The body may be nested {json_body.MAX_DEPTH} deep.")
        try:
            return msgspec.json.decode(sent, type=dict[str, Any])
        except ValueError, msgspec.DecodeError:
            raise Malformed("invalidSyntax", "The body must be a JSON object.") from None


Serve = Callable[[Call], Awaitable[web.Response]]


def as_id(text: object) -> UUID:
    """What is no id names nobody, which is no error in a filter or among a group's members."""
    with suppress(ValueError):
        return UUID(str(text))
    return NOBODY


def reply(value: object, status: int = 200, **headers: str) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(status=status, body=body, content_type="application/scim+json", headers=headers)


def listing(resources: list[dict[str, Any]], total: int, skipped: int = 0) -> web.Response:
    counts = {"totalResults": total, "startIndex": skipped + 1, "itemsPerPage": len(resources)}
    return reply({"schemas": [f"{_MESSAGES}:ListResponse"], **counts, "Resources": resources})


@web.middleware
async def errors_as_scim(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Malformed as malformed:
        return _error(400, malformed.detail, malformed.scim_type)
    except Declined as declined:
        failures.count(declined.reason)
        logs.sparingly("admin_refusal", reason=declined.reason, source=request.config_dict[CONTEXT].source(request))
        words = _WORDS.get(declined.reason, declined.error)
        response = _error(STATUS_OF[type(declined)], words, _SCIM_TYPES.get(declined.reason))
        if isinstance(declined, Unauthenticated):
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    except Unavailable:
        return _error(503, UNAVAILABLE)
    except web.HTTPError as error:
        response = _error(error.status, str(error.text) if error.status in bodies.REASONS else f"{error.reason}.")
        return bodies.with_advice(response, error)


def _error(status: int, detail: str, scim_type: str | None = None) -> web.Response:
    error = {"schemas": [f"{_MESSAGES}:Error"], "status": str(status), "detail": storable(detail)[:500]}
    return reply(error | ({"scimType": scim_type} if scim_type else {}), status)
