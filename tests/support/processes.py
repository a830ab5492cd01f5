"""The real `remit` command, run in a folder as an operator would run it."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.support.clients import PASSWORD, Client, Person, eventually
from tests.support.stack import ADMIN_EMAIL, ANY_PORTS, plain_session

REMIT = (Path(sys.executable).with_name("remit"),)
PATIENCE = 120  # a first start may have to fetch PostgreSQL


async def until(look):
    """The first true value that the plain function `look` gives."""

    async def ask():
        return look()

    return await eventually(ask, PATIENCE)


def is_running(pid):
    """A zombie is not: a container may have no process that reaps orphans."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def postgres_pid(state_dir):
    """Of the embedded server, or None if it was stopped in good order."""
    with suppress(FileNotFoundError, IndexError):
        return int((state_dir / "postgres/data/postmaster.pid").read_text().split()[0])
    return None


def _heed_signals():
    """Tests that are run in the background would otherwise hand these down ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class Process:
    """Writes to files, so that it never blocks on a full pipe."""

    def __init__(self, command, folder, environment, stdin, outputs):
        self._out, self.err_file = outputs.with_suffix(".out"), outputs.with_suffix(".err")
        with self._out.open("wb") as out, self.err_file.open("wb") as err, tempfile.TemporaryFile() as typed:
            typed.write(stdin.encode(errors="surrogateescape"))
            typed.seek(0)
            self._child = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=typed, stdout=out, stderr=err, preexec_fn=_heed_signals
            )
        self.pid, self.signal = self._child.pid, self._child.send_signal

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self.err_file.read_text()

    @property
    def status(self):
        return self._child.poll()

    async def ended(self):
        await until(lambda: self.status is not None)
        return self

    async def stop(self):
        """Its exit status."""
        self._child.terminate()
        return (await self.ended()).status

    def ok(self):
        assert self.status == 0, self.err
        return self.out

    def complaint(self):
        """What it said as it failed, which must be words and not a traceback."""
        assert (self.status, self.out) == (1, ""), self.err
        assert "Traceback" not in self.err
        return self.err

    async def printed(self, pattern):
        return await self._awaiting(lambda: re.search(pattern, self.out))

    def events(self, event):
        lines = [json.loads(line) for line in self.err.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == event]

    async def logged(self, event):
        return (await self._awaiting(lambda: self.events(event)))[0]

    async def _awaiting(self, look):
        await until(lambda: look() or self.status is not None)
        assert look(), f"It ended with {self.status}:\n{self.out}\n{self.err}"
        return look()


class Serving:
    def __init__(self, process, http, listening):
        self.process, self.http = process, http
        self.agents_url, self.admin_url = f"http://{listening['agents']}", f"http://{listening['admin']}"
        self.monitoring = Client(http, f"http://{listening['metrics']}", None)

    def person(self, token):
        return Person(self.http, self.admin_url, self.agents_url, token)


class Host:
    """`folder` is the working directory. `command` and `environment` may be changed too."""

    def __init__(self, folder, outputs, http):
        self.folder, self.command, self.environment = folder, REMIT, dict(os.environ)
        self._outputs, self.http = outputs, http
        self._started = []

    @classmethod
    @asynccontextmanager
    async def opened(cls, folder, outputs=None):
        """What commands print is thrown away at the end, unless there is a folder for `outputs`."""
        with tempfile.TemporaryDirectory() as scratch:
            async with plain_session() as http:
                self = cls(folder, outputs or Path(scratch), http)
                try:
                    yield self
                finally:
                    await self._clean_up()

    @property
    def state_dir(self):
        return self.folder / ".remit"

    def write(self, catalogue="", database_url=None):
        database = f"database_url: '{database_url}'\n" if database_url else ""
        (self.folder / "remit.yaml").write_text(ANY_PORTS + database + textwrap.dedent(catalogue))

    def start(self, *arguments, stdin=""):
        outputs = self._outputs / str(len(self._started))
        self._started.append(Process([*self.command, *arguments], self.folder, self.environment, stdin, outputs))
        return self._started[-1]

    async def run(self, *arguments, stdin=""):
        return await self.start(*arguments, stdin=stdin).ended()

    async def init(self, *options, admin=ADMIN_EMAIL, password=PASSWORD):
        return await self.run("init", "--admin", admin, "--password-stdin", *options, stdin=f"{password}\n")

    async def found(self, organization="default"):
        """The first admin's token."""
        return json.loads((await self.init("--json", "--organization", organization)).ok())["token"]

    async def serve(self, *options):
        process = self.start("serve", *options)
        return Serving(process, self.http, await process.logged("listening"))

    async def _clean_up(self):
        await asyncio.gather(*(process.stop() for process in self._started))
        if postgres_pid(self.state_dir):  # left by a kill -9; the next command to leave stops it
            await self.run("migrate")
