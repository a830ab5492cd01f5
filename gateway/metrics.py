"""What Prometheus scrapes. Every label's value comes from the catalogue, the database or a fixed list.

Any process may add to a counter or a histogram. Gauges are set in `jobs/upkeep.py` alone: with several workers
the supervisor runs those jobs, and only its gauges are scraped.
"""

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()

decisions = Counter(
    "remit_decisions_total",
    "Decisions committed to the trail.",
    ["organization", "upstream", "tool", "verdict", "reason"],
    registry=REGISTRY,
)
undecided = Counter(
    "remit_undecided_total", "Calls answered 503 because no decision could be committed.", registry=REGISTRY
)
unauthenticated = Counter(
    "remit_unauthenticated_total", "Requests that carried no genuine credential.", registry=REGISTRY
)
gate_seconds = Histogram(
    "remit_gate_seconds",
    "From a call's arrival at the gate to its committed decision.",
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=REGISTRY,
)
upstream_seconds = Histogram(
    "remit_upstream_seconds",
    "From sending a call to the first byte of the upstream's reply.",
    ["upstream"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120),
    registry=REGISTRY,
)
approvals_pending = Gauge("remit_approvals_pending", "Requests that wait for a human.", registry=REGISTRY)
agents_quarantined = Gauge("remit_agents_quarantined", "Agents in quarantine.", registry=REGISTRY)
notifications = Counter(
    "remit_notifications_total",
    "What became of notifications, for each destination and attempt.",
    ["kind", "outcome"],
    registry=REGISTRY,
)
reload_failures = Counter(
    "remit_catalogue_reload_failures_total", "Reloads that kept the old catalogue.", registry=REGISTRY
)
