"""Two `remit serve` nodes that share a database, a catalogue and the signing keys."""

import json
from collections import Counter
from contextlib import asynccontextmanager

from benchmarks.processes import family
from tests.faults.signalling import kill
from tests.support.processes import Host, until
from tests.support.stack import ANY_PORTS

ORGANIZATIONS = ("north", "south")
UPSTREAM_TIMEOUT_SECONDS = 3

# Each organization has an HTTP upstream under its own name, and an MCP one.
_UPSTREAMS = """
  {organization}:
    url: {url}
    organization: {organization}
    timeout: {timeout}s
    tools:
      read: {{route: 'GET /contacts/{{id}}', description: Edition {edition}.}}
      write: {{route: 'PATCH /contacts/{{id}}', effect: write}}
      refund: {{route: POST /refunds}}
  {organization}-mcp:
    mcp: {url}/mcp
    organization: {organization}
    timeout: {timeout}s
    tools:
      lookup: {{effect: write, permission: '{organization}:write'}}
"""


class Node:
    """`serving` is None while it is down, since its ports may then be anybody's."""

    def __init__(self, name, host, workers):
        self.name, self.serving, self.process = name, None, None
        self._host, self._workers = host, workers
        self._logged, self._read_to = Counter(), 0

    @property
    def workers(self):
        return family(self.process.pid)[1:]

    async def start(self):
        if self.process:
            self.logged()
        serving = await self._host.serve("--config", f"{self.name}.yaml", "--workers", str(self._workers))
        self.serving, self.process, self._read_to = serving, serving.process, 0

    async def kill(self):
        self.serving = None
        await kill(self.process.pid)

    async def stop(self):
        self.serving = None
        status = await self.process.stop()
        assert status == 0, f"{self.name} drained, and ended with {status}"

    def logged(self):
        """How often it has logged each (level, event), over all its lives. Only the new lines are read."""
        with self.process.err_file.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                if line.endswith(b"\n"):
                    self._read_to += len(line)
                    said = json.loads(line) if line.startswith(b"{") else {"level": "error", "event": "not_json"}
                    self._logged[said["level"], said["event"]] += 1
        return self._logged

    async def logs_anew(self, level, event, cause):
        before = self.logged()[level, event]
        cause()
        await until(lambda: self.logged()[level, event] > before)


class Cluster:
    def __init__(self, host, upstream_url, workers):
        self.host, self._upstream_url, self._edition = host, upstream_url, 0
        self.nodes = [Node(name, host, workers) for name in ("node-1", "node-2")]
        self.admin_tokens = {}

    @classmethod
    @asynccontextmanager
    async def started(cls, folder, database_url, upstream_url, workers):
        folder.mkdir(mode=0o700)
        async with Host.opened(folder, outputs=folder) as host:
            host.environment["TMPDIR"] = str(folder)  # for what a killed node leaves behind
            host.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed gateway does not compile as it starts
            host.command = ("setsid", *host.command)  # or Linux would give it and the load one share of the cores
            self = cls(host, upstream_url, workers)
            host.write(database_url=database_url)
            for organization in ORGANIZATIONS:
                self.admin_tokens[organization] = await host.found(organization)
            self.write_catalogue()
            for node in self.nodes:
                shared = f"database_url: '{database_url}'\nkeys_dir: keys\ninclude: [catalogue.yaml]\n"
                (folder / f"{node.name}.yaml").write_text(f"{ANY_PORTS}{shared}state_dir: {node.name}\n")
                await node.start()
            yield self

    def write_catalogue(self, *, is_valid=True):
        """Each time another, that allows the same."""
        self._edition += 1
        fields = {"url": self._upstream_url, "timeout": UPSTREAM_TIMEOUT_SECONDS, "edition": self._edition}
        text = "upstreams:" + "".join(_UPSTREAMS.format(organization=each, **fields) for each in ORGANIZATIONS)
        (self.host.folder / "catalogue.yaml").write_text(text if is_valid else text.replace("effect:", "affect:"))
