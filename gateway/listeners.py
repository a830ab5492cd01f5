"""The listening sockets, and serving on them."""

import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache

from aiohttp import web

from gateway import logs
from gateway.catalogue.model import LiveCatalogue
from gateway.catalogue.tls import Tls
from gateway.catalogue.values import Address
from gateway.limits.door import Door, Terms

Sockets = Mapping[str, socket.socket]  # by their names under `listen`

_BACKLOG = 1024


class CannotListen(Exception):
    pass


def bind(name: str, address: Address, *, shared: bool = False) -> socket.socket:
    """If it is `shared`, `another_like` can open more sockets on its port."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        bound = socket.socket(family)
        try:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                bound.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            bound.bind((address.host, address.port))
            if shared:
                # Only after binding, or this would quietly join another gateway on the same port.
                bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            bound.listen(_BACKLOG)
        except OSError:
            bound.close()
            raise
    except OSError as error:
        where = f"{address.host}:{address.port}"
        raise CannotListen(f"Cannot listen on {where} ({error.strerror}). Set listen.{name} in the file.") from None
    return bound


def another_like(shared: socket.socket) -> socket.socket:
    """The kernel spreads new connections over all the sockets on one port."""
    return socket.create_server(shared.getsockname(), family=shared.family, backlog=_BACKLOG, reuse_port=True)


def ports(sockets: Sockets) -> dict[str, int]:
    return {name: bound.getsockname()[1] for name, bound in sockets.items()}


def announce(sockets: Sockets) -> None:
    logs.info("listening", **{name: ":".join(map(str, bound.getsockname()[:2])) for name, bound in sockets.items()})


def renewing_tls(name: str, catalogue: LiveCatalogue) -> ssl.SSLContext:
    """Each handshake presents the certificate that was last loaded for this listener."""
    context_for = lru_cache(maxsize=1)(Tls.server_context)

    def choose(connection: ssl.SSLObject | ssl.SSLSocket, server_name: str | None, _: object) -> None:
        connection.context = context_for(catalogue.current.certificates[name])

    first = context_for(catalogue.current.certificates[name])
    first.sni_callback = choose  # called even if the client names no server
    return first


@asynccontextmanager
async def serving(
    runner: web.AppRunner | web.ServerRunner, bound: socket.socket, terms: Terms, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    await runner.setup()
    assert runner.server  # noqa: S101
    async with Door(runner.server, bound, terms, tls).opened() as door:
        try:
            yield
        finally:
            door.close()
            await runner.cleanup()
