"""A gateway that takes a provider's JWTs, in front of a scripted MCP upstream and the sample API."""

from dataclasses import dataclass

from tests.support.clients import Client
from tests.support.mcp_wire import RawClient, ScriptedUpstream
from tests.support.stack import ADMIN_EMAIL, CRM, Stack
from tests.support.token_provider import TokenProvider

GRANT = """personal_agent:
      tools: [files_read, files_write, files_whoami, crm_get_contact]
      delegation: [files:read, files:write, crm:read]"""
FILES = """
  files:
    mcp: SERVER
    organization: default
    tools:
      read: {effect: read}
      whoami: {effect: read, bind: {args.agent: agent.key}}
      write: {effect: write}
      export: {effect: read}
"""


def identity(provider, *lines, organization="default"):
    """One organization's entry under `identity:`."""
    return "\n    ".join([f"  {organization}:", f"oidc: {{issuer: '{provider.issuer}', client_id: remit}}", *lines, ""])


def file_with(server, *identities, more=""):
    return f"{CRM}{FILES.replace('SERVER', server.url)}{more}\nidentity:\n" + "\n".join(identities)


@dataclass
class Company:
    remit: Stack
    provider: TokenProvider
    server: ScriptedUpstream

    @property
    def admin(self):
        return self.remit.admin

    @property
    def mcp_url(self):
        return f"{self.remit.gateway.agents_url}/mcp"

    @property
    def agent_path(self):
        """That of the admin's personal agent, in the API."""
        return f"/agents/user:{self.admin.id}"

    def token(self, email=ADMIN_EMAIL, **changed):
        return self.provider.token(email, changed.pop("aud", self.mcp_url), **changed)

    def client(self, token=None, path="/mcp", node=None):
        """With a new token of the admin's, unless it is given one."""
        node = node or self.remit
        return RawClient(Client(node.http, node.agents_url, token or self.token()), path=path)

    async def read(self, token=None, **options):
        return await self.client(token, **options).call("files_read", {})

    async def count(self, table):
        return (await self.remit.sql(f"SELECT count(*) FROM {table}"))[0][0]
