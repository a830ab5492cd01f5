"""A receiver of notifications on loopback: signed webhooks, and Apprise's `json://`."""

import asyncio
import base64
import json
import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from standardwebhooks import Webhook

from tests.support.clients import eventually


def new_secret():
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


def notify(**organizations):
    """A `notify:` section, from each organization's list of destinations."""
    lists = (f"  {name}:\n" + "".join(f"    - {json.dumps(one)}\n" for one in to) for name, to in organizations.items())
    return "notify:\n" + "".join(lists)


@dataclass
class Received:
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def json(self):
        return json.loads(self.body)

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver:
    """Answers with `status` and `headers`. While `answering` is cleared, it keeps the sender waiting."""

    def __init__(self):
        self.secret, self.path = new_secret(), f"/{secrets.token_hex(8)}"
        self.status, self.headers = 200, {}
        self.received: list[Received] = []
        self.answering = asyncio.Event()
        self.answering.set()

    @classmethod
    @asynccontextmanager
    async def started(cls):
        self = cls()
        self._server = RawTestServer(self._handle)
        await self._server.start_server(access_log=None)
        self.url = f"http://127.0.0.1:{self._server.port}{self.path}"
        try:
            yield self
        finally:
            await self.stop()

    async def stop(self):
        self.answering.set()
        await self._server.close()

    def webhook(self, **more):
        return {"webhook": self.url, "secret": self.secret, **more}

    def apprise(self, **more):
        return {"apprise": self.url.replace("http", "json", 1), **more}

    async def got(self, count=1):
        """The request of that number, once it has come."""

        async def look():
            return self.received[count - 1 :]

        return (await eventually(look))[0]

    async def event(self, count=1):
        """The payload of that webhook, verified."""
        return (await self.got(count)).verified(self.secret)

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(Received(headers, await request.read()))
        await self.answering.wait()
        return web.Response(status=self.status, headers=self.headers)
