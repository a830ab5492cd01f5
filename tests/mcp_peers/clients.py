"""Five official clients behind one interface.

Each SDK runs in a sidecar process, started once and shared by the tests. A socket to it is one MCP session, and
carries lines of JSON: `{id, do, with}` or `{cancel}` one way; `{id, result}`, `{id, error}` or `{event, params}` back.
"""

import asyncio
import atexit
import itertools
import json
import sys
from contextlib import ExitStack, asynccontextmanager
from functools import cache

from tests.mcp_peers import installs
from tests.mcp_peers.servers import HERE, PATIENCE, listening

CLIENTS = ("python-modern", "python-legacy", "python-1", "typescript-1", "typescript-2")
MODERN_CLIENTS = ("python-modern", "typescript-2")  # they fall back when the server is old

_sidecars = ExitStack()
atexit.register(_sidecars.close)


class ClientError(Exception):
    """What the SDK raised. `code` is a JSON-RPC error's; `status` is HTTP's, where the SDK gives it away."""

    def __init__(self, message, code=None, data=None, status=None):
        super().__init__(message)
        self.code, self.data, self.status = code, data, status


class Session:
    """`progress`, `logs` and `elicitations` gather the params of what the server sent."""

    def __init__(self, reader, writer):
        self.version = self.capabilities = None
        self.progress, self.logs, self.elicitations = [], [], []
        self._writer, self._ids, self._waiting = writer, itertools.count(), {}
        self._reading = asyncio.create_task(self._read(reader))

    async def list_tools(self):
        return (await self._ask("list_tools"))["tools"]

    async def call(self, name, arguments=None):
        """Cancelling this cancels the call, in the SDK's own way."""
        return await self._ask("call", name=name, arguments=arguments or {})

    async def read_resource(self, uri):
        return await self._ask("read_resource", uri=uri)

    async def get_prompt(self, name, arguments=None):
        return await self._ask("get_prompt", name=name, arguments=arguments or {})

    async def set_log_level(self, level):
        """For legacy sessions. Modern clients send their `log_level` with each call."""
        await self._ask("set_log_level", level=level)

    async def _ask(self, action, **parameters):
        number = next(self._ids)
        answered = self._waiting[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "do": action, "with": parameters})
        try:
            await asyncio.wait([answered, self._reading], timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not answered.done():
                self._send({"cancel": number})
        assert answered.done(), f"The client gave no answer to {action}."
        if "error" in (answer := answered.result()):
            raise ClientError(**answer["error"])
        return answer["result"]

    def _send(self, message):
        self._writer.write(json.dumps(message).encode() + b"\n")

    async def _read(self, reader):
        async for line in reader:
            message = json.loads(line)
            if "event" in message:
                getattr(self, message["event"]).append(message["params"])
            else:
                self._waiting.pop(message["id"]).set_result(message)

    async def _close(self):
        """The sidecar hangs up once it has ended the session."""
        self._writer.write_eof()
        try:
            await asyncio.wait_for(self._reading, PATIENCE)
        finally:
            self._writer.close()


@asynccontextmanager
async def connect(client, url, token=None, answer=None, log_level="debug"):
    """With an `answer`, such as `{"action": "decline"}`, the client declares elicitation by form and by URL."""
    port = _sidecar_port(client if client == "python-1" else client.partition("-")[0])
    session = Session(*await asyncio.open_connection("127.0.0.1", port, limit=2**26))
    try:
        opened = await session._ask("connect", client=client, url=url, token=token, answer=answer, level=log_level)
        session.version, session.capabilities = opened["version"], opened["capabilities"]
        yield session
    finally:
        await session._close()


@cache
def _sidecar_port(runtime):
    if runtime == "typescript":
        command = [installs.node(), HERE / "sidecars/typescript.cjs"]
        return _sidecars.enter_context(listening(command, {"NODE_PATH": installs.node_modules()}))
    python = installs.old_python() if runtime == "python-1" else sys.executable
    return _sidecars.enter_context(listening([python, HERE / "sidecars/python.py"], {}))
