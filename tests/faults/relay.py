"""A TCP relay in front of one PostgreSQL server, which can lose the reply to a write."""

import asyncio
from contextlib import asynccontextmanager


class Relay:
    def __init__(self, socket_path):
        self.socket_path, self.ends = socket_path, set()
        self.wanted, self.was_cut = None, asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def opened(cls, socket_path):
        self = cls(socket_path)
        server = await asyncio.get_running_loop().create_server(lambda: _GatewayEnd(self), "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        try:
            yield self
        finally:
            server.close()
            for end in list(self.ends):
                end.transport.abort()

    async def cut_reply_to(self, wanted):
        """The next message that holds these bytes reaches the server, whose answer breaks the connection."""
        self.was_cut.clear()
        self.wanted = wanted
        await self.was_cut.wait()


class _GatewayEnd(asyncio.Protocol):
    def __init__(self, relay):
        self.relay, self.server, self.is_doomed = relay, None, False
        self._early = b""

    def connection_made(self, transport):
        self.transport = transport
        self.relay.ends.add(self)
        self._joining = asyncio.create_task(self._join())

    async def _join(self):
        loop = asyncio.get_running_loop()
        try:
            self.server, _ = await loop.create_unix_connection(lambda: _ServerEnd(self), str(self.relay.socket_path))
        except OSError:
            self.transport.abort()
        else:
            self.server.write(self._early)

    def data_received(self, data):
        if self.relay.wanted and self.relay.wanted in data:
            self.relay.wanted, self.is_doomed = None, True
        if self.server is None:
            self._early += data
        elif not self.server.is_closing():
            self.server.write(data)

    def connection_lost(self, error):
        self.relay.ends.discard(self)
        self._joining.cancel()
        if self.server:
            self.server.close()
        if self.is_doomed:
            self.relay.was_cut.set()


class _ServerEnd(asyncio.Protocol):
    def __init__(self, gateway):
        self._gateway = gateway

    def data_received(self, data):
        if self._gateway.is_doomed:
            self._gateway.transport.abort()
        elif not self._gateway.transport.is_closing():
            self._gateway.transport.write(data)

    def connection_lost(self, error):
        self._gateway.transport.close()
