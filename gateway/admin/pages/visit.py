"""What every page does first: who is visiting, and whether a form really came from one of these pages."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode
from uuid import UUID, uuid4

import aiohttp_jinja2
import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import MultiDict
from pydantic import TypeAdapter, ValidationError

from gateway.admin import bodies, failures
from gateway.admin.api.endpoint import SignedChallenge
from gateway.admin.context import CONTEXT, STATUS_OF, UNAVAILABLE, Context
from gateway.admin.values import Password
from gateway.control import sign_in
from gateway.control.actor import Actor
from gateway.control.ceremonies import Signed
from gateway.control.errors import Declined, Forbidden, Invalid, NotFound, Unauthenticated
from gateway.core.tokens import TokenKind
from gateway.store.database import Unavailable
from gateway.store.rows import Window

COOKIE = "remit_sign_in"

_ROWS_A_PAGE = 50
_MOST_FIELDS = 1000
_NEWS_COOKIE = "remit_news"
_ASKS_AGAIN = ("presence_required", "presence_failed", "passkey_required")
_PROOF_FIELDS = ("password", "passkey", "form_token", "confirmed")


@dataclass(slots=True)
class Visit:
    request: web.Request
    context: Context
    form: MultiDict[str] = field(default_factory=MultiDict, repr=False)
    me: sign_in.Me | None = None
    confirming: str | None = None

    @property
    def source(self) -> str:
        return self.context.source(self.request)

    @property
    def form_token(self) -> str:
        """Only a page that was served with this cookie can know it."""
        cookie = self.request.cookies.get(COOKIE, "").encode(errors="replace")
        return hmac.new(cookie, b"form", hashlib.sha256).hexdigest()

    @property
    def confirming_mark(self) -> str:
        return hashlib.sha256(ascii(self.confirming).encode()).hexdigest()

    def field(self, name: str, kind: Any) -> Any:
        """One field of the form, as `kind`, which is one of the types in `values`."""
        return checked(name, kind, self.form.get(name, ""))

    def in_path(self, name: str, kind: Any = UUID) -> Any:
        try:
            return checked(name, kind, self.request.match_info[name])
        except Invalid:
            raise NotFound("page") from None

    def window(self) -> Window:
        """The part of a list that the URL asks for."""
        return Window(_ROWS_A_PAGE, checked("cursor", UUID | None, self.request.query.get("cursor") or None))

    def signed(self, name: str) -> Signed:
        """What the page's script got from a passkey."""
        try:
            return SignedChallenge.model_validate_json(self.form.get(name, "").encode(errors="replace")).signed
        except ValidationError:
            raise Invalid("invalid_request", "Passkeys need JavaScript. Switch it on, and try again.") from None

    async def proving(self, actor: Actor, confirming: str | None = None) -> Actor:
        """Present, if the form holds a proof.

        With `confirming`, a sentence that says what is about to be done, a change that turns out to need a proof
        leads to a page that asks for one and then sends the same form again.
        """
        self.confirming = confirming
        if self.form.get("confirmed", self.confirming_mark) != self.confirming_mark:
            raise Forbidden("presence_failed", "What this would do has changed since you were asked. Read it again.")
        if self.form.get("passkey"):
            return await actor.proving_by_passkey(self.signed("passkey"))
        return await actor.proving(self.field("password", Password)) if self.form.get("password") else actor

    def render(self, template: str, declined: Declined | None = None, **values: Any) -> web.Response:
        news = unquote(self.request.cookies.get(_NEWS_COOKIE, ""))
        values |= {"me": self.me, "form_token": self.form_token, "error": declined and declined.error, "news": news}
        values |= {"url": self.request.rel_url, "admin_url": self.context.admin_url, "new_form_id": uuid4}
        status = STATUS_OF[type(declined)] if declined else 200
        if declined:
            failures.count(declined.reason)
        response = aiohttp_jinja2.render_template(template, self.request, values, status=status)
        if news:
            response.del_cookie(_NEWS_COOKIE)
        return response


def checked(name: str, kind: Any, value: object) -> Any:
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as invalid:
        raise Invalid("invalid_request", f"Check the {name.replace('_', ' ')}: {invalid.errors()[0]['msg']}.") from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def public(page: Callable[[Visit], Awaitable[web.StreamResponse]]) -> Handler:
    @wraps(page)
    async def handler(request: web.Request) -> web.StreamResponse:
        visit = Visit(request, request.config_dict[CONTEXT])
        try:
            if request.method == "POST":
                visit.form = await _own_form(visit)
            return await page(visit)
        except Declined as declined:
            if visit.confirming and declined.reason in _ASKS_AGAIN:
                fields = [(name, value) for name, value in visit.form.items() if name not in _PROOF_FIELDS]
                fields.append(("confirmed", visit.confirming_mark))
                problem = None if declined.reason == "presence_required" else declined
                return visit.render("confirm.html", problem, confirming=visit.confirming, fields=fields)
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
            return redirect(f"/sign-in?{urlencode({'next': request.path_qs if request.method == 'GET' else '/'})}")
        visit.me = await sign_in.me(actor)
        sent = visit.form.get("form_token", "").encode(errors="replace")
        if request.method == "POST" and not hmac.compare_digest(sent, visit.form_token.encode()):
            raise _forged()
        return await page(visit, actor)

    return public(with_actor)


def redirect(path: str, news: str | None = None) -> web.Response:
    """`news` is a short sentence for the next page to show once."""
    response = web.Response(status=303, headers={"Location": path})
    if news:
        response.set_cookie(_NEWS_COOKIE, quote(news[:300]), max_age=30, httponly=True, samesite="Strict")
    return response


def as_json(value: object) -> web.Response:
    """For the pages' script."""
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


async def _own_form(visit: Visit) -> MultiDict[str]:
    request = visit.request
    origin = request.headers.get("Origin")
    if origin is not None and origin not in (visit.context.admin_url, f"{request.scheme}://{request.host}"):
        raise _forged()
    sent = await bodies.read(request, has_token=False)
    if request.content_type != "application/x-www-form-urlencoded":
        return MultiDict()
    try:
        charset = request.charset or "utf-8"
        return MultiDict(parse_qsl(sent.decode(charset), True, encoding=charset, max_num_fields=_MOST_FIELDS))
    except ValueError, LookupError:
        raise Invalid("invalid_request", "The form could not be read.") from None


def _forged() -> Forbidden:
    return Forbidden("foreign_form", "That form did not come from this page. Reload it and try again.")
