"""A whole gateway in the test's own event loop, on real sockets."""

import secrets
import textwrap
from contextlib import asynccontextmanager

import aiohttp

from gateway import app
from gateway.catalogue.load import load
from gateway.control import host
from gateway.store import migrate, organizations
from tests.support.clients import PASSWORD, Client, Person
from tests.support.postgres import connected

ADMIN_EMAIL = "admin@example.com"
UPSTREAM_SECRET = "upstream-secret-7f3a"
ANY_PORTS = "listen: {agents: '127.0.0.1:0', admin: '127.0.0.1:0', metrics: '127.0.0.1:0'}\n"

CRM = f"""
upstreams:
  crm:
    url: UPSTREAM/v1
    organization: default
    headers:
      Authorization: Bearer {UPSTREAM_SECRET}
    refuse:
      - GET /debug/{{rest*}}
    tools:
      list_contacts:
        route: GET /contacts
      get_contact:
        route: GET /contacts/{{id}}
      update_contact:
        route: PATCH /contacts/{{id}}
        effect: write
        record: [name]
      delete_contact:
        route: DELETE /contacts/{{id}}
      refund:
        route: POST /refunds
        permission: billing:refund
        resource: "{{args.charge}}"
        record: [amount]
      upload:
        route: ["PUT /files/{{path*}}", POST /files]
        effect: write
      export:
        route: GET /export
"""


def plain_session():
    """Adds nothing to a request and takes nothing from a reply."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        timeout=aiohttp.ClientTimeout(total=60),
    )


class Stack:
    """`admin` is the first admin. A second stack on the same database is a second node, and has none."""

    def __init__(self, file, database_url, upstream_url):
        self.file = file
        self.database_url = database_url
        self._upstream_url = upstream_url

    @classmethod
    @asynccontextmanager
    async def started(cls, folder, database_url, catalogue, upstream_url):
        self = cls(folder / f"remit-{secrets.token_hex(3)}.yaml", database_url, upstream_url)
        self.write(catalogue)
        async with app.running(load(self.file), app.Storage(database_url)) as gateway, plain_session() as http:
            self.gateway, self.http = gateway, http
            self.agents_url, self.admin_url, self.metrics_url = (
                f"http://127.0.0.1:{gateway.ports[name]}" for name in ("agents", "admin", "metrics")
            )
            self.stranger = Client(http, self.agents_url, None)
            self.admin = None if await organizations.everyone(gateway.database) else await self.found("default")
            yield self

    def write(self, catalogue):
        self.file.write_text(ANY_PORTS + textwrap.dedent(catalogue).replace("UPSTREAM", self._upstream_url))

    async def reload(self, catalogue):
        self.write(catalogue)
        await self.gateway.reload(self.file)

    async def found(self, organization, email=None):
        """A new organization's first admin."""
        email = email or (ADMIN_EMAIL if organization == "default" else f"admin@{organization}.example.com")
        founded = await host.found_organization(self.gateway.database, organization, email, PASSWORD)
        admin = Person(self.http, self.admin_url, self.agents_url, founded.token, email=email, role="admin")
        admin.id = (await admin.get("/me")).ok()["id"]
        return admin

    def as_owner(self):
        return connected(self.database_url, server_settings={"search_path": "remit"})

    @asynccontextmanager
    async def as_weak_role(self):
        async with connected(**(await migrate.prepare(self.database_url)).service.arguments) as connection:
            yield connection

    async def sql(self, query, *arguments):
        """As the owner, who sees every organization."""
        async with self.as_owner() as connection:
            return await connection.fetch(query, *arguments)

    async def metrics(self):
        return (
            await Client(self.http, self.metrics_url, None).get("/metrics", headers={"Accept-Encoding": "identity"})
        ).body.decode()
