"""Stays with an allowed call while it is at its upstream, and records what became of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cache

from gateway import logs, metrics
from gateway.core.http.headers import Headers
from gateway.core.model import Effect, Outcome, OutcomeState, Tool
from gateway.core.reasons import Reason, Refusal, Verdict
from gateway.gate.tally import Timings, count_outcome
from gateway.gate.ticket import Ruling
from gateway.gate.watch import BROKE_OFF, HUNG_UP, TIMED_OUT, Exchange, Watch
from gateway.limits.shedding import Overloaded
from gateway.upstream.errors import Broken, NoSecret

_NO_SECRET = "secret_unavailable"  # noqa: S105


class CutShort(Exception):
    """The reply had begun and will not be finished. The caller must not be left to think that it was."""

    def __init__(self, refusal: Refusal, *, by_upstream: bool) -> None:
        self.refusal = refusal  # for a surface that can still say why
        self.by_upstream = by_upstream


class Escort:
    def __init__(self, watch: Watch, record: Callable[[Ruling, Outcome], None]) -> None:
        self._watch = watch
        self._record = record
        self.upstream_seconds = cache(lambda upstream: Timings(metrics.upstream_seconds.labels(upstream)))

    async def run[T](
        self, ruling: Ruling, patience: float, connected: Callable[[], bool], send: Callable[[Exchange], Awaitable[T]]
    ) -> T:
        """The only way to an upstream for a call. Raises Refusal if no reply came, and CutShort."""
        effect = allowed_tool(ruling).effect
        if not connected():
            self._record(ruling, Outcome(OutcomeState.NOT_FORWARDED, cause=HUNG_UP))
            raise CutShort(Refusal(Reason.UPSTREAM_UNREACHABLE), by_upstream=False)

        start = time.monotonic()
        exchange = Exchange(ruling.caller, ruling.call, connected, patience, asyncio.timeout(None), start, start)
        state: OutcomeState | None = None
        try:
            async with exchange.switch:
                self._watch.exchanges.add(exchange)
                result = await send(exchange)
                state = OutcomeState.COMPLETE
                return result
        except (Broken, TimeoutError, ConnectionError) as failure:
            if exchange.begun:
                cause = exchange.cut_because or (BROKE_OFF if connected() else HUNG_UP)
                refusal = _no_answer(effect, cause)
            else:
                state, cause = OutcomeState.NOT_FORWARDED, exchange.cut_because or Reason.UPSTREAM_UNREACHABLE
                refusal = Refusal(cause if isinstance(cause, Reason) else Reason.UPSTREAM_UNREACHABLE)
            if isinstance(failure, NoSecret):
                cause = exchange.cut_because or _NO_SECRET
                refusal.detail = (
                    f"Remit cannot sign in to the upstream: {failure}. An operator will find why in the log."
                )
            exchange.remark = cause
            if exchange.answered:
                raise CutShort(refusal, by_upstream=isinstance(failure, Broken)) from None
            logs.warning("no_answer", decision_id=ruling.id, upstream=ruling.call.upstream, reason=refusal.reason)
            raise refusal from None
        except Overloaded as overload:  # its reply cannot be kept
            exchange.remark = Reason.OVERLOADED
            reason = Reason.OVERLOADED if effect is Effect.READ else Reason.OUTCOME_UNKNOWN
            advice = Reason.UPSTREAM_FAILED.advice if effect is Effect.READ else None
            raise Refusal(reason, f"The reply was dropped. {overload.refusal.detail}", advice) from None
        finally:
            self._watch.exchanges.discard(exchange)
            state = state or (OutcomeState.CUT_SHORT if exchange.answered else OutcomeState.UNKNOWN)
            seconds = round(time.monotonic() - start, 6)
            outcome = Outcome(state, exchange.status, seconds, exchange.remark, exchange.body_blake3, exchange.is_error)
            self._record(ruling, outcome)
            count_outcome(ruling.call, outcome)


def allowed_tool(ruling: Ruling) -> Tool:
    if ruling.decision.verdict is not Verdict.ALLOW or ruling.call.tool is None:
        raise PermissionError("only an allowed call to a tool is forwarded")
    return ruling.call.tool


def identity_headers(ruling: Ruling) -> Headers:
    facts = ruling.facts
    return [
        ("remit-agent", facts.agent.key),
        ("remit-organization", ruling.caller.organization),
        ("remit-delegator", facts.delegator.email if facts.delegator else ""),
        ("remit-session", facts.session.id if facts.session else ""),
        ("remit-decision", ruling.id),
    ]


def _no_answer(effect: Effect, cause: str) -> Refusal:
    if effect is not Effect.READ:
        return Refusal(Reason.OUTCOME_UNKNOWN)
    if isinstance(cause, Reason):  # the agent was stopped meanwhile
        return Refusal(cause)
    return Refusal(Reason.UPSTREAM_TIMEOUT if cause == TIMED_OUT else Reason.UPSTREAM_FAILED)
