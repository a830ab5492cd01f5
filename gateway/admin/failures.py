"""Counts the people, or would-be people, who failed to show who they are."""

from gateway import metrics

_COUNTERS = {
    reason: metrics.admin_unauthenticated.labels(reason)
    for reason in ("unauthenticated", "sign_in_failed", "presence_failed", "too_many_attempts")
}


def count(reason: str) -> None:
    """Any other reason for a refusal is ignored."""
    if counter := _COUNTERS.get(reason):
        counter.inc()
