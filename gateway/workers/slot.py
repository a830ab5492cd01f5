"""One worker's place. Its sockets outlast the worker, so that connections wait there for the replacement."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

from gateway import app, logs
from gateway.catalogue.model import Catalogue
from gateway.listeners import Sockets
from gateway.workers.channel import CLOSED, Briefing, Channel, open_channel

_POLL_SECONDS = 0.05
_ASK_EVERY_SECONDS = 0.25
_NOT_READY_AFTER_SECONDS = 5
_KILL_AFTER_SECONDS = 60  # of silence, or of draining
_LONGEST_PAUSE_SECONDS = 30


class CannotStart(Exception):
    pass


class Slot:
    def __init__(self, number: int, sockets: Sockets, gateway: app.Running, metrics_folder: Path) -> None:
        self._number = number
        self._sockets = sockets
        self._gateway = gateway
        self._metrics_folder = metrics_folder
        self._process: subprocess.Popen[bytes] | None = None
        self._given: Catalogue | None = None  # to the worker that lives now, if one does
        self._serving: Catalogue | None = None  # by that worker's own word
        self._heard_at: float | None = None  # from any worker here
        self._keeper = asyncio.create_task(self._keep_filled())

    @property
    def is_answering(self) -> bool:
        return self._serving is not None and time.monotonic() - (self._heard_at or 0) < _NOT_READY_AFTER_SECONDS

    async def started(self) -> None:
        while self._heard_at is None:
            if self._keeper.done():
                raise CannotStart("A worker could not start. The lines above say why; mend that, or drop --workers.")
            await asyncio.sleep(_POLL_SECONDS)

    async def caught_up(self) -> None:
        """Returns once no worker here can answer by an older catalogue."""
        while self._given is not None and self._serving is not self._gateway.catalogue.current:
            await asyncio.sleep(_POLL_SECONDS)

    async def drain(self) -> None:
        for bound in self._sockets.values():
            bound.close()
        self._keeper.cancel()
        await asyncio.wait([self._keeper])
        await self._ended()

    async def _keep_filled(self) -> None:
        """Gives up only if the first worker never answers."""
        pause = 0
        while True:
            try:
                await self._run_worker()
            except (*CLOSED, TimeoutError):
                pass
            except Exception:
                logs.exception("worker_failed", slot=self._number)
            if self._serving is not None:
                pause = 0  # it did start, so the next will, and a pause would only leave callers waiting
            self._serving = None
            status = await self._ended()
            self._given = None
            logs.warning("worker_ended", slot=self._number, status=status, pause=pause)
            if self._heard_at is None:
                return
            await asyncio.sleep(pause)
            pause = min(pause * 2 or 1, _LONGEST_PAUSE_SECONDS)

    async def _run_worker(self) -> None:
        """Leaving this closes the channel, which tells the worker to drain, just as the supervisor's death would."""
        gateway = self._gateway
        descriptors = {name: bound.fileno() for name, bound in self._sockets.items()}
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = process = self._spawn(theirs.fileno(), list(descriptors.values()))
        async with open_channel(ours) as channel:
            self._given = gateway.catalogue.current
            await self._ask(process, channel, Briefing(gateway.settings, gateway.login, self._given, descriptors))
            logs.info("worker_started", slot=self._number, pid=process.pid)
            while True:
                news = None if self._given is gateway.catalogue.current else gateway.catalogue.current
                self._given = gateway.catalogue.current
                await self._ask(process, channel, news)
                await asyncio.sleep(_ASK_EVERY_SECONDS)

    async def _ask(
        self, process: subprocess.Popen[bytes], channel: Channel, message: Briefing | Catalogue | None
    ) -> None:
        try:
            async with asyncio.timeout(_KILL_AFTER_SECONDS):
                await channel.send(message)
                await channel.receive()
        except TimeoutError:
            process.kill()
            raise
        self._serving, self._heard_at = self._given, time.monotonic()

    def _spawn(self, channel: int, listening: list[int]) -> subprocess.Popen[bytes]:
        # The embedded database's URL names its folder by a descriptor.
        database = map(int, re.findall(r"/proc/self/fd/(\d+)", self._gateway.login.dsn))
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "gateway.workers", self._metrics_folder, str(self._number), str(channel)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pass_fds=(channel, *listening, *database),
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # so that Ctrl-C reaches only the supervisor
        )

    async def _ended(self) -> int | None:
        """The worker's exit status. No other may start before then, since they would share the metrics' files."""
        if self._process is None:
            return None
        deadline = time.monotonic() + _KILL_AFTER_SECONDS
        while self._process.poll() is None:
            if time.monotonic() > deadline:
                self._process.kill()
            await asyncio.sleep(_POLL_SECONDS)
        return self._process.returncode
