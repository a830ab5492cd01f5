"""A call on its way through the gate, and what comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from gateway.core.model import OWN_SURFACES, PER_SESSION, Call, Decision, Facts
from gateway.core.reasons import Verdict
from gateway.store.gate import ApprovalQuery, Caller, FactsQuery
from gateway.store.stored_requests import StoredRequest


@dataclass(slots=True)
class Ticket:
    caller: Caller
    call: Call
    connected: Callable[[], bool]
    # What a human would read. It is set to None once stored or found too large, and always before a human is asked.
    unstored_request: StoredRequest | None = field(default=None, repr=False)
    approval_token_hash: bytes | None = field(default=None, repr=False)
    awaited_approval: str | None = None
    hold: float = 0
    races: int = 0  # for what is left of a limit
    tries_to_spend: int = 0

    def facts_query(self) -> FactsQuery:
        caller, call = self.caller, self.call
        if call.upstream is None:
            every_tool = "" if call.surface in OWN_SURFACES else None
            return FactsQuery(caller.credential_id, caller.secret_hash, call.session_id, every_tool)
        return FactsQuery(
            caller.credential_id,
            caller.secret_hash,
            call.session_id,
            f"{call.upstream}_",
            call.tool.name if call.tool else None,
            f"/{call.upstream}{call.path}",
            self.approval_query(),
            [(limit.seconds, limit.per == PER_SESSION) for limit in call.tool.limits]
            if call.tool and call.is_counted
            else None,
        )

    def approval_query(self) -> ApprovalQuery | None:
        call = self.call
        if not (call.tool and call.involves_approval):
            return None
        return ApprovalQuery(
            call.tool.name, call.resource, call.digest, self.approval_token_hash, self.awaited_approval
        )


class Ruling(Struct, frozen=True):
    """A decision that is committed. Only a lane makes one."""

    id: str
    caller: Caller
    call: Call
    facts: Facts
    decision: Decision
    stamp: str  # differs once any row that the caller's authority rests on has changed
    is_repeat: bool = False  # it is only counted, and `id` is that of the decision which it repeats

    @property
    def is_recorded(self) -> bool:
        """Under an id of its own."""
        return not self.is_repeat and (
            self.call.surface not in OWN_SURFACES or self.decision.verdict is not Verdict.ALLOW
        )
