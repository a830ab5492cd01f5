"""No credential in an MCP call reaches the trail, and no upstream's answer passes for the gateway's."""

import pytest

from gateway.core import tokens
from gateway.core.http.fields import FieldPolicy
from gateway.core.http.request import Endpoint
from gateway.core.mcp import calls, wire
from gateway.core.mcp.messages import Message
from gateway.core.mcp.routes import McpRouter
from tests.core.reading import refusal

TOKEN = tokens.mint(tokens.TokenKind.WORKLOAD)


@pytest.mark.parametrize("underscore", ["_", "%5F"])
def test_a_credential_in_a_uri_is_refused_and_not_recorded(underscore):
    message = Message(1, wire.READ_RESOURCE, {"uri": f"docs://{TOKEN.text.replace('_', underscore)}"})
    api, wanted = calls.McpApi(McpRouter(), FieldPolicy(), 1000), calls.wanted_by(message)

    assert refusal(calls.describe, api, message, wanted, Endpoint(None), {}) == "ambiguous_request"
    assert wanted.path == f"docs://twa_{TOKEN.prefix}_[redacted]"


@pytest.mark.parametrize("members", [b'"result": {"_meta": %s}', b'"error": {"data": %s}'])
def test_remits_meta_is_dropped_though_another_key_is_not_utf8(members):
    [answer] = wire.envelopes_in(b'{"jsonrpc": "2.0", "id": 1, %s}' % (members % b'{"remit/decision": {}, "\xff": 1}'))

    calls.drop_remits_meta(answer)

    assert b"remit/" not in wire.encode(answer)


def test_an_errors_data_that_is_no_object_is_kept():
    answer = wire.error(1, "no", "remit/ is a word")

    calls.drop_remits_meta(answer)

    assert answer == wire.error(1, "no", "remit/ is a word")
