"""Configuration for an agent's MCP client."""

from aiohttp import web

from gateway.admin.pages.agent_frame import agent_of, render
from gateway.admin.pages.visit import Visit, signed_in
from gateway.control import connections
from gateway.control.actor import Actor
from gateway.core.model import upstream_of

routes = web.RouteTableDef()


@routes.get("/agents/{agent}/mcp")
@signed_in
async def configure_clients(visit: Visit, actor: Actor) -> web.Response:
    agent, chosen = await agent_of(visit, actor), visit.request.query.get("upstream")
    found = await connections.configurations(actor, agent.agent_key, visit.context.agents_url, chosen)
    upstreams = sorted(set(map(upstream_of, agent.tools)))
    return await render(visit, actor, agent, "agent_mcp.html", None, found=found, upstreams=upstreams, chosen=chosen)
