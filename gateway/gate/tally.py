"""Counts what the trail records: decisions, their times, and failures at upstreams."""

import asyncio
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cache

from prometheus_client import Histogram

from gateway import metrics
from gateway.core.model import Call, DecisionRecord, Outcome, Repeats
from gateway.core.reasons import Reason, Verdict
from gateway.gate.ticket import Ruling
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


class Timings:
    """Those of one turn of the event loop go into the histogram together, for little more than one would cost."""

    def __init__(self, histogram: Histogram) -> None:
        self._histogram = histogram
        self._seconds: list[float] = []

    def observe(self, seconds: float) -> None:
        if not self._seconds:
            asyncio.get_running_loop().call_soon(self._flush)
        self._seconds.append(seconds)

    def _flush(self) -> None:
        histogram, seconds, self._seconds = self._histogram, sorted(self._seconds), []
        histogram._sum.inc(sum(seconds))
        counted = 0
        for bucket, bound in zip(histogram._buckets, histogram._upper_bounds, strict=True):
            if (within := bisect_right(seconds, bound)) > counted:
                bucket.inc(within - counted)
                counted = within


def count_decisions(organization: str, decided: Iterable[Ruling | DecisionRecord]) -> None:
    series = Counter(
        (each.call.upstream, each.call.tool and each.call.tool.name, each.decision.verdict, each.decision.reason)
        for each in decided
    )
    for (upstream, tool, verdict, reason), count in series.items():
        _decisions(organization, upstream or "", tool or "", verdict, reason).inc(count)


def count_repeats(organization: str, repeats: Repeats) -> None:
    """As the trail has them: under no upstream and no tool."""
    _decisions(organization, "", "", Verdict.DENY, repeats.reason).inc(repeats.calls)


def count_outcome(call: Call, outcome: Outcome) -> None:
    if error := _ERROR_OF_CAUSE.get(outcome.cause) or _error_in_reply(outcome):
        metrics.upstream_errors.labels(call.upstream, error).inc()


def _error_in_reply(outcome: Outcome) -> UpstreamError | None:
    """An HTTP upstream is judged by its status, whichever surface the call came by."""
    if outcome.status is not None:
        return UpstreamError.STATUS_5XX if outcome.status >= 500 else None
    return UpstreamError.MCP_ERROR if outcome.is_error else None
