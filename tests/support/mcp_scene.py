"""A gateway in front of a scripted MCP upstream, with an agent."""

from dataclasses import dataclass

from tests.support.clients import Agent
from tests.support.mcp_wire import MODERN, RawClient, ScriptedUpstream
from tests.support.stack import UPSTREAM_SECRET, Stack

# `PLACE` stands for how the upstream is reached.
FILES = """
upstreams:
  files:
    PLACE
    tools:
      read: {effect: read}
      write: {effect: write}
      delete: {record: [order]}
      export: {effect: read}
      greeting: {prompt: greet}
      docs: {uri: "file:///docs/{path*}"}
      payroll: {uri: "file:///docs/payroll.txt"}
"""
DECLARED = ["files_read", "files_write", "files_delete", "files_greeting", "files_docs"]
DELEGATION = ["files:read", "files:write"]


def placed(catalogue, *lines):
    return catalogue.replace("PLACE", "\n    ".join(lines))


def over_http(server):
    return f"mcp: {server.url}", f"headers: {{Authorization: Bearer {UPSTREAM_SECRET}}}"


@dataclass
class Scene:
    remit: Stack
    server: ScriptedUpstream | None
    catalogue: str
    agent: Agent | None = None

    @property
    def admin(self):
        return self.remit.admin

    async def new_agent(self, tools=DECLARED, delegation=DELEGATION, **minting):
        return await self.admin.agent(tools, delegation, **minting)

    async def client(self, era=MODERN, agent=None, **options):
        return await RawClient.connected(agent or self.agent, era, **options)

    async def newest_decision(self):
        return (await self.admin.get("/decisions?limit=1")).ok()["items"][0]
