"""The agents' listener, which answers in Remit's words even when aiohttp cannot parse a request."""

from http import HTTPStatus

from aiohttp import web

from gateway import logs
from gateway.core.reasons import Reason
from gateway.proxy import refusals


class _Connection(web.RequestHandler):
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status != HTTPStatus.BAD_REQUEST:
            return super().handle_error(request, status, exc, message)
        # aiohttp's own answer quotes the line that it choked on, which may hold a credential.
        logs.info("refusal", reason=Reason.MALFORMED_REQUEST, source=request.remote)
        response = refusals.render(Reason.MALFORMED_REQUEST, "It is not valid HTTP, or a line of it is too long.")
        response.force_close()
        return response


class Listener(web.Server):
    def __call__(self) -> web.RequestHandler:
        return _Connection(self, loop=self._loop, **self._kwargs)
