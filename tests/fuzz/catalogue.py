"""An upstream with a tool whose fields are read by rules, one whose fields are only recorded, and one with neither."""

from gateway.core.http.request import Endpoint, HttpApi
from gateway.core.http.resource import ResourceTemplate
from gateway.core.http.routes import Router, parse_route
from gateway.core.model import Effect, Tool

_RULE_FIELDS = (("amount",), ("to", "id"))


def _tool(name):
    return Tool(name, Effect.IRREVERSIBLE, None)


PAY = Endpoint(
    _tool("pay"),
    template=ResourceTemplate.parse("{args.amount}_{args.to.id}", []),
    fields=(*_RULE_FIELDS, ("note",)),
    rule_fields=_RULE_FIELDS,
)
NOTE = Endpoint(_tool("note"), fields=(("id",), ("note",)))
PLAIN = Endpoint(_tool("plain"))

API = HttpApi(Router())
for route, endpoint in {"ANY /pay/{id}": PAY, "ANY /note/{id}": NOTE, "ANY /{rest*}": PLAIN}.items():
    API.router.add(parse_route(route), endpoint)
