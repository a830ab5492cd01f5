"""A call's stages, in order: authenticate, admit, read, judge, forward."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Protocol

from aiohttp import web

from gateway import logs, metrics
from gateway.catalogue.model import HttpUpstream
from gateway.core.http.credentials import shown_secrets
from gateway.core.http.headers import CREDENTIAL_HEADERS
from gateway.core.reasons import Reason, Refusal, Verdict, ambiguous
from gateway.gate.escort import CutShort
from gateway.gate.forward import Outbound
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ruling
from gateway.gate.undecided import UNDECIDED, as_refusal
from gateway.limits import connection, descriptors
from gateway.limits.shares import Shares
from gateway.proxy import own_paths, refusals, relay, well_known
from gateway.proxy.incoming import Incoming, Site
from gateway.proxy.reading import read_call
from gateway.proxy.well_known import WellKnown
from gateway.store.gate import Caller

_MOST_SECRETS_TRIED = 4


class Mounted(Protocol):
    """Another surface, under a name of its own on the same listener."""

    async def authenticate(self, incoming: Incoming) -> Caller | None:
        """In a way of its own, for a caller that showed none of the gateway's credentials."""

    async def respond(self, incoming: Incoming, caller: Caller) -> web.StreamResponse: ...

    async def shed(self, incoming: Incoming, caller: Caller, refusal: Refusal) -> web.StreamResponse: ...

    def refuse(self, incoming: Incoming, refusal: Refusal) -> web.StreamResponse: ...


class Proxy:
    def __init__(self, gate: Gate, site: Site, well_known: WellKnown, mounted: Mapping[str, Mounted]) -> None:
        self._gate = gate
        self._site = site
        self._well_known = well_known
        self._mounted = mounted
        self._shares = Shares(descriptors.agent_connections())

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        response = await self._respond(request)
        if not request.content.is_eof() and ("Expect" in request.headers or request.content.exception()):
            # The body may never come, and the caller's next request would be taken for it.
            response.force_close()
        return response

    async def _respond(self, request: web.BaseRequest) -> web.StreamResponse:
        incoming = Incoming(request, self._site)
        mounted = self._mounted.get(incoming.name)
        if incoming.name == well_known.NAME:
            return self._well_known.respond(incoming)
        as_object = False  # until the caller is known: a stranger learns nothing of an upstream
        caller = claim = None
        try:
            caller = await self._authenticate(incoming, mounted)
            claim = incoming.claim = self._shares.admit(caller.organization_id, caller.agent_id)
            connection.of(request).agent = claim.owners
            if mounted:
                return await mounted.respond(incoming, caller)
            if incoming.name == own_paths.NAME and (own := own_paths.find(incoming)):
                return await own_paths.handle(self._gate, incoming, caller, own)
            upstream = self._gate.catalogue.current.upstream(caller.organization, incoming.name)
            as_object = isinstance(upstream, HttpUpstream) and upstream.error_is_object
            with ExitStack() as spool:
                ticket, outbound = await read_call(incoming, caller, self._gate, spool)
                ruling = await self._gate.judge(ticket)
                if ruling.decision.verdict is not Verdict.ALLOW or outbound is None:
                    return refusals.of_ruling(ruling, self._site, error_is_object=as_object)
                return await self._forward(ruling, outbound, request)
        except UNDECIDED as failure:
            refusal = as_refusal(failure)
        finally:
            if claim:
                claim.end()
        report_undecided(refusal, incoming, caller)
        if mounted is None:
            return refusals.render(refusal.reason, refusal.detail, error_is_object=as_object)
        if caller is None or claim:
            return mounted.refuse(incoming, refusal)
        connection.of(request).agent = None  # no share counts the wait for its message
        return await mounted.shed(incoming, caller, refusal)

    async def _authenticate(self, incoming: Incoming, mounted: Mounted | None) -> Caller:
        """Anyone without a genuine secret gets the same answer, whatever else is wrong."""
        headers = incoming.request.headers
        others = [value for name in CREDENTIAL_HEADERS[1:] for value in headers.getall(name, ())]
        upstream = self._gate.catalogue.current.upstreams.get(incoming.name)
        if (
            isinstance(upstream, HttpUpstream)
            and upstream.credential_header
            and upstream.credential_header.lower() != "authorization"
        ):
            others += headers.getall(upstream.credential_header, ())
        secrets = shown_secrets(headers.getall("Authorization", ()), others)
        for secret in secrets[:_MOST_SECRETS_TRIED]:
            if caller := await self._gate.authenticate(secret):
                break
        else:
            caller = await mounted.authenticate(incoming) if mounted else None
        if caller is None:
            raise Refusal(Reason.UNAUTHENTICATED)
        if len(secrets) > 1:
            incoming.flaw = ambiguous("The request carries two different credentials.")
        return caller

    async def _forward(self, ruling: Ruling, outbound: Outbound, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._gate.forward(ruling, outbound, partial(relay.relay, request, ruling.id))
        except CutShort as cut:
            return relay.break_off(request, deliver_what_came=cut.by_upstream)
        except Refusal as failure:
            as_object = outbound.upstream.error_is_object
            return refusals.render(failure.reason, failure.detail, Verdict.ALLOW, ruling.id, error_is_object=as_object)


def report_undecided(refusal: Refusal, incoming: Incoming, caller: Caller | None) -> None:
    if refusal.reason is Reason.UNAUTHENTICATED:
        metrics.unauthenticated.inc()
    elif refusal.reason is Reason.CANNOT_DECIDE:
        metrics.undecided.inc()
    who = {"organization": caller.organization, "agent_id": caller.agent_id} if caller else {}
    why = {"limit": refusal.detail} if refusal.reason is Reason.OVERLOADED else {}
    logs.sparingly("refusal", reason=refusal.reason, source=incoming.source, **who, **why)
