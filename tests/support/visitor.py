"""Someone at the pages without a browser, who can send what no browser would."""

import re
from http.cookies import SimpleCookie
from uuid import uuid4

from tests.support.clients import PASSWORD, Client
from tests.support.stack import ADMIN_EMAIL

COOKIE = "remit_sign_in"


def cookie_of(reply):
    return SimpleCookie(reply.headers.get("Set-Cookie", "")).get(COOKIE)


def page_of(step_up):
    return f"/approvals/{step_up.json['approval']['id']}"


class Visitor:
    def __init__(self, remit, cookie=None):
        self._client = Client(remit.http, remit.admin_url, None)
        self.cookie = cookie

    async def get(self, path):
        return await self._client.get(path, headers=self._headers())

    async def post(self, path, origin=None, **form):
        return await self._client.post(path, data=form, headers=self._headers(origin))

    async def submit(self, path, **form):
        """As one of the pages would."""
        form.setdefault("form_id", str(uuid4()))
        return await self.post(path, self._client.base_url, form_token=await self.form_token(), **form)

    async def form_token(self):
        return re.search(r'name="form_token" value="(\w+)"', (await self.get("/account")).body.decode())[1]

    async def sign_in(self, email=ADMIN_EMAIL, password=PASSWORD, path="/sign-in", **more):
        reply = await self.post(path, email=email, password=password, **more)
        if cookie := cookie_of(reply):
            self.cookie = cookie.value
        return reply

    async def is_signed_in(self):
        return (await self.get("/")).status == 200

    def _headers(self, origin=None):
        headers = {"Cookie": self.cookie and f"{COOKIE}={self.cookie}", "Origin": origin}
        return {name: value for name, value in headers.items() if value}
