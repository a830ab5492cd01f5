"""Sends an allowed HTTP call, and hands the reply to the surface that it came by."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

from blake3 import blake3
from msgspec import Struct
from yarl import URL

from gateway import logs
from gateway.catalogue.model import HttpUpstream
from gateway.core.http import paths, rewriting
from gateway.core.http.headers import Headers
from gateway.core.http.json_urls import UrlRewriter
from gateway.core.http.links import ELSEWHERE, LINK_HEADERS
from gateway.core.http.request import Head
from gateway.core.model import Surface
from gateway.core.reasons import Refusal
from gateway.gate.escort import Escort, allowed_tool, identity_headers
from gateway.gate.ticket import Ruling
from gateway.gate.watch import Exchange
from gateway.store import gate as store
from gateway.store.database import Database, Unavailable
from gateway.upstream.http import Broken, HttpClient, Reply

_REDIRECTS = (301, 302, 303, 307, 308)


class Outbound(Struct):
    upstream: HttpUpstream
    head: Head
    body: bytes | AsyncIterator[bytes] | None
    body_size: int | None
    gateway_url: Callable[[], str]
    connected: Callable[[], bool]


class Answer:
    """The upstream's reply as the agent may see it."""

    __slots__ = ("_exchange", "_reply", "headers", "phrase", "status")

    def __init__(self, reply: Reply, headers: Headers, exchange: Exchange) -> None:
        self._reply = reply
        self._exchange = exchange
        self.status = reply.status
        self.phrase = reply.phrase
        self.headers = headers

    def whole(self) -> bytes | None:
        return self._reply.whole()

    async def pieces(self) -> AsyncIterator[bytes]:
        while piece := await self._reply.read():
            self._exchange.active_at = time.monotonic()
            yield piece


class _Rewritten(Answer):
    """With the URLs in its JSON turned to the gateway."""

    __slots__ = ("_inflater", "_rewriter")

    def __init__(self, reply: Reply, headers: Headers, exchange: Exchange, rewriter: UrlRewriter) -> None:
        """Raises ValueError if its encoding cannot be read."""
        super().__init__(reply, rewriting.towards_agent(headers), exchange)
        encoding = ",".join(reply.headers.getall("Content-Encoding", ())).lower()
        self._inflater = None if encoding in ("", "identity") else rewriting.Inflater(encoding)
        self._rewriter = rewriter

    def whole(self) -> bytes | None:
        body = None if self._inflater else super().whole()
        return body and self._rewriter.feed(body, is_last=True)

    async def pieces(self) -> AsyncIterator[bytes]:
        async for piece in _inflated(super().pieces(), self._inflater) if self._inflater else super().pieces():
            if turned := self._rewriter.feed(piece):
                yield turned
        if rest := self._rewriter.feed(b"", is_last=True):
            yield rest


class Forwarder:
    def __init__(self, database: Database, escort: Escort, client: HttpClient) -> None:
        self._database = database
        self._escort = escort
        self._client = client

    async def forward[T](self, ruling: Ruling, outbound: Outbound, relay: Callable[[Answer], Awaitable[T]]) -> T:
        """Raises Refusal if no reply came, and CutShort if one began and did not end."""
        upstream, head, body = outbound.upstream, outbound.head, outbound.body
        rewrites_urls = upstream.links.in_json is not None
        passed = rewriting.towards_upstream(head.headers) if rewrites_urls else head.headers
        headers = passed + identity_headers(ruling)

        async def send(exchange: Exchange) -> T:
            sent, begin = body, exchange.begin
            if not isinstance(body, bytes | None):
                sent, begin = _watched(body, exchange), partial(exchange.begin, whole=False)
                if outbound.body_size is not None:
                    headers.append(("content-length", str(outbound.body_size)))
            effect, start = allowed_tool(ruling).effect, exchange.active_at
            reply = await self._client.send(upstream.server, effect, head.method, head.target, headers, sent, begin)
            try:
                exchange.answered, exchange.active_at, exchange.status = True, time.monotonic(), reply.status
                exchange.is_error = ruling.call.surface is Surface.MCP and reply.status >= 400
                self._escort.upstream_seconds(upstream.name).observe(exchange.active_at - start)
                shown = upstream.api.headers.towards_agent(reply.headers.items())
                if any(map(reply.headers.__contains__, LINK_HEADERS)):
                    asked = URL(upstream.server.url + head.target, encoded=True)
                    shown = upstream.links.rewrite(shown, asked, outbound.gateway_url())
                    await self._remember_redirect(ruling, upstream, reply, asked)
                rewritten = rewrites_urls and _rewritten(outbound, reply, shown, exchange)
                return await relay(rewritten or Answer(reply, shown, exchange))
            finally:
                reply.close()

        return await self._escort.run(ruling, upstream.timeout, outbound.connected, send)

    async def _remember_redirect(self, ruling: Ruling, upstream: HttpUpstream, reply: Reply, asked: URL) -> None:
        """Clients follow a redirect unasked, and must not be quarantined for it."""
        location = reply.headers.get("Location") if reply.status in _REDIRECTS else None
        target = upstream.links.at_gateway(location, asked) if location else None
        if target is None or target.startswith(ELSEWHERE):
            return
        raw_path = target.partition("#")[0].partition("?")[0].removeprefix(f"/{upstream.name}")
        with suppress(Refusal, Unavailable):
            _, path = paths.read_path(raw_path, encoded_slashes=True)
            async with self._database.transaction(ruling.caller.organization_id) as tx:
                await store.remember_redirect(tx, ruling.caller.agent_id, f"/{upstream.name}{path}")


def _rewritten(outbound: Outbound, reply: Reply, shown: Headers, exchange: Exchange) -> Answer | None:
    if rewriting.confirms_rewritten(reply.status, outbound.head.headers):
        return Answer(reply, rewriting.towards_agent(shown), exchange)
    upstream = outbound.upstream
    if rewriting.applies_to(reply.status, reply.headers) and (
        rewriter := upstream.links.rewriter(outbound.gateway_url())
    ):
        try:
            return _Rewritten(reply, shown, exchange, rewriter)
        except ValueError as error:
            logs.warning("urls_not_rewritten", upstream=upstream.name, why=str(error))
    return None


async def _inflated(pieces: AsyncIterator[bytes], inflater: rewriting.Inflater) -> AsyncIterator[bytes]:
    try:
        async for piece in pieces:
            for plain in inflater.feed(piece):
                yield plain
                await asyncio.sleep(0)  # one piece can expand a thousandfold, and other calls are waiting
        inflater.finish()
    except ValueError:
        raise Broken from None


async def _watched(pieces: AsyncIterator[bytes], exchange: Exchange) -> AsyncIterator[bytes]:
    digest = blake3()  # SHA-256 would take as long as passing the bytes on
    async for piece in pieces:
        digest.update(piece)
        exchange.active_at = time.monotonic()
        yield piece
    exchange.body_blake3 = digest.hexdigest()
    exchange.begin()
