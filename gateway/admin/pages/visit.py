"""What every page does first: who is visiting, and whether a form really came from one of these pages."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import urlencode

import aiohttp_jinja2
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError

from gateway.admin.context import CONTEXT, STATUS_OF, UNAVAILABLE, Context
from gateway.control import sign_in
from gateway.control.actor import Actor
from gateway.control.errors import Declined, Forbidden, Invalid, Unauthenticated
from gateway.core.tokens import TokenKind
from gateway.store.database import Unavailable

T = TypeVar("T")

COOKIE = "remit_sign_in"


@dataclass(slots=True)
class Visit:
    request: web.Request
    context: Context
    form: Mapping[str, str] = field(default_factory=dict, repr=False)
    me: sign_in.Me | None = None

    @property
    def source(self) -> str:
        return self.context.source(self.request)

    @property
    def form_token(self) -> str:
        """Only a page that was served with this cookie can know it."""
        cookie = self.request.cookies.get(COOKIE, "").encode(errors="replace")
        return hmac.new(cookie, b"form", hashlib.sha256).hexdigest()

    def field(self, name: str, kind: TypeAdapter[T]) -> T:
        try:
            return kind.validate_python(self.form.get(name, ""))
        except ValidationError as invalid:
            raise Invalid("invalid_request", f"Check the {name}: {invalid.errors()[0]['msg']}.") from None

    def render(self, template: str, declined: Declined | None = None, **values: Any) -> web.Response:
        values |= {"me": self.me, "form_token": self.form_token, "error": declined and declined.error}
        status = STATUS_OF[type(declined)] if declined else 200
        return aiohttp_jinja2.render_template(template, self.request, values, status=status)


def public(page: Callable[[Visit], Awaitable[web.StreamResponse]]) -> Handler:
    @wraps(page)
    async def handler(request: web.Request) -> web.StreamResponse:
        visit = Visit(request, request.config_dict[CONTEXT])
        try:
            if request.method == "POST":
                visit.form = await _own_form(visit)
            return await page(visit)
        except Declined as declined:
            return visit.render("error.html", declined)
        except Unavailable:
            return web.Response(status=503, text=UNAVAILABLE)

    return handler


def signed_in(page: Callable[[Visit, Actor], Awaitable[web.StreamResponse]]) -> Handler:
    @wraps(page)
    async def with_actor(visit: Visit) -> web.StreamResponse:
        request = visit.request
        try:
            actor = await visit.context.control.actor(
                request.cookies.get(COOKIE, ""), [TokenKind.SIGN_IN], visit.source
            )
        except Unauthenticated:
            return redirect(f"/sign-in?{urlencode({'next': request.path})}")
        visit.me = await sign_in.me(actor)
        sent = visit.form.get("form_token", "").encode(errors="replace")
        if request.method == "POST" and not hmac.compare_digest(sent, visit.form_token.encode()):
            raise _forged()
        return await page(visit, actor)

    return public(with_actor)


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


async def _own_form(visit: Visit) -> dict[str, str]:
    request = visit.request
    origin = request.headers.get("Origin")
    if origin is not None and origin not in (visit.context.admin_url, f"{request.scheme}://{request.host}"):
        raise _forged()
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise Invalid("invalid_request", "The form could not be read.") from None


def _forged() -> Forbidden:
    return Forbidden("foreign_form", "That form did not come from this page. Reload it and try again.")
