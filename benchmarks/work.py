"""The kinds of call: what is sent, and what must come back."""

import json
from dataclasses import dataclass, field, replace

from benchmarks.mcp_upstream import ANSWER, TOOL
from gateway.core.mcp import wire


@dataclass(frozen=True)
class Work:
    name: str
    title: str
    connections: int = 64
    upstream: str = "crm"
    method: str = "GET"
    path: str = "/crm/contacts/7"
    headers: dict[str, str] = field(default_factory=lambda: {"Accept": "application/json"})
    body: str = ""
    expected: str = ""  # every reply must hold it
    refused: bool = False
    forged: bool = False
    with_jwts: bool = False


def _order(size):
    line = {"sku": "A-1042", "quantity": 3, "price": 19.99, "note": "wrap it as a gift, please"}
    return json.dumps({"lines": [line] * (size // len(json.dumps(line)))})


def _tool_call(era, headers, **params):
    """wrk fills in the id and the session. Over MCP a refusal is HTTP 200 too, so each reply is read."""
    params = {"name": TOOL, "arguments": {"id": 7}, **params}
    return Work(
        f"mcp-{era}",
        f"MCP tools/call, {era} client and upstream",
        upstream=era,
        method="POST",
        path=f"/mcp/{era}",
        headers={"Accept": "application/json, text/event-stream", **headers},
        body=json.dumps({"jsonrpc": "2.0", "id": "{id}", "method": wire.CALL_TOOL, "params": params}),
        expected=ANSWER,
    )


_MODERN = _tool_call(
    "modern",
    {"MCP-Protocol-Version": wire.MODERN_VERSION, "Mcp-Method": wire.CALL_TOOL, "Mcp-Name": TOOL},
    _meta={wire.META_VERSION: wire.MODERN_VERSION, wire.META_CAPABILITIES: {}},
)
_PAYMENT = json.dumps({"amount": 1999, "currency": "eur", "account": "acct_7", "note": "order 1042"})

WORK = [
    Work("get", "GET, 64 connections"),
    Work("get-alone", "GET, 1 connection", connections=1),
    Work("patch-1k", "PATCH, 1 KB of JSON", method="PATCH", body=_order(1000)),
    Work("patch-100k", "PATCH, 100 KB of JSON", method="PATCH", body=_order(100_000)),
    Work("no-rules", "A payment", method="POST", path="/crm/payments", body=_PAYMENT),
    Work("rules", "Three rules and a limit", method="POST", path="/crm/ruled-payments", body=_PAYMENT),
    Work("refused", "Refused, and recorded", path="/crm/invoices/7", refused=True, expected="not_delegated"),
    Work("unauthenticated", "Unauthenticated", refused=True, forged=True, expected="unauthenticated"),
    _MODERN,
    _tool_call("legacy", {"MCP-Protocol-Version": wire.LEGACY_VERSIONS[0], "Mcp-Session-Id": "{session}"}),
    replace(_MODERN, name="mcp-jwt", title="MCP with JWTs", with_jwts=True),
]
BY_NAME = {work.name: work for work in WORK}
