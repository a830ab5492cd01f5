"""The calls that agents make. Each has a mark of its own, and goes into the ledger."""

import itertools
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.core.mcp.wire import META_CAPABILITIES, META_VERSION, MODERN_VERSION
from tests.faults import wire
from tests.faults.cluster import ORGANIZATIONS
from tests.faults.ledger import Call, Complaint, reply_to, traceparent

ALLOWED = "allowed"
MIXED = ("read",) * 10 + ("write",) * 6 + ("mcp_read", "mcp_write", "mcp_lookup", "trespass")
_META = {META_VERSION: MODERN_VERSION, META_CAPABILITIES: {}}
_CONTACTS = 50


@dataclass(frozen=True)
class Grant:
    """What a narrowing takes away: a credential in one session, for these kinds of call."""

    organization: str
    token: str
    session: str | None = None
    kinds: tuple[str, ...] = MIXED
    id: int = field(default_factory=itertools.count(1).__next__)


class Answer(NamedTuple):
    result: str
    is_decided: bool
    approval: str | None = None


class Calls:
    def __init__(self, ledger):
        self.decided = 0
        self._ledger, self._marks = ledger, itertools.count(1)

    async def make(self, connection, grant, kind, charge=None):
        mark = next(self._marks)
        line, body, headers, expected = _worded(grant.organization, kind, mark, charge)
        headers += f"traceparent: {traceparent(mark)}\r\n"
        if grant.session:
            headers += f"Remit-Session: {grant.session}\r\n"
        sent_at = time.monotonic()
        reply = await connection.exchange(wire.request(line, grant.token, body, headers))
        decision = reply.header("remit-decision") if reply else None
        result, approval = _read(reply, kind)
        if result == ALLOWED and reply_to(mark).encode() not in reply.body:
            self._ledger.add(Complaint(f"call {mark} got a reply that was not its own: {reply.body[:200]}"))
        self.decided += bool(decision)
        self._ledger.add(Call(mark, grant.id, grant.organization, kind, expected, sent_at, result, decision))
        return Answer(result, bool(decision), approval)

    async def make_one(self, node, grant, kind, charge=None):
        """On a connection of its own."""
        with wire.Connection(node) as connection:
            return await self.make(connection, grant, kind, charge)


def refund_of(charge):
    return f'post /refunds {{"charge":"{charge}"}}'


def _worded(organization, kind, mark, charge):
    """The request's line, body and headers, and what the upstream should then note."""
    contact, change = str(mark % _CONTACTS), {"name": f"n{mark}"}
    path, changed = f"/contacts/{contact}", f'{{"name":"n{mark}"}}'
    match kind:
        case "read":
            return f"GET /{organization}{path}", None, "", f"get {path} "
        case "write":
            return f"PATCH /{organization}{path}", change, "", f"patch {path} {changed}"
        case "refund":
            return f"POST /{organization}/refunds", {"charge": charge}, "", refund_of(charge)
        case "trespass":
            (other,) = set(ORGANIZATIONS) - {organization}
            return f"GET /{other}{path}", None, "", "nothing"
        case "mcp_read":
            return *_tool_call(f"{organization}_read", {"id": contact}), f"get {path} "
        case "mcp_write":
            return *_tool_call(f"{organization}_write", {"id": contact, **change}), f"patch {path} {changed}"
        case "mcp_lookup":
            return *_tool_call(f"{organization}-mcp_lookup", change), f"lookup {changed}"


def _tool_call(name, arguments):
    params = {"name": name, "arguments": arguments, "_meta": _META}
    headers = f"Accept: application/json\r\nMCP-Protocol-Version: {MODERN_VERSION}\r\n"
    headers += f"Mcp-Method: tools/call\r\nMcp-Name: {name}\r\n"
    return "POST /mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers


def _read(reply, kind):
    """The result in a word, and the id of the approval that it asks for."""
    if reply is None:
        return "no_answer", None
    if reply.status == 200 and not kind.startswith("mcp"):
        return ALLOWED, None
    said = reply.json if reply.body.startswith(b"{") else {}
    if "result" in said:
        if not said["result"].get("isError"):
            return ALLOWED, None
        said = said["result"].get("_meta", {}).get("remit/decision", {})
    elif "jsonrpc" in said:
        said = said["error"].get("data", {}).get("remit/decision", {})
    return said.get("reason", f"status_{reply.status}"), said.get("approval", {}).get("id")
