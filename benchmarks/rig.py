"""The processes under measurement, all on loopback: the upstreams, a bare proxy for each, and Remit with its agents."""

import asyncio
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import long_trail, people, processes, wrk
from benchmarks.audit import Audit
from benchmarks.processes import free_ports as _free_ports
from gateway import app
from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue, LiveCatalogue
from gateway.cli.serving import with_database
from gateway.control import agents, credentials, host
from gateway.control.actor import Control
from gateway.core.model import MAX_CREDENTIAL_LIFE, CredentialKind
from gateway.core.reasons import Verdict
from gateway.core.tokens import TokenKind, mint

ADMIN, PASSWORD = "admin@example.com", secrets.token_hex()
FILE = """
listen: {{agents: "127.0.0.1:{port}", admin: "127.0.0.1:{admin_port}", metrics: "127.0.0.1:0"}}
upstreams:
  modern:
    mcp: {modern}/mcp/modern
    tools:
      lookup: {{effect: read}}
  legacy:
    mcp: {legacy}/mcp/legacy
    tools:
      lookup: {{effect: read}}
  crm:
    url: {crm}
    headers: {{Authorization: Bearer benchmark}}
    tools:
      get_contact: {{route: "GET /contacts/{{id}}"}}
      update_contact: {{route: "PATCH /contacts/{{id}}", effect: write}}
      delete_contact: {{route: "DELETE /contacts/{{id}}"}}
      pay: {{route: POST /payments, effect: write}}
      pay_with_rules:
        route: POST /ruled-payments
        effect: write
        limit: 100000/minute
        rules:
          - {{when: 'double(args.amount) > 50000.0', then: deny}}
          - {{when: '!(args.currency in ["eur", "usd"])', then: deny}}
          - {{when: 'args.account.startsWith("ext_") && delegator.role != "treasury"', then: step_up}}
      get_invoice: {{route: "GET /invoices/{{id}}", permission: "billing:read"}}
"""
UPSTREAMS = {
    "crm": ["benchmarks.upstream"],
    "modern": ["benchmarks.mcp_upstream", "modern"],
    "legacy": ["benchmarks.mcp_upstream", "legacy"],
}
TOOLS = [
    "crm_get_contact",
    "crm_update_contact",
    "crm_delete_contact",
    "crm_get_invoice",
    "crm_pay",
    "crm_pay_with_rules",
    "modern_lookup",
    "legacy_lookup",
]
DELEGATION = ["crm:read", "crm:write", "modern:read", "legacy:read"]
FILLER_TOOL = """      get_thing_{n}: {{route: "GET /things-{n}/{{id}}/parts"}}\n"""


@dataclass
class Rig:
    folder: Path
    bare_urls: dict[str, str]  # by upstream
    remit_url: str
    admin_url: str
    database_url: str
    genuine: Path
    forged: Path
    jwts: Path
    upstream_urls: dict[str, str]
    bare_pids: dict[str, int]
    supervisor: int
    postgres: int
    stop_gateway: Callable[[], None]
    audit: Audit

    def workers(self):
        return processes.family(self.supervisor)[1:]

    def turn(self, work, seconds):
        """Through Remit. It ends once the gateway is idle again and the trail is seen to hold every call."""
        credentials = self.forged if work.forged else self.jwts if work.with_jwts else self.genuine
        turn = wrk.drive(self.remit_url, work, credentials, seconds, work.refused)
        processes.settle(self.supervisor, self.postgres)
        if work.forged:
            self.audit.expect(None, 0, in_flight=0)
        else:
            self.audit.expect(Verdict.DENY if work.refused else Verdict.ALLOW, turn["replies"], work.connections)
        return turn

    def warm_up(self, work):
        """Until every agent has called, which opens its session with a legacy upstream."""
        seconds, agent_count = 1, len(self.genuine.read_text().split())
        while self.turn(work, seconds)["replies"] < agent_count and work.connections > 1:
            seconds *= 2

    def catch_up(self):
        """Sealing follows the calls by a few seconds, and must not fall in a baseline's turn."""

        async def until_sealed():
            owner = await long_trail.as_owner(self)
            await long_trail.until_sealed(owner)
            await owner.close()

        asyncio.run(until_sealed())
        processes.settle(self.supervisor, self.postgres)


@contextmanager
def started(agent_count, tool_count, upstreams=("crm",), people_count=0):
    """Of the upstreams, only those named are run."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="remit-bench-")))
        remit_port, admin_port, provider_port, *others = _free_ports(3 + 2 * len(UPSTREAMS))
        ports, bare_ports = (dict(zip(UPSTREAMS, others[first::2], strict=True)) for first in (0, 1))
        urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
        file = folder / "remit.yaml"
        filler = "".join(FILLER_TOOL.format(n=n) for n in range(tool_count - len(TOOLS)))
        issuer = f"http://127.0.0.1:{provider_port}"
        identity = people.IDENTITY.format(issuer=issuer, tools=TOOLS, delegation=DELEGATION)
        file.write_text(FILE.format(port=remit_port, admin_port=admin_port, **urls) + filler + identity)
        config = load(file)
        storage = stack.enter_context(app.storage(config.settings))

        genuine, forged = folder / "genuine", folder / "forged"
        genuine.write_text("\n".join(with_database(config, lambda database: _hire(database, config, agent_count))))
        forged.write_text("\n".join(mint(TokenKind.WORKLOAD).text for _ in range(agent_count)))

        log = stack.enter_context((folder / "log").open("w"))
        bare_pids = {}
        for name in upstreams:
            module, *options = UPSTREAMS[name]
            stack.enter_context(_serving(ports[name], log, module, ports[name], *options))
            bare = _serving(bare_ports[name], log, "benchmarks.bare", bare_ports[name], urls[name])
            bare_pids[name] = stack.enter_context(bare)
        gateway = stack.enter_context(ExitStack())
        supervisor = gateway.enter_context(_serving(remit_port, log, "gateway", "serve", "--config", file))
        _until_answering(remit_port)
        jwts = folder / "jwts"
        if people_count:
            key, audience = people.publish(folder / "provider", issuer), f"{config.settings.agents_url()}/mcp"
            serving_files = "--bind", "127.0.0.1", "--directory", folder / "provider"
            stack.enter_context(_serving(provider_port, log, "http.server", provider_port, *serving_files))
            emails = with_database(config, lambda database: people.add(database, people_count))
            tokens = [people.token(key, issuer, audience, email) for email in emails]
            people.show_once(remit_port, "/mcp/modern", tokens)
            jwts.write_text("\n".join(tokens))
        yield Rig(
            folder,
            {name: f"http://127.0.0.1:{bare_ports[name]}" for name in upstreams},
            f"http://127.0.0.1:{remit_port}",
            f"http://127.0.0.1:{admin_port}",
            storage.url,
            genuine,
            forged,
            jwts,
            urls,
            bare_pids,
            supervisor,
            int((config.settings.state_dir / "postgres/data/postmaster.pid").read_text().split()[0]),
            gateway.close,
            Audit(storage.url),
        )


async def _hire(database, config, count):
    """Through `control`, on one proof of presence; the API would hash the password for each agent."""
    founded = await host.found_organization(database, "default", ADMIN, PASSWORD)
    control = Control(database, LiveCatalogue(Catalogue(config.upstreams, ["default"])), config.settings.admin_url())
    admin = await (await control.actor(founded.token, [TokenKind.PERSON], "127.0.0.1")).proving(PASSWORD)
    minted = []
    for number in range(count):
        key = f"agent-{number}"
        await agents.register(admin, agents.Registration(key, DELEGATION, TOOLS))
        kind = CredentialKind.WORKLOAD
        minted.append((await credentials.mint(admin, key, kind, True, MAX_CREDENTIAL_LIFE, "benchmark")).token)
    return minted


def _until_answering(port):
    """The supervisor listens before its worker has started."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request("GET", "/")
        connection.getresponse().read()


def _serving(port, log, module, *arguments):
    return processes.serving(module, port, log, [sys.executable, "-m", module, *arguments])
