"""A request's body at the admin listener. A small one is never shed, so a person can always approve or stop."""

from collections import Counter

from aiohttp import web

from gateway.core.reasons import Reason
from gateway.limits import connection
from gateway.limits.connection import BrokenBody
from gateway.limits.shedding import Limit, shed

MAX_BODY = 2**21
UNCOUNTED = 2**15
MOST_HELD = 64 * 2**20  # while they arrive, for those who have shown a token, and as much again for all others

REASONS: dict[int, str] = {
    reason.status: reason for reason in (Reason.MALFORMED_REQUEST, Reason.TOO_SLOW, Reason.TOO_LARGE, Reason.OVERLOADED)
}

_held = Counter[bool]()


async def read(request: web.Request, *, has_token: bool, most: int = MAX_BODY) -> bytes:
    """Raises an HTTPError. Unlike `request.read`, it leaves nothing for an idle connection to keep."""
    too_large = f"A body may be {most:,} bytes at most."
    if (request.content_length or 0) > most:
        raise web.HTTPRequestEntityTooLarge(most, text=too_large)
    connection.of(request).keep_pace(request.content)
    body, counted = bytearray(), 0
    try:
        while piece := await request.content.readany():
            body += piece
            if len(body) > most:
                raise web.HTTPRequestEntityTooLarge(most, text=too_large)
            if len(body) > UNCOUNTED:
                _held[has_token] += len(body) - counted
                counted = len(body)
                if _held[has_token] > MOST_HELD:
                    refusal = shed(Limit.ADMIN_BODIES, "Too many large bodies are arriving. Try again shortly.")
                    raise web.HTTPServiceUnavailable(text=refusal.detail, headers={"Retry-After": "1"})
        return bytes(body)
    except BrokenBody as broken:
        error = web.HTTPRequestTimeout if broken.reason is Reason.TOO_SLOW else web.HTTPBadRequest
        raise error(text=broken.detail) from None
    except ConnectionError:
        raise web.HTTPBadRequest(text="The body did not arrive whole.") from None
    finally:
        _held[has_token] -= counted
        body.clear()  # an exception's traceback may keep this frame for long


def with_advice(response: web.Response, error: web.HTTPError) -> web.Response:
    """A response that stands in for `error`, with those of its headers that say what to do instead."""
    response.headers.update({name: error.headers[name] for name in ("Allow", "Retry-After") if name in error.headers})
    return response
