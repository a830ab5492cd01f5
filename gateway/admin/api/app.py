"""Serves the endpoints: authenticate, validate, prove presence, act, render."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from gateway import logs
from gateway.admin import bodies, failures
from gateway.admin.api import (
    agents,
    approvals,
    command_line,
    credentials,
    directory,
    explanations,
    exports,
    mcp,
    openapi,
    passkeys,
    people,
    signals,
    trail,
)
from gateway.admin.api.download import Download
from gateway.admin.api.endpoint import Endpoint
from gateway.admin.context import CONTEXT, STATUS_OF, UNAVAILABLE, bearer
from gateway.control.errors import Declined, Invalid, NotFound, Unauthenticated
from gateway.core.text import storable
from gateway.store.database import Unavailable

PREFIX = "/api/v1"
ENDPOINTS = [
    *people.api,
    *directory.api,
    *command_line.api,
    *passkeys.api,
    *agents.api,
    *credentials.api,
    *approvals.api,
    *mcp.api,
    *signals.api,
    *trail.api,
    *exports.api,
    *explanations.api,
]

_MOST_PROBLEMS_SHOWN = 10


def create() -> web.Application:
    app = web.Application(middlewares=[_errors_as_json])
    app.router.add_get("/openapi.json", _description)
    for endpoint in ENDPOINTS:
        app.router.add_route(endpoint.method, endpoint.path, partial(_serve, endpoint))
    return app


async def _serve(endpoint: Endpoint, request: web.Request) -> web.StreamResponse:
    context = request.config_dict[CONTEXT]
    given: dict[str, Any] = {"context": context, "source": context.source(request)}
    if endpoint.keys:
        given["actor"] = await context.control.actor(bearer(request), endpoint.keys, given["source"])
    try:
        given |= {name: kind.validate_python(request.match_info[name]) for name, kind in endpoint.path_types.items()}
    except ValidationError:
        raise NotFound("thing") from None
    try:
        if endpoint.query:
            given["query"] = endpoint.query.model_validate(_query(request))
        if endpoint.body:
            sent = await bodies.read(request, has_token=bool(endpoint.keys))
            given["body"] = endpoint.body.model_validate_json(sent or b"{}")
    except ValidationError as invalid:
        raise Invalid("invalid_request", _explain(invalid)) from None
    if endpoint.keys and endpoint.body and (presence := given["body"].presence):
        given["actor"] = await presence.prove(given["actor"])

    result = await endpoint.handler(**{name: given[name] for name in endpoint.parameters})
    if isinstance(result, Download):
        return await result.send(request)
    if isinstance(result, bytes):
        return web.Response(body=result, headers={"Content-Disposition": "attachment"})
    return _json(result, endpoint.status)


def _query(request: web.Request) -> Mapping[str, str]:
    if len(set(request.query)) < len(request.query):
        raise Invalid("invalid_request", "A query parameter is given twice.")
    return {name: value for name, value in request.query.items() if value}


def _explain(invalid: ValidationError) -> str:
    """Names the fields and never quotes their values, one of which may be a password."""
    problems = [f"{'.'.join(map(str, error['loc'])) or 'body'}: {error['msg']}" for error in invalid.errors()]
    return storable("; ".join(problems[:_MOST_PROBLEMS_SHOWN]))


async def _description(request: web.Request) -> web.Response:
    return _json(_described())


@cache
def _described() -> dict[str, Any]:
    return openapi.describe(ENDPOINTS, PREFIX)


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Declined as declined:
        failures.count(declined.reason)
        logs.sparingly("admin_refusal", reason=declined.reason, source=request.config_dict[CONTEXT].source(request))
        response = _json({"error": declined.error, "reason": declined.reason}, STATUS_OF[type(declined)])
        if isinstance(declined, Unauthenticated):
            response.headers["WWW-Authenticate"] = "Bearer"
        return response
    except Unavailable:
        return _json({"error": UNAVAILABLE, "reason": "unavailable"}, 503)
    except web.HTTPError as error:
        if reason := bodies.REASONS.get(error.status):
            return bodies.with_advice(_json({"error": error.text, "reason": reason}, error.status), error)
        reason = error.reason.lower().replace(" ", "_")
        response = _json({"error": f"{error.reason}. See {PREFIX}/openapi.json.", "reason": reason}, error.status)
        return bodies.with_advice(response, error)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")
