"""What the agent surfaces call."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import UUID
from weakref import WeakValueDictionary

from msgspec.structs import replace

from gateway import logs, metrics
from gateway.catalogue.model import LiveCatalogue
from gateway.core.decide import identity
from gateway.core.model import Call, Outcome
from gateway.core.reasons import Refusal, Verdict
from gateway.gate.authenticate import Authenticator
from gateway.gate.escort import Escort
from gateway.gate.forward import Forwarder
from gateway.gate.lane import Lane
from gateway.gate.mcp.definitions import Definitions
from gateway.gate.mcp.forward import McpForwarder
from gateway.gate.mcp.mail import Mail
from gateway.gate.mcp.rounds import Rounds
from gateway.gate.neighbours import Neighbours
from gateway.gate.tally import Timings
from gateway.gate.ticket import Ruling, Ticket
from gateway.gate.watch import Watch
from gateway.store import gate as store
from gateway.store import stored_requests
from gateway.store.database import Database
from gateway.store.gate import Caller
from gateway.upstream.http import HttpClient
from gateway.upstream.mcp.client import McpClient


class Gate:
    def __init__(self, database: Database, catalogue: LiveCatalogue) -> None:
        self.database = database
        self.catalogue = catalogue
        self.watch = Watch(database)
        self.authenticate = Authenticator(database).caller
        escort = Escort(self.watch, self._record_outcome)
        self._http = HttpClient()
        self._mcp = McpClient(self._http)
        self.forward = Forwarder(database, escort, self._http).forward
        self.mail = Mail(database)
        self.rounds = Rounds(database)
        self.definitions = Definitions(database, self._mcp)
        self.mcp = McpForwarder(escort, self._mcp, self.definitions, self.mail, self.rounds)
        self._timings = Timings(metrics.gate_seconds)
        self._neighbours = Neighbours()
        self._lanes: dict[UUID, Lane] = {}
        self._asking = WeakValueDictionary[UUID, asyncio.Lock]()

    async def refuse_if_stopped(self, caller: Caller, call: Call) -> None:
        """A look ahead, before work that a stopped agent should not be able to cause. It records nothing."""
        async with self.database.connection(caller.organization_id) as connection:
            query = store.FactsQuery(caller.credential_id, caller.secret_hash)
            (reading,) = await store.read(connection, caller.organization_id, [query])
        if finding := identity(call, reading.facts):
            raise Refusal(finding.reason)

    async def judge(self, ticket: Ticket) -> Ruling:
        """A committed decision, after holding the call for a human if the ticket asks.

        Raises Refusal or Unavailable if there is none.
        """
        catalogue = self.catalogue.current
        ruling = await self._commit(ticket)
        approval = ruling.decision.approval
        if ticket.hold and ruling.decision.verdict is Verdict.STEP_UP and approval:
            # After a reload the call may be another tool's, so the hold ends and the agent repeats it.
            def still_wanted() -> bool:
                return ticket.connected() and self.catalogue.current is catalogue

            if await self.watch.settled(ticket.caller, approval.id, ticket.hold, still_wanted) and still_wanted():
                ticket.awaited_approval, ticket.call = approval.id, replace(ticket.call, names_approval=True)
                ruling = await self._commit(ticket)
        return ruling

    async def _commit(self, ticket: Ticket) -> Ruling:
        start = time.monotonic()
        lane = self._lane(ticket.caller)
        if (ruling := await lane.submit(ticket)) is None:
            # An agent's calls take turns, so that none stores a request that the cap would then refuse.
            async with self._asking.setdefault(ticket.caller.agent_id, asyncio.Lock()):
                while (ruling := await lane.submit(ticket)) is None:
                    await self._store_request(ticket)
        if ruling.is_recorded:
            self._timings.observe(time.monotonic() - start)
        if ruling.decision.verdict is not Verdict.ALLOW and not ruling.is_repeat:
            _log_refusal(ruling)
        return ruling

    async def _store_request(self, ticket: Ticket) -> None:
        """Outside the batch and its lock, because a body can be large."""
        caller, request, digest = ticket.caller, ticket.unstored_request, ticket.call.digest
        if request and digest:
            async with self.database.transaction(caller.organization_id) as tx:
                no_room = await stored_requests.keep(tx, caller.agent_id, digest, request)
            ticket.call = replace(ticket.call, no_room=no_room)
        ticket.unstored_request = None

    def _record_outcome(self, ruling: Ruling, outcome: Outcome) -> None:
        self._lane(ruling.caller).record_outcome(ruling, outcome)

    def _lane(self, caller: Caller) -> Lane:
        if (lane := self._lanes.get(caller.organization_id)) is None:
            lane = Lane(self.database, self.catalogue, caller, self._neighbours)
            self._lanes[caller.organization_id] = lane
        return lane

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Gate]:
        tasks = [asyncio.create_task(work) for work in (self.watch.run(), self.mail.run(), self._mcp.reap())]
        try:
            yield self
        finally:
            for task in tasks:
                task.cancel()
            self.definitions.close()
            await self._mcp.close()
            await self._http.close()
            await self.watch.until_all_have_ended()
            await asyncio.gather(*(lane.close() for lane in self._lanes.values()))


def _log_refusal(ruling: Ruling) -> None:
    call, decision = ruling.call, ruling.decision
    logs.info(
        "refusal",
        decision_id=ruling.id,
        verdict=decision.verdict,
        reason=decision.reason,
        organization=ruling.caller.organization,
        agent=ruling.facts.agent.key,
        upstream=call.upstream or "",
        tool=call.tool.name if call.tool else "",
        source=call.source,
    )
