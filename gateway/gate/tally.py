"""Counts what the trail records: decisions, and failures at upstreams."""

from functools import cache

from gateway import metrics
from gateway.core.model import Call, Decision, Outcome
from gateway.core.reasons import Reason
from gateway.gate.watch import BROKE_OFF, TIMED_OUT
from gateway.metrics import UpstreamError

# Any other cause, such as a caller who hung up, is no fault of the upstream's.
_ERROR_OF_CAUSE: dict[str | None, UpstreamError] = {
    Reason.UPSTREAM_UNREACHABLE: UpstreamError.UNREACHABLE,
    TIMED_OUT: UpstreamError.TIMED_OUT,
    BROKE_OFF: UpstreamError.BROKE_OFF,
}


# Every label comes from the catalogue or a fixed list, so there are only so many.
_decisions = cache(metrics.decisions.labels)
upstream_seconds = cache(metrics.upstream_seconds.labels)


def count_decision(organization: str, call: Call, decision: Decision) -> None:
    tool = call.tool.name if call.tool else ""
    _decisions(organization, call.upstream or "", tool, decision.verdict, decision.reason).inc()


def count_outcome(call: Call, outcome: Outcome) -> None:
    if error := _ERROR_OF_CAUSE.get(outcome.cause) or _error_in_reply(outcome):
        metrics.upstream_errors.labels(call.upstream, error).inc()


def _error_in_reply(outcome: Outcome) -> UpstreamError | None:
    """An HTTP upstream is judged by its status, whichever surface the call came by."""
    if outcome.status is not None:
        return UpstreamError.STATUS_5XX if outcome.status >= 500 else None
    return UpstreamError.MCP_ERROR if outcome.is_error else None
