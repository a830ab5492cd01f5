"""The processes under measurement, all on loopback: the upstreams, a bare proxy for each, and Remit with its agents."""

import asyncio
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncpg

from benchmarks import people
from gateway import app
from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue, LiveCatalogue
from gateway.cli.serving import with_database
from gateway.control import agents, credentials, host
from gateway.control.actor import Control
from gateway.core.model import MAX_CREDENTIAL_LIFE, CredentialKind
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

    def recorded_allows(self):
        async def count():
            connection = await asyncpg.connect(self.database_url)
            try:
                return await connection.fetchval("SELECT count(*) FROM remit.trail WHERE verdict = 'allow'")
            finally:
                await connection.close()

        return asyncio.run(count())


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
        for name in upstreams:
            module, *options = UPSTREAMS[name]
            stack.enter_context(_serving(ports[name], log, module, ports[name], *options))
            stack.enter_context(_serving(bare_ports[name], log, "benchmarks.bare", bare_ports[name], urls[name]))
        stack.enter_context(_serving(remit_port, log, "gateway", "serve", "--config", file))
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


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _serving(port, log, module, *arguments):
    with subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], stderr=log) as process:
        try:
            while not _listens(port):
                if process.poll() is not None:
                    raise SystemExit(f"{module} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
