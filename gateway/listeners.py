"""The listening sockets, and serving on them."""

import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from gateway import logs
from gateway.catalogue.values import Address

Sockets = Mapping[str, socket.socket]  # by their names under `listen`

# No access log: it would hold queries.
OPTIONS: dict[str, Any] = {"access_log": None, "keepalive_timeout": 75, "auto_decompress": False}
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


@asynccontextmanager
async def serving(runner: web.AppRunner | web.ServerRunner, bound: socket.socket) -> AsyncIterator[None]:
    await runner.setup()
    try:
        await web.SockSite(runner, bound, backlog=_BACKLOG).start()
        yield
    finally:
        await runner.cleanup()
