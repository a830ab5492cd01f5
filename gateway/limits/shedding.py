"""Turning work away for want of room. That is no decision, so it is counted and not recorded."""

from enum import StrEnum

from gateway import metrics
from gateway.core.reasons import Reason, Refusal


class Limit(StrEnum):
    CONNECTIONS = "connections"
    CALLS = "calls"
    DECISIONS = "decisions"
    PARSER = "parser"
    MEMORY = "memory"
    DISK = "disk"
    ADMIN_CONNECTIONS = "admin_connections"
    ADMIN_BODIES = "admin_bodies"


class Overloaded(Exception):
    """Not itself a Refusal, which those who read a request would take for a flaw in it, and record."""

    def __init__(self, limit: Limit, detail: str) -> None:
        self.refusal = shed(limit, detail)


_COUNTERS = {limit: metrics.shed.labels(limit) for limit in Limit}


def shed(limit: Limit, detail: str) -> Refusal:
    _COUNTERS[limit].inc()
    return Refusal(Reason.OVERLOADED, detail)
