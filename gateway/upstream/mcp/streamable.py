"""Streamable HTTP: a POST for each message, answered in JSON or by a stream of events."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from gateway.catalogue.model import Server
from gateway.core.http.headers import Headers
from gateway.core.mcp import wire
from gateway.core.mcp.events import EventReader, EventTooLarge
from gateway.core.mcp.wire import Envelope
from gateway.core.model import Effect
from gateway.upstream.http import Broken, HttpClient, Reply
from gateway.upstream.mcp.transport import Forgotten, Pending, Receiver

_EVENTS = "text/event-stream"
_ALWAYS = [("accept", f"application/json, {_EVENTS}"), ("accept-encoding", "identity"), ("user-agent", "remit")]
_GOODBYE_SECONDS = 2
_SHORTEST_PAUSE = 0.05
# What the SDKs' transports say of a request that they hand to no tool.
_NOT_TAKEN = (-32000, -32001, wire.Code.INVALID_REQUEST)


class Rejected(Broken):
    def __init__(self, status: int) -> None:
        super().__init__(f"it answered HTTP {status}, and not in JSON-RPC")
        self.status = status


class StreamableHttp:
    def __init__(self, client: HttpClient, server: Server, identity: Headers, receiver: Receiver) -> None:
        self.version: str | None = None
        self._client, self._server, self._identity, self._receiver = client, server, identity, receiver
        self._session_id: str | None = None
        self._listening: asyncio.Task[None] | None = None

    async def send(self, message: Envelope, pending: Pending) -> None:
        if self._listening and not self._listening.done():
            # The upstream may ask something over there, and hold its reply until that is answered.
            pending.read_by(self._exchange(message, pending))
        else:
            await self._exchange(message, pending)

    async def tell(self, message: Envelope) -> None:
        reply = await self._request("POST", self._identity, wire.encode(message))
        reply.whole()
        reply.close()

    def listen(self) -> None:
        if self._session_id:
            self._listening = asyncio.create_task(self._listen())

    async def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        if self._session_id:
            with suppress(Broken, TimeoutError):
                (await asyncio.wait_for(self._request("DELETE", self._identity), _GOODBYE_SECONDS)).close()

    async def _exchange(self, message: Envelope, pending: Pending) -> None:
        """Returns when the answer has come, or has turned out to be a stream, which a task then reads."""
        request, had_session = pending.request, self._session_id is not None
        identity = request.identity or self._identity
        mirrors = request.mirrors if self.version == wire.MODERN_VERSION else []
        headers = identity + mirrors + request.tracing
        reply = await self._request("POST", headers, wire.encode(message), request.effect, request.on_sent)
        if request.method == "initialize" and (given := reply.headers.get("Mcp-Session-Id", "")).isprintable():
            self._session_id = given or None
        if _is_stream(reply):
            pending.read_by(self._follow(reply, identity, pending)).add_done_callback(lambda _: reply.close())
            return
        content = await _read_whole(reply, request.hold_reply)
        # 404 is the rule. Servers that follow the TypeScript SDK's examples say 400.
        if had_session and (reply.status == 404 or (reply.status == 400 and b"session" in content.lower())):
            if request.effect is Effect.READ or not _may_have_run(content, pending):
                raise Forgotten
            self._receiver.is_lost = True
        self._receiver.receive(content, pending)
        if not pending.is_answered:
            raise Rejected(reply.status)

    async def _follow(self, reply: Reply, identity: Headers, pending: Pending) -> None:
        events = await self._read_events(reply, pending)
        # A legacy upstream, or a proxy, may hang up on a long call. Asking for the rest does not repeat it.
        while not pending.is_answered and events.last_id and self.version != wire.MODERN_VERSION:
            events = await self._resume(events, identity, pending)
        if not pending.is_answered:
            raise Rejected(reply.status)

    async def _listen(self) -> None:
        with suppress(Broken):
            events = None
            while True:
                events = await self._resume(events, self._identity, None)

    async def _resume(self, before: EventReader | None, identity: Headers, pending: Pending | None) -> EventReader:
        if before:
            await asyncio.sleep(max(before.retry_seconds, _SHORTEST_PAUSE))
        last_id = before.last_id if before else None
        reply = await self._request("GET", identity + ([("last-event-id", last_id)] if last_id else []))
        if not _is_stream(reply):
            reply.close()
            raise Rejected(reply.status)
        return await self._read_events(reply, pending, before)

    async def _read_events(
        self, reply: Reply, pending: Pending | None, before: EventReader | None = None
    ) -> EventReader:
        """Until the answer has come, or the stream ends or breaks."""
        events = before.resumed() if before else EventReader()
        try:
            with suppress(Broken):
                while not (pending and pending.is_answered) and (piece := await reply.read()):
                    for data in events.feed(piece):
                        self._receiver.receive(data, pending)
                    if pending:
                        pending.request.hold_reply(events.size)
            reply.whole()
        except EventTooLarge:
            raise _too_large() from None
        finally:
            reply.close()
        return events

    async def _request(
        self,
        method: str,
        headers: Headers,
        body: bytes | None = None,
        effect: Effect = Effect.READ,
        on_sent: Callable[[], None] = lambda: None,
    ) -> Reply:
        headers = _ALWAYS + headers
        if body:
            headers.append(("content-type", "application/json"))
        if self.version:
            headers.append(("mcp-protocol-version", self.version))
        if self._session_id:
            headers.append(("mcp-session-id", self._session_id))
        return await self._client.send(self._server, effect, method, "", headers, body, on_sent)


def _may_have_run(content: bytes, pending: Pending) -> bool:
    return any(each.id == pending.id and each.error_code not in _NOT_TAKEN for each in wire.envelopes_in(content))


def _is_stream(reply: Reply) -> bool:
    return reply.status == 200 and reply.headers.get("Content-Type", "").lower().startswith(_EVENTS)


async def _read_whole(reply: Reply, hold: Callable[[int], None]) -> bytes:
    try:
        if (content := reply.whole()) is not None:
            return content
        gathered = bytearray()
        while piece := await reply.read():
            hold(len(gathered) + len(piece))
            gathered += piece
            if len(gathered) > wire.MAX_MESSAGE:
                raise _too_large()
        return bytes(gathered)
    finally:
        reply.close()


def _too_large() -> Broken:
    return Broken(f"it sent a message of over {wire.MAX_MESSAGE >> 20} MiB")
