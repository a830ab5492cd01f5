"""A request as it reached the agents' listener, and the `Remit-*` headers that an agent may send."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

from aiohttp import web

from gateway.catalogue.schema import MAX_HOLD_SECONDS
from gateway.core import tracing
from gateway.core.http import paths
from gateway.core.http.multipart import Content
from gateway.core.http.source import source_address
from gateway.core.model import Call, Finding, Surface
from gateway.core.reasons import Reason, Refusal, Verdict, ambiguous
from gateway.core.text import storable
from gateway.limits.shares import Claim

UUID_PATTERN = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

_FIRST_SEGMENT = re.compile(r"/([^/?]*)(.*)", re.DOTALL)
_HOST = re.compile(r"[\w.:\[\]-]{1,255}", re.ASCII)
_UUID = re.compile(UUID_PATTERN)
_SECONDS = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})?")
_MAX_RECORDED_PATH = 1000


@dataclass(frozen=True, slots=True)
class Site:
    agents_url: str
    agents_url_is_set: bool
    admin_url: str
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...]

    def approval_url(self, approval_id: object) -> str:
        return f"{self.admin_url}/approvals/{approval_id}"


class Incoming:
    __slots__ = ("body", "claim", "flaw", "headers", "name", "request", "site", "source", "target", "traceparent")
    claim: Claim  # once the caller is known and admitted

    def __init__(self, request: web.BaseRequest, site: Site) -> None:
        self.request, self.headers = request, request.headers
        self.site = site
        self.body: Content | None = None  # once it has been read whole
        forwarded_for = request.headers.getall("X-Forwarded-For", ())
        self.source = source_address(request.remote or "", forwarded_for, site.trusted_proxies)
        self.traceparent = tracing.traceparent(*request.headers.getall(tracing.TRACEPARENT, ()))
        found = _FIRST_SEGMENT.match(request.raw_path)
        self.name: str = found[1] if found else ""
        self.target: str = found[2] if found else ""
        # Found before the caller is known, and recorded once they are.
        self.flaw = None if found else ambiguous("The request names a whole URL. Send only a path.")

    def connected(self) -> bool:
        transport = self.request.transport
        return transport is not None and not transport.is_closing()

    def gateway_url(self) -> str:
        """Unless the file says, links name the host that the agent used: clients keep their key for no other."""
        host = self.request.headers.get("Host", "")
        if self.site.agents_url_is_set or not _HOST.fullmatch(host):
            return self.site.agents_url
        return f"{self.request.scheme}://{host}"

    def header(self, name: str) -> str | None:
        if name not in self.headers:
            return None
        first, *others = self.headers.getall(name)
        if others:
            raise ambiguous(f"The header {name} is given twice.")
        return first

    def session_id(self) -> str | None:
        named = self.header("Remit-Session")
        if named is not None and not _UUID.fullmatch(named := named.lower()):
            raise Refusal(Reason.MALFORMED_REQUEST, "Remit-Session must be a session's id.")
        return named

    def bare_call(self, surface: Surface, upstream: str | None = None, flaw: Refusal | None = None) -> Call:
        """A call that maps to no tool. Its path has not been vetted, so it is only recorded."""
        raw_path = self.target if upstream else self.request.rel_url.raw_path
        path = storable(paths.decode(raw_path.partition("?")[0]))[:_MAX_RECORDED_PATH]
        finding = Finding(Verdict.DENY, flaw.reason, storable(flaw.detail)) if flaw else None
        method, parent = self.request.method, self.traceparent
        return Call(surface, self.source, method, path, upstream, resource=path, flaw=finding, traceparent=parent)


def seconds_to_wait(text: str, given_as: str) -> float:
    if not _SECONDS.fullmatch(text):
        raise Refusal(Reason.MALFORMED_REQUEST, f"{given_as} must be a number of seconds.")
    return min(float(text), MAX_HOLD_SECONDS)
