"""The agents' listener, which answers in Remit's words even when aiohttp cannot parse a request."""

from aiohttp import web

from gateway.core.reasons import Refusal
from gateway.limits import descriptors
from gateway.limits.connection import Connection
from gateway.limits.door import Terms
from gateway.limits.shedding import Limit
from gateway.proxy import refusals


class _AgentConnection(Connection):
    def refusal(self, refusal: Refusal) -> web.StreamResponse:
        return refusals.render(refusal.reason, refusal.detail)


def terms() -> Terms:
    return Terms(descriptors.agent_connections(), Limit.CONNECTIONS, _AgentConnection, descriptors.is_reserved)
