"""One gateway with a catalogue made for one scenario, and the processes around it."""

import asyncio
import json
import resource
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import long_trail, processes
from benchmarks.wide import fleet
from benchmarks.wide.turns import caller
from gateway import app
from gateway.catalogue.load import load
from gateway.cli.serving import with_database

MOST_DECLARED = 64
_CRM_TOOLS = {
    "get_contact": {"route": "GET /contacts/{id}"},
    "update_contact": {"route": "PATCH /contacts/{id}", "effect": "write"},
    "delete_contact": {"route": "DELETE /contacts/{id}"},
    "get_invoice": {"route": "GET /invoices/{id}", "permission": "billing:read"},
}
_FILE_TOOLS = {
    "download": {"route": "GET /bytes/{count}"},
    "upload": {"route": "PUT /bytes", "effect": "write"},
    "follow": {"route": "GET /stream"},
    "wait": {"route": "GET /after/{milliseconds}"},
}


class Stage:
    def __init__(self, stack):
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="remit-bench-")))
        self.file, self.genuine = self.folder / "remit.yaml", self.folder / "genuine"
        self.log = stack.enter_context((self.folder / "log").open("w"))
        self.port, self.admin_port = processes.free_ports(2)
        self.remit_url, self.admin_url = _url(self.port), _url(self.admin_port)
        self.upstreams, self._declared = {}, {}

    def run(self, module, *arguments):
        """The URL of a module that serves on the port that it is given."""
        (port,) = processes.free_ports(1)
        self._stack.enter_context(self._serving(port, module, port, *arguments))
        return _url(port)

    def add(self, name, tools, organization="default", declared=MOST_DECLARED, **connection):
        """An upstream. Each agent of the organization declares its first tools."""
        self.upstreams[name] = {**connection, "organization": organization, "tools": tools}
        self._declared.setdefault(organization, []).extend(f"{name}_{tool}" for tool in list(tools)[:declared])

    def add_crm(self, name="crm", organization="default", url=None, size=0, declared=0, **connection):
        """With more tools, up to `size`."""
        url = url or self.run("benchmarks.upstream")
        more = range(size - len(_CRM_TOOLS))
        tools = _CRM_TOOLS | {f"get_thing_{n}": {"route": f"GET /things-{n}/{{id}}/parts"} for n in more}
        self.add(name, tools, organization, max(declared, len(_CRM_TOOLS)), url=url, **connection)
        return url

    def add_files(self):
        url = self.run("benchmarks.wide.files_upstream")
        self.add("files", _FILE_TOOLS, url=f"{url}/files")  # so that a bare proxy takes the same paths
        return url

    def prepare(self, agents, **other_organizations):
        """The database, with that many agents in the organization `default` and in each other."""
        self.write_file()
        config, sizes = load(self.file), {"default": agents, **other_organizations}
        self.database_url = self._stack.enter_context(app.storage(config.settings)).url
        self.tokens, self.credentials = with_database(
            config, lambda database: fleet.found(database, self.database_url, sizes, self._declared)
        )
        self.genuine.write_text("\n".join(self.credentials["default"]))

    def write_file(self, **settings):
        listen = {"agents": f"127.0.0.1:{self.port}", "admin": f"127.0.0.1:{self.admin_port}", "metrics": "127.0.0.1:0"}
        self.file.write_text(json.dumps({"listen": listen, "upstreams": self.upstreams, **settings}, indent=1))

    @contextmanager
    def serving(self):
        with self._serving(self.port, "gateway", "serve", "--config", self.file) as self.supervisor:
            # The port is open before a worker answers on it.
            with caller(self.remit_url, self.credentials["default"][0]) as call:
                call("GET", "/_remit/whoami").read()
            yield

    def start(self, agents, **other_organizations):
        self.prepare(agents, **other_organizations)
        self._stack.enter_context(self.serving())

    def listing(self, name, lines):
        """A file of credentials for wrk."""
        (self.folder / name).write_text("\n".join(lines))
        return self.folder / name

    def ask(self, query):
        async def as_owner():
            owner = await long_trail.as_owner(self)
            try:
                return await owner.fetchval(query)
            finally:
                await owner.close()

        return asyncio.run(as_owner())

    def worker(self):
        """Its folder under /proc."""
        return Path("/proc", str(processes.family(self.supervisor)[1]))

    def postgres(self):
        return int((self.folder / ".remit/postgres/data/postmaster.pid").read_text().split()[0])

    def settle(self):
        processes.settle(self.supervisor, self.postgres())

    def _serving(self, port, module, *arguments):
        return processes.serving(module, port, self.log, [sys.executable, "-m", module, *arguments])


@contextmanager
def staged():
    # Thousands of open calls take two descriptors each, and every process here inherits the limit.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**16), most))
    with ExitStack() as stack:
        yield Stage(stack)


def _url(port):
    return f"http://127.0.0.1:{port}"
