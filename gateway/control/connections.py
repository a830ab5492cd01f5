"""Ready configuration for an agent's MCP client."""

from gateway.control import agents
from gateway.control.actor import Actor
from gateway.control.errors import NotFound
from gateway.core import client_configuration
from gateway.core.client_configuration import Configuration


async def configurations(actor: Actor, id_or_key: str, gateway_url: str, upstream: str | None) -> list[Configuration]:
    agent = await agents.show(actor, id_or_key)
    if upstream and not actor.control.catalogue.current.upstream(actor.organization.name, upstream):
        raise NotFound("upstream")
    return client_configuration.for_every_client(gateway_url, agent.agent_key, upstream)
