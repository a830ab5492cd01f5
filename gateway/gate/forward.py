"""Sends an allowed call, hands the reply to the surface that it came by, and records what became of it."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from yarl import URL

from gateway import metrics
from gateway.catalogue.model import Upstream
from gateway.core.http import paths
from gateway.core.http.headers import Headers
from gateway.core.http.links import ELSEWHERE, LINK_HEADERS
from gateway.core.http.request import Head
from gateway.core.model import Effect, Outcome, OutcomeState
from gateway.core.reasons import Reason, Refusal, Verdict
from gateway.gate.ticket import Ruling
from gateway.gate.watch import HUNG_UP, TIMED_OUT, Exchange, Watch
from gateway.store import gate as store
from gateway.store.database import Database, Unavailable
from gateway.upstream.http import Broken, HttpClient, Reply

T = TypeVar("T")

_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(slots=True)
class Outbound:
    upstream: Upstream
    head: Head
    body: bytes | AsyncIterator[bytes] | None
    body_size: int | None
    gateway_url: Callable[[], str]
    connected: Callable[[], bool]


class CutShort(Exception):
    """The reply had begun and will not be finished. The caller must not be left to think that it was."""

    def __init__(self, *, by_upstream: bool) -> None:
        self.by_upstream = by_upstream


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


class Forwarder:
    def __init__(self, database: Database, watch: Watch, record: Callable[[Ruling, Outcome], None]) -> None:
        self._database = database
        self._watch = watch
        self._record = record
        self._client = HttpClient()

    async def forward(self, ruling: Ruling, outbound: Outbound, relay: Callable[[Answer], Awaitable[T]]) -> T:
        """Raises Refusal if no reply came, and CutShort if one began and did not end."""
        tool, upstream = ruling.call.tool, outbound.upstream
        if ruling.decision.verdict is not Verdict.ALLOW or tool is None:
            raise PermissionError("only an allowed call to a tool is forwarded")
        if not outbound.connected():
            self._record(ruling, Outcome(OutcomeState.NOT_FORWARDED, cause=HUNG_UP))
            raise CutShort(by_upstream=False)

        start = time.monotonic()
        exchange = Exchange(
            ruling.caller, ruling.call, outbound.connected, upstream.timeout, asyncio.timeout(None), start, start
        )
        upload = _Upload(outbound, exchange, is_write=tool.effect is not Effect.READ)
        reply: Reply | None = None
        cause: str | None = None
        state = OutcomeState.UNKNOWN
        try:
            async with exchange.switch:
                self._watch.exchanges.add(exchange)
                head = outbound.head
                headers = head.headers + upload.headers + _identity_headers(ruling)
                reply = await self._client.send(
                    upstream, tool.effect, head.method, head.target, headers, upload.body, upload.begin
                )
                exchange.answered, exchange.active_at = True, time.monotonic()
                metrics.upstream_seconds.labels(upstream.name).observe(exchange.active_at - start)
                state = OutcomeState.CUT_SHORT
                shown = upstream.api.headers.towards_agent(reply.headers.items())
                if any(name in reply.headers for name in LINK_HEADERS):
                    asked = URL(upstream.base_url + head.target, encoded=True)
                    shown = upstream.links.rewrite(shown, asked, outbound.gateway_url())
                    await self._remember_redirect(ruling, upstream, reply, asked)
                result = await relay(Answer(reply, shown, exchange))
                state = OutcomeState.COMPLETE
                return result
        except (Broken, TimeoutError, ConnectionError) as failure:
            if not upload.begun:
                state, cause = OutcomeState.NOT_FORWARDED, exchange.cut_because or Reason.UPSTREAM_UNREACHABLE
                raise Refusal(cause if isinstance(cause, Reason) else Reason.UPSTREAM_UNREACHABLE) from None
            cause = exchange.cut_because or ("upstream_broke_off" if outbound.connected() else HUNG_UP)
            if reply:
                raise CutShort(by_upstream=isinstance(failure, Broken)) from None
            raise _no_answer(tool.effect, cause) from None
        finally:
            self._watch.exchanges.discard(exchange)
            if reply:
                reply.close()
            seconds = round(time.monotonic() - start, 6)
            self._record(ruling, Outcome(state, reply.status if reply else None, seconds, cause, upload.sha256))

    async def close(self) -> None:
        await self._client.close()

    async def _remember_redirect(self, ruling: Ruling, upstream: Upstream, reply: Reply, asked: URL) -> None:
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


class _Upload:
    """A request's body on its way out."""

    __slots__ = ("_exchange", "_is_write", "begun", "body", "headers", "sha256")

    def __init__(self, outbound: Outbound, exchange: Exchange, *, is_write: bool) -> None:
        self._exchange = exchange
        self._is_write = is_write
        self.begun = False
        self.sha256: str | None = None
        self.headers: Headers = []
        self.body = outbound.body
        if not isinstance(self.body, bytes | None):
            self.body = self._watched(self.body)
            if outbound.body_size is not None:
                self.headers.append(("content-length", str(outbound.body_size)))

    def begin(self) -> None:
        self.begun = True
        self._exchange.write_sent = self._is_write and isinstance(self.body, bytes | None)

    async def _watched(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        digest = hashlib.sha256()
        async for piece in pieces:
            digest.update(piece)
            self._exchange.active_at = time.monotonic()
            yield piece
        self.sha256 = digest.hexdigest()
        self._exchange.write_sent = self._is_write


def _identity_headers(ruling: Ruling) -> Headers:
    facts = ruling.facts
    return [
        ("remit-agent", facts.agent.key),
        ("remit-organization", ruling.caller.organization),
        ("remit-delegator", facts.delegator.email if facts.delegator else ""),
        ("remit-session", facts.session.id if facts.session else ""),
        ("remit-decision", ruling.id),
    ]


def _no_answer(effect: Effect, cause: str) -> Refusal:
    if effect is not Effect.READ:
        return Refusal(Reason.OUTCOME_UNKNOWN)
    if isinstance(cause, Reason):  # the agent was stopped meanwhile
        return Refusal(cause)
    return Refusal(Reason.UPSTREAM_TIMEOUT if cause == TIMED_OUT else Reason.UPSTREAM_FAILED)
