"""Pinned definitions, and configuration for MCP clients."""

from pydantic import BaseModel

from gateway.admin.api.endpoint import Body, Endpoints
from gateway.admin.context import Context
from gateway.admin.values import AgentRef, Sha256, ToolName
from gateway.control import connections, definitions
from gateway.control.actor import Actor
from gateway.control.definitions import Definition, DefinitionInFull
from gateway.core.client_configuration import Configuration
from gateway.store.rows import Page

api = Endpoints()


class Acceptance(Body):
    sha256: Sha256


class OfUpstream(BaseModel, extra="forbid"):
    upstream: str | None = None


@api.add("GET /definitions")
async def list_definitions(actor: Actor) -> Page[Definition]:
    """List the pinned definitions, the changed ones first.

    Needs an operator.
    """
    return Page(await definitions.list_all(actor), None)


@api.add("GET /definitions/{tool}")
async def show_definition(actor: Actor, tool: ToolName) -> DefinitionInFull:
    """Show a pinned definition, and how the upstream's now differs.

    Needs an operator.
    """
    return await definitions.show(actor, tool)


@api.add("POST /definitions/{tool}/accept")
async def accept_definition(actor: Actor, tool: ToolName, body: Acceptance) -> Definition:
    """Pin the offered definition, if its hash is still this one.

    Needs an operator, and presence.
    """
    return await definitions.accept(actor, tool, body.sha256)


@api.add("GET /agents/{agent}/mcp-clients")
async def configure_clients(actor: Actor, context: Context, agent: AgentRef, query: OfUpstream) -> Page[Configuration]:
    """Get configuration for each well-known MCP client. It holds no secret."""
    return Page(await connections.configurations(actor, agent, context.agents_url, query.upstream), None)
