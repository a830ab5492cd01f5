"""Counts the people, or would-be people, who failed to show who they are."""

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway import metrics

_COUNTERS = {
    reason: metrics.admin_unauthenticated.labels(reason)
    for reason in ("unauthenticated", "sign_in_failed", "presence_failed", "too_many_attempts")
}
_REASON_OF_PAGE = {401: "sign_in_failed", 429: "too_many_attempts"}


def count(reason: str) -> None:
    """Any other reason for a refusal is ignored."""
    if counter := _COUNTERS.get(reason):
        counter.inc()


@web.middleware
async def on_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    if response.content_type == "text/html":
        count(_REASON_OF_PAGE.get(response.status, ""))
    return response
