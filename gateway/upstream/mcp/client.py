"""The sessions with MCP upstreams: opened when first needed, kept apart by agent, and closed when idle."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, NamedTuple

from gateway import logs
from gateway.catalogue.model import McpPeer, Program
from gateway.core.http.headers import Headers
from gateway.core.mcp import wire
from gateway.core.mcp.wire import Envelope, Members
from gateway.upstream import identity_tokens
from gateway.upstream.errors import NoSecret
from gateway.upstream.http import Broken, HttpClient
from gateway.upstream.mcp.session import Listener, Session, WrongEra
from gateway.upstream.mcp.stdio import Stdio
from gateway.upstream.mcp.streamable import Rejected, StreamableHttp
from gateway.upstream.mcp.transport import Forgotten, Request

MAX_LISTED = 20_000

_OPENING_SECONDS = 60
_PROBE_SECONDS = 5  # a legacy server may meet an unknown first message with silence
_PAUSE_AFTER_FAILURE = 1
_MOST_PAGES = 1000
_LEGACY_BAD_REQUEST = -32000


class _Key(NamedTuple):
    peer: McpPeer
    owner: Hashable = None
    elicits: tuple[str, ...] = ()


class McpClient:
    def __init__(self, http: HttpClient, *, show_errors: bool = False) -> None:
        self._http = http
        self._show_errors = show_errors
        self._is_modern: dict[McpPeer, bool] = {}
        self._sessions: dict[_Key, asyncio.Task[Session]] = {}
        self._failed_at: dict[McpPeer, float] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._is_closed = False

    async def session(self, peer: McpPeer, owner: Hashable, request: Request) -> Session:
        """`owner` is None for what the gateway asks on its own behalf. Raises Broken."""
        if common := await self._common(peer, request):
            return common
        key = _Key(peer, None, ("form", "url")) if peer.shared else _Key(peer, owner, request.elicits)
        own = await self._opened(key, request)
        return (await self._common(peer, request) or own) if own.is_modern else own

    async def _common(self, peer: McpPeer, request: Request) -> Session | None:
        """A modern server keeps nothing between requests, so all may use one. What opens may yet be legacy."""
        if isinstance(peer.place, Program) or not self._is_modern.get(peer):
            return None
        common = await self._opened(_Key(peer), request)
        return common if common.is_modern else None

    async def _opened(self, key: _Key, request: Request) -> Session:
        opening = self._sessions.get(key)
        if opening is None or (opening.done() and not self._is_current(opening, key.peer)):
            self._retire(key)
            self._make_room(key.peer)
            identity = [] if key.owner is None else request.identity[:3]
            opening = self._sessions[key] = asyncio.create_task(self._open(key, identity))
        return opening.result() if opening.done() else await asyncio.shield(opening)

    def _is_current(self, opening: asyncio.Task[Session], peer: McpPeer) -> bool:
        """A process cannot be told a new secret, so it is replaced. Raises NoSecret."""
        return _is_usable(opening) and opening.result().variables == self._variables(peer)

    def _variables(self, peer: McpPeer) -> dict[str, str]:
        if not isinstance(peer.place, Program):
            return {}
        files, given = self._http.secret_files, peer.place.environment
        return {name: value if isinstance(value, str) else files.text(value, peer.name) for name, value in given}

    async def request(
        self,
        peer: McpPeer,
        owner: Hashable,
        request: Request,
        listener: Listener | None = None,
        is_cancelled: Callable[[], bool] = lambda: True,
        session: Session | None = None,
    ) -> Envelope:
        """The answer. A request is sent again only if the upstream has said that it did not take it."""
        if isinstance(peer.place, Program) and peer.place.attestation and request.identity:
            token = self._http.identity_tokens.vouching_for(request.identity, peer.place.attestation)
            request.identity = [*request.identity, (identity_tokens.HEADER, token)]
        for is_last in (False, True):
            if session is None or session.is_lost:
                session = await self.session(peer, owner, request)
            try:
                answer = await session.request(request, listener, is_cancelled)
            except Forgotten:
                session.is_lost = True
                if is_last:
                    raise
                continue
            except Rejected as rejected:
                if rejected.status == 400:
                    self._forget_era(peer, session)
                raise
            if answer.error_code == wire.Code.VERSION_UNSUPPORTED or (
                session.is_modern and answer.error_code == _LEGACY_BAD_REQUEST
            ):
                self._forget_era(peer, session)
            break
        return answer

    async def listing(self, peer: McpPeer, method: str, key: str) -> list[Members]:
        """Every page of a list. Nothing, if the upstream keeps no such list. Raises Broken."""
        items: list[Members] = []
        params: Members = {}
        for _ in range(_MOST_PAGES):
            answer = await self.request(peer, None, Request(method, params))
            if answer.error_code == wire.Code.METHOD_NOT_FOUND:
                return []
            if (page := wire.member(answer.result, key, list[Members])) is None:
                raise Broken(f"it answered {method} with no list")
            items += page
            if (cursor := wire.member(answer.result, "nextCursor", str)) is None:
                return items
            if len(items) > MAX_LISTED:
                break
            params = wire.written(cursor=cursor)
        raise Broken(f"its {method} runs past {MAX_LISTED:,} entries or {_MOST_PAGES:,} pages")

    async def reap(self) -> None:
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            for key, opening in list(self._sessions.items()):
                if opening.done() and not _is_usable(opening, since=now - key.peer.idle_timeout):
                    self._retire(key)

    async def close(self) -> None:
        self._is_closed = True
        for key in list(self._sessions):
            self._retire(key)
        while self._closing:
            await asyncio.wait(self._closing)

    async def _open(self, key: _Key, identity: Headers) -> Session:
        peer = key.peer
        # A process that dies as it starts must not be started again for every call.
        if isinstance(peer.place, Program):
            await asyncio.sleep(self._failed_at.get(peer, 0) + _PAUSE_AFTER_FAILURE - time.monotonic())
        tries = [(True, _PROBE_SECONDS), (False, _OPENING_SECONDS), (True, _OPENING_SECONDS)]
        if peer in self._is_modern:
            tries = [(self._is_modern[peer], _OPENING_SECONDS), (not self._is_modern[peer], _OPENING_SECONDS)]
        for position, (is_modern, seconds) in enumerate(tries):
            try:
                session = await asyncio.wait_for(self._greeted(key, identity, is_modern), seconds)
                self._is_modern[peer] = is_modern
                return session
            except (Broken, TimeoutError) as failure:
                if isinstance(failure, NoSecret):
                    raise
                why = str(failure) or "it could not be reached, or did not answer"
                if not (isinstance(failure, WrongEra | Rejected) or (is_modern and position == 0)):
                    break
        self._failed_at[peer] = time.monotonic()
        logs.warning("mcp_upstream_unavailable", upstream=peer.name, why=why)
        raise Broken(why)

    async def _greeted(self, key: _Key, identity: Headers, is_modern: bool) -> Session:
        place = key.peer.place
        session = Session(is_modern=is_modern, is_process=isinstance(place, Program))
        if isinstance(place, Program):
            session.variables = self._variables(key.peer)
            session.transport = await Stdio.start(place, session.variables, session, show_errors=self._show_errors)
        else:
            session.transport = StreamableHttp(self._http, place, identity, session)
        try:
            await session.greet(key.elicits)
        except BaseException:
            self._in_background(session.close())
            raise
        return session

    def _forget_era(self, peer: McpPeer, session: Session) -> None:
        """The upstream may have been replaced by one of the other era. The next call asks again."""
        if session.is_process:
            return
        self._is_modern.pop(peer, None)
        session.is_lost = True
        for key, opening in self._sessions.items():
            if key.peer == peer and opening.done() and _has_opened(opening) and opening.result().is_modern:
                opening.result().is_lost = True

    def _make_room(self, peer: McpPeer) -> None:
        if not isinstance(peer.place, Program):
            return
        running = {key: opening for key, opening in self._sessions.items() if key.peer == peer}
        if len(running) < peer.max_processes:
            return
        idle = [key for key, opening in running.items() if opening.done() and not _is_usable(opening, time.monotonic())]
        if not idle:
            logs.warning("mcp_upstream_unavailable", upstream=peer.name, why="max_processes are all busy")
            raise Broken
        self._retire(min(idle, key=lambda key: running[key].result().used_at if _has_opened(running[key]) else 0))

    def _retire(self, key: _Key) -> None:
        async def end(opening: asyncio.Task[Session]) -> None:
            opening.cancel()
            await asyncio.wait([opening])
            if _has_opened(opening):
                while not (self._is_closed or opening.result().is_idle):
                    await asyncio.sleep(0.1)
                await opening.result().close()

        if opening := self._sessions.pop(key, None):
            self._in_background(end(opening))

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        self._closing.add(task := asyncio.create_task(work))
        task.add_done_callback(self._closing.discard)


def _has_opened(opening: asyncio.Task[Session]) -> bool:
    return not opening.cancelled() and opening.exception() is None


def _is_usable(opening: asyncio.Task[Session], since: float = 0) -> bool:
    """And busy, or used since then."""
    if not _has_opened(opening):
        return False
    session = opening.result()
    return not session.is_lost and (not session.is_idle or session.used_at > since)
