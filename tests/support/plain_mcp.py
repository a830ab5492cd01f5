"""An MCP upstream beside the sample catalogue, and plain calls to it, for tests whose subject is what people see."""

import pytest

from gateway.core.mcp import wire
from tests.mcp_peers import servers
from tests.support.stack import CRM

_FILES = """
  files:
    mcp: {url}
    tools:
      add: {{effect: read}}
      wipe: {{description: Wipes a disk for good.}}
      confirm_wipe: {{}}
"""
_META = {wire.META_VERSION: wire.MODERN_VERSION, wire.META_CAPABILITIES: {"elicitation": {}}}


@pytest.fixture(scope="session")
def fixture_url():
    with servers.fixture_server() as url:
        yield url


@pytest.fixture
async def mcp_agent(remit, fixture_url):
    await remit.reload(CRM + _FILES.format(url=fixture_url))
    tools = ["files_add", "files_wipe", "files_confirm_wipe", "crm_list_contacts"]
    return await remit.admin.agent(tools, ["files:read", "files:write", "crm:read"])


async def send(agent, method, path="/mcp", **params):
    """As a modern client."""
    headers = {"Accept": "application/json", "MCP-Protocol-Version": wire.MODERN_VERSION, "Mcp-Method": method}
    if name := params.get("name") or params.get("uri"):
        headers["Mcp-Name"] = name
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": _META}}
    return await agent.post(path, message, headers=headers)


async def call_tool(agent, name, **arguments):
    return await send(agent, "tools/call", name=name, arguments=arguments)


def approval_id(reply):
    return reply.ok()["result"]["_meta"]["remit/decision"]["approval"]["id"]


async def run_approved(admin, agent, name, **arguments):
    """The reply, once its outcome is on record."""
    asked = approval_id(await call_tool(agent, name, **arguments))
    (await admin.present("POST", f"/approvals/{asked}/approve")).ok()
    reply = await call_tool(agent, name, **arguments)
    await admin.outcome(reply)
    return reply
