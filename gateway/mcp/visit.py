"""One message at `/mcp` or `/mcp/<upstream>`, with who sent it."""

from contextlib import ExitStack
from functools import partial

from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from gateway.catalogue.model import Upstream
from gateway.core import tracing
from gateway.core.http.bodies import BodyKind, body_type
from gateway.core.http.json_body import size_when_read
from gateway.core.mcp import mirrors
from gateway.core.mcp.client import Client, read_client
from gateway.core.mcp.messages import Message, ProtocolError, read_message
from gateway.core.mcp.wire import Code
from gateway.core.model import Call, Surface
from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ruling, Ticket
from gateway.limits.shares import UNCOUNTED
from gateway.limits.shedding import Limit
from gateway.proxy.incoming import Incoming
from gateway.proxy.reading import parsing, read_body
from gateway.store.gate import Caller

MAX_MESSAGE = 32 * 2**20

_COPIES = 3  # as it came, as it is sent on, and in the upstream connection's buffer
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Visit(Struct):
    gate: Gate
    incoming: Incoming
    caller: Caller
    scope: str  # the one upstream that the path names, if it does
    message: Message
    client: Client
    size: int = 0

    def upstreams(self) -> list[Upstream]:
        catalogue, organization = self.gate.catalogue.current, self.caller.organization
        if not self.scope:
            return catalogue.upstreams_of(organization)
        upstream = catalogue.upstream(organization, self.scope)
        return [upstream] if upstream else []

    async def judge_caller(self, flaw: Refusal | None = None) -> Ruling:
        """For a message that calls no tool of an upstream's."""
        call = self.bare_call(Surface.MCP_GATEWAY, flaw)
        if flaw is None:
            call = replace(call, session_id=self.incoming.session_id())
        return await self.gate.judge(Ticket(self.caller, call, self.incoming.connected))

    def bare_call(self, surface: Surface, flaw: Refusal | None = None) -> Call:
        return self.incoming.bare_call(surface, flaw=flaw)

    async def read(self) -> None:
        """Fills in `message` and `client`, as far as they can be read. Raises Refusal."""
        incoming = self.incoming
        _require_plain_post(incoming)
        upstreams = self.upstreams() if self.scope else []
        if self.scope and not upstreams:
            detail = "Connect to /mcp, or to /mcp/ and an upstream's name."
            raise ProtocolError(Code.INVALID_REQUEST, detail, status=404, reason=Reason.UNKNOWN_UPSTREAM)
        limit = upstreams[0].api.max_body if upstreams else MAX_MESSAGE
        with ExitStack() as spool:
            body = await read_body(incoming, self.caller, self.gate, Surface.MCP, limit, spool)
            self.size = len(body)
            incoming.claim.hold(Limit.MEMORY, "message", _COPIES * self.size)
            content = body[:]
        if self.size > UNCOUNTED:
            incoming.claim.hold(Limit.MEMORY, "values", size_when_read(content))
        self.message = await parsing(incoming, self.size, partial(read_message, content))
        # The header may be that of a proxy between, and `_meta` is always the caller's own.
        incoming.traceparent = tracing.traceparent(self.message.meta.get(tracing.TRACEPARENT)) or incoming.traceparent
        header = incoming.header
        self.client = read_client(self.message, header("MCP-Protocol-Version"), header("Mcp-Session-Id"))
        mirrors.require_agreement(self.message, header, required=self.client.is_modern and self.message.is_request)
        incoming.session_id()


def _require_plain_post(incoming: Incoming) -> None:
    if incoming.flaw:
        raise incoming.flaw
    if "?" in incoming.target:
        raise ambiguous("The MCP endpoint takes no query. Send the credential only in a header.")
    if (origin := incoming.header("Origin")) is not None and not _is_own(origin, incoming):
        raise ProtocolError(Code.INVALID_REQUEST, "Pages of another origin may not call this gateway.", status=403)
    typed = body_type(incoming.header("Content-Type"))
    is_json = typed.kind is BodyKind.JSON and typed.stable_name.partition(";")[0].strip().lower() == "application/json"
    if not (is_json and typed.is_utf8 and incoming.header("Content-Encoding") in (None, "identity")):
        raise ProtocolError(Code.INVALID_REQUEST, "Send application/json in UTF-8, uncompressed.", status=415)


def _is_own(origin: str, incoming: Incoming) -> bool:
    """Not by the Host header, which a page that has rebound its own name would match."""
    try:
        url = URL(origin).origin()
    except ValueError:
        return False
    return url == URL(incoming.site.agents_url).origin() if incoming.site.agents_url_is_set else url.host in _LOOPBACK
