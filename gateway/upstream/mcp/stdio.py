"""An MCP server as a child process: one message a line."""

import asyncio
import os
import signal
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from typing import Self

from gateway.catalogue.model import Program
from gateway.core.mcp import wire
from gateway.core.mcp.wire import Envelope
from gateway.upstream.http import Broken
from gateway.upstream.mcp.transport import Pending, Receiver

# The gateway's own environment holds the database's URL and every upstream's secret.
_INHERITED = ("HOME", "LANG", "PATH", "TMPDIR", "TZ")
_SECONDS_TO_END = 1


class Stdio:
    def __init__(self, child: Process, receiver: Receiver) -> None:
        self.version: str | None = None
        self._child, self._receiver = child, receiver
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, program: Program, variables: dict[str, str], receiver: Receiver, *, show_errors: bool) -> Self:
        """What a child writes to standard error may hold a secret, so it is shown only to someone who asks."""
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            child = await asyncio.create_subprocess_exec(
                *program.command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=None if show_errors else DEVNULL,
                cwd=program.folder,
                env=environment | variables,
                start_new_session=True,
                limit=wire.MAX_MESSAGE,
            )
        except OSError as error:
            raise Broken(f"its command could not be started: {error.strerror}") from None
        return cls(child, receiver)

    async def send(self, message: Envelope, pending: Pending) -> None:
        self._write(message)
        pending.request.on_sent()

    async def tell(self, message: Envelope) -> None:
        self._write(message)

    def listen(self) -> None:
        """It always does."""

    async def close(self) -> None:
        """Asks, then insists. The whole group goes, since `npx` and the like leave the work to a grandchild."""
        try:
            if self._child.stdin:
                self._child.stdin.close()
            for ending in (None, signal.SIGTERM):
                if ending and self._child.returncode is None:
                    self._signal(ending)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._child.wait(), _SECONDS_TO_END)
        finally:
            self._signal(signal.SIGKILL)
            self._reading.cancel()

    def _signal(self, ending: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, ending)

    def _write(self, message: Envelope) -> None:
        stdin = self._child.stdin
        if stdin is None or stdin.is_closing() or stdin.transport.get_write_buffer_size() > wire.MAX_MESSAGE:
            self._receiver.lost()
            raise Broken("its process does not read")
        stdin.write(wire.one_line(message) + b"\n")

    async def _read(self) -> None:
        with suppress(ValueError, OSError):  # a line past the limit
            while self._child.stdout and (line := await self._child.stdout.readline()):
                self._receiver.receive(line, None)
        self._receiver.lost()
