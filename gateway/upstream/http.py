"""Sends a request to an HTTP upstream exactly as given, with the upstream's secret, and at most once."""

from collections.abc import AsyncIterable, Callable
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from gateway.catalogue.model import Upstream
from gateway.core.http.headers import Headers
from gateway.core.http.routes import SAFE_METHODS
from gateway.core.model import Effect

_CONNECT_SECONDS = 10

_on_connected = ContextVar[Callable[[], None]]("on_connected")


class Broken(Exception):
    """No connection could be made, or it failed."""


class _Request(aiohttp.ClientRequest):
    async def send(self, conn: aiohttp.connector.Connection) -> aiohttp.ClientResponse:
        _on_connected.get()()
        return await super().send(conn)


class Reply:
    __slots__ = ("_response", "headers", "phrase", "status", "url")

    def __init__(self, response: aiohttp.ClientResponse, url: URL) -> None:
        self._response = response
        self.url = url
        self.status = response.status
        self.phrase = response.reason
        self.headers = response.headers

    def whole(self) -> bytes | None:
        """The body, if all of it has already come."""
        content = self._response.content
        return content.read_nowait() if content.is_eof() and not content.exception() else None

    async def read(self) -> bytes:
        """The next piece of the body, and nothing at its end. Raises Broken."""
        try:
            return await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise Broken from error

    def close(self) -> None:
        self._response.release()


class HttpClient:
    def __init__(self) -> None:
        # An upstream may close an idle connection just as it is reused. A read is then sent again. A write
        # cannot be, so it takes only a connection that was in use a moment ago, or for the gravest a new one.
        self._repeating = _session(keepalive_timeout=15)
        self._once = _session(keepalive_timeout=1, middlewares=(_never_again,))
        self._fresh = _session(force_close=True, middlewares=(_never_again,))

    async def send(
        self,
        upstream: Upstream,
        effect: Effect,
        method: str,
        target: str,
        headers: Headers,
        body: bytes | AsyncIterable[bytes] | None,
        on_connected: Callable[[], None],
    ) -> Reply:
        """Returns when the reply's headers have come. Until `on_connected`, nothing has gone out. Raises Broken."""
        _on_connected.set(on_connected)
        if effect is Effect.READ and body is None and method in SAFE_METHODS:
            session = self._repeating
        else:
            session = self._fresh if effect is Effect.IRREVERSIBLE else self._once
        # `encoded`, or yarl would resolve dots and requote what was checked.
        url = URL(upstream.base_url + target, encoded=True)
        outgoing = [(name.title(), value) for name, value in headers]
        outgoing += upstream.secret_headers
        try:
            response = await session.request(method, url, headers=outgoing, data=body, allow_redirects=False)
        except (aiohttp.ClientError, OSError) as error:
            raise Broken from error
        if response.status < HTTPStatus.OK:  # a switch of protocol that nobody asked for, or no status at all
            response.close()
            raise Broken
        return Reply(response, url)

    async def close(self) -> None:
        for session in (self._repeating, self._once, self._fresh):
            await session.close()


def _session(middlewares: tuple[aiohttp.ClientMiddlewareType, ...] = (), **pooling: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, **pooling),
        middlewares=middlewares,
        request_class=_Request,
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),  # or one agent's cookies would be sent for the next
        auto_decompress=False,
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        max_field_size=65536,
    )


async def _never_again(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT or a DELETE after these errors, unless it does not recognise them."""
    try:
        return await send(request)
    except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
        raise Broken from error
