"""Sends a request to an HTTP upstream exactly as given, with the upstream's secret, and a write at most once.

This stands on aiohttp's connector, writer and parser, not on its ClientSession. A session requotes URLs, adds
headers, keeps cookies, follows redirects and repeats a PUT or a DELETE, and is a third of what a call costs.
"""

import asyncio
import re
from collections.abc import AsyncIterable, Callable
from functools import lru_cache

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage, StreamWriter
from aiohttp.streams import EofStream
from multidict import CIMultiDict, istr
from yarl import URL

from gateway.catalogue.model import Server
from gateway.catalogue.tls import Tls
from gateway.core.http.headers import Headers
from gateway.core.http.routes import SAFE_METHODS
from gateway.core.model import Effect
from gateway.upstream import identity_tokens
from gateway.upstream.connections import Pool, new_connector
from gateway.upstream.errors import Broken, NoSecret
from gateway.upstream.keyring import Keyring
from gateway.upstream.secret_files import SecretFiles

__all__ = ["Broken", "HttpClient", "NoSecret", "Reply"]

Body = bytes | AsyncIterable[bytes] | None

_MAX_TOKEN_REPLY = 2**18
_ASKING_FOR_TOKEN = [
    ("content-type", "application/x-www-form-urlencoded"),
    ("accept", "application/json"),
    ("accept-encoding", "identity"),
    ("user-agent", "remit"),
]
_INTERIM = frozenset(range(100, 200)) - {101}
_SELDOM_WITH_BODY = frozenset({*SAFE_METHODS, "DELETE"})
# How JSON, a form and multipart open: not with a method, or with no space after it.
_NO_REQUEST_LINE = re.compile(rb"[{\[]|[!-~]++\Z|--[!-~]++\r\n")
_FAILURES = (aiohttp.ClientError, HttpProcessingError, EofStream, OSError)


class _Place:
    """One URL under one TLS identity, so that no call rides on a connection that another identity opened."""

    def __init__(self, server: Server, connector: aiohttp.TCPConnector) -> None:
        url, loop = URL(server.url, encoded=True), asyncio.get_running_loop()
        try:
            request = aiohttp.ClientRequest("GET", url, loop=loop, ssl=server.tls.context() if server.tls else True)
        except ValueError as error:
            raise NoSecret(str(error)) from None
        self.host, self.base_path = request.headers["Host"], url.raw_path.removeprefix("/")
        # An upstream may close an idle connection just as it is reused. A read is then sent again. A write
        # cannot be, so it takes only a connection that was in use a moment ago, or for the gravest a new one.
        self.repeating, self.once, self.fresh = (Pool(connector, request, seconds) for seconds in (15, 1, 0))


class Reply:
    """Holds its connection until it is closed."""

    __slots__ = ("_connection", "_content", "_pool", "_upload", "headers", "phrase", "status")

    def __init__(
        self,
        message: RawResponseMessage,
        content: aiohttp.StreamReader,
        connection: Connection,
        pool: Pool,
        upload: asyncio.Task[bool] | None,
    ) -> None:
        self._connection: Connection | None = connection
        self._pool, self._content, self._upload = pool, content, upload
        self.status, self.phrase, self.headers = message.code, message.reason, message.headers

    def whole(self) -> bytes | None:
        """The body, if all of it has already come."""
        content = self._content
        return content.read_nowait() if content.is_eof() and not content.exception() else None

    async def read(self) -> bytes:
        """The next piece of the body, and nothing at its end. Raises Broken."""
        try:
            return await self._content.readany()
        except _FAILURES as error:
            raise Broken from error

    def close(self) -> None:
        """The connection is used again only if both the request and the reply went over it whole."""
        if (connection := self._connection) is None:
            return
        upload, transport, self._connection = self._upload, connection.transport, None
        sent = upload is None or (upload.done() and not upload.cancelled() and upload.result())
        if sent and self._content.at_eof() and transport and not transport.get_write_buffer_size():
            self._pool.keep(connection)
        else:
            _discard(connection, upload)


class HttpClient:
    def __init__(self) -> None:
        self._connector = new_connector()
        self._loop = asyncio.get_running_loop()
        self._places: dict[tuple[str, Tls | None], _Place] = {}
        self.secret_files = SecretFiles()
        self.identity_tokens = identity_tokens.IdentityTokens()
        self._keyring = Keyring(self.secret_files, self._ask_for_token)

    async def send(
        self,
        server: Server,
        effect: Effect,
        method: str,
        target: str,
        headers: Headers,
        body: Body,
        on_connected: Callable[[], None],
    ) -> Reply:
        """Returns when the reply's headers have come. Until `on_connected`, nothing has gone out. Raises Broken.

        A body that streams is sent in chunks, unless `headers` give its length.
        """
        if (place := self._places.get((server.url, server.tls))) is None:
            place = self._places[server.url, server.tls] = _Place(server, self._connector)
        outgoing = CIMultiDict([("Host", place.host), *[(_spelled(name), value) for name, value in headers]])
        outgoing.update(server.secret_headers)
        if server.attestation:
            outgoing[identity_tokens.HEADER.title()] = self.identity_tokens.vouching_for(headers, server.attestation)
        if isinstance(body, bytes) or (body is None and method not in SAFE_METHODS):
            outgoing["Content-Length"] = str(len(body or b""))
        elif body and "Content-Length" not in outgoing:
            outgoing["Transfer-Encoding"] = "chunked"
        path = f"/{place.base_path}{target}" if place.base_path else f"/{target.removeprefix('/')}"
        line = f"{method} {path} HTTP/1.1"

        may_repeat = effect is Effect.READ and body is None and method in SAFE_METHODS
        pool = place.repeating if may_repeat else place.fresh if effect is Effect.IRREVERSIBLE else place.once
        if body and (method in _SELDOM_WITH_BODY or pool is place.fresh or _could_be_a_request(body)):
            # Some servers leave a body unread, and would take it for a next request that nobody has judged.
            outgoing["Connection"], pool = "close", place.fresh
        access, may_renew = server.access, may_repeat
        while True:
            if access:
                outgoing.update(await self._keyring.headers(access))
            connection = pool.take() or await pool.open()
            on_connected()
            try:
                reply = await self._exchange(connection, pool, line, outgoing, body)
            except _FAILURES as error:
                if not (may_repeat and isinstance(error, aiohttp.ClientConnectionError)):
                    raise Broken from error
                may_repeat, pool = False, place.fresh
                continue
            if reply.status == 401 and access and access.oauth:
                self._keyring.drop_token(access, outgoing["Authorization"])
                if may_renew:
                    reply.close()
                    may_renew = False
                    continue
            return reply

    async def close(self) -> None:
        self._keyring.close()
        for place in self._places.values():
            place.repeating.close()
            place.once.close()
        await self._connector.close()

    async def _ask_for_token(self, server: Server, form: bytes) -> tuple[int, bytes]:
        reply = await self.send(server, Effect.IRREVERSIBLE, "POST", "", _ASKING_FOR_TOKEN, form, lambda: None)
        try:
            body = b""
            while len(body) <= _MAX_TOKEN_REPLY and (piece := await reply.read()):
                body += piece
            return reply.status, body
        finally:
            reply.close()

    async def _exchange(
        self, connection: Connection, pool: Pool, line: str, headers: CIMultiDict[str], body: Body
    ) -> Reply:
        upload, protocol = None, connection.protocol
        try:
            if protocol is None:
                raise Broken
            protocol.set_response_params(
                skip_payload=line.startswith("HEAD "), read_until_eof=True, auto_decompress=False, max_field_size=65536
            )
            writer = StreamWriter(protocol, self._loop)
            await writer.write_headers(line, headers)
            # They have not gone out yet. So a batch's calls are all prepared first and then all written, which costs
            # a tenth less than going to the kernel and back for each.
            await asyncio.sleep(0)
            if body is None:
                writer.send_headers()
            elif isinstance(body, bytes):
                await writer.write(body, drain=False)
            else:
                # Beside the reply, which may come before the upstream has read it all.
                writer.chunked = "Transfer-Encoding" in headers
                upload = asyncio.create_task(_stream(body, writer))
            message, content = await protocol.read()
            while message.code in _INTERIM:
                message, content = await protocol.read()
            if message.code < 200:  # a switch of protocol that nobody asked for, or no status at all
                raise Broken
            return Reply(message, content, connection, pool, upload)
        except BaseException:
            _discard(connection, upload)
            raise


@lru_cache(maxsize=1024)
def _spelled(name: str) -> istr:
    """As servers are used to seeing it, and with its hash at hand."""
    return istr(name.title())


def _could_be_a_request(body: Body) -> bool:
    return not (isinstance(body, bytes) and _NO_REQUEST_LINE.match(body))


async def _stream(body: AsyncIterable[bytes], writer: StreamWriter) -> bool:
    """Whether all of it went out. If not, the connection is ended, so that the upstream cannot think that it did."""
    try:
        writer.send_headers()
        async for piece in body:
            await writer.write(piece)
        await writer.write_eof()
    except Exception:
        if writer.transport:
            writer.transport.abort()
        return False
    return True


def _discard(connection: Connection, upload: asyncio.Task[bool] | None) -> None:
    if upload:
        upload.cancel()
    if transport := connection.transport:
        transport.abort()  # `close` would go on sending what is buffered
    connection.close()
