"""What Prometheus scrapes. Every label's value comes from the catalogue, the database or a fixed list.

Any process may add to a counter or a histogram. Gauges are set by background jobs and reloads alone: with several
workers the supervisor runs those, and only its gauges are scraped.
"""

from enum import StrEnum

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]

REGISTRY = CollectorRegistry()


class UpstreamError(StrEnum):
    UNREACHABLE = "unreachable"
    TIMED_OUT = "timed_out"
    BROKE_OFF = "broke_off"
    STATUS_5XX = "status_5xx"
    MCP_ERROR = "mcp_error"


decisions = Counter(
    "remit_decisions_total",
    "Decisions committed to the trail.",
    ["organization", "upstream", "tool", "verdict", "reason"],
    registry=REGISTRY,
)
undecided = Counter(
    "remit_undecided_total", "Calls answered 503 because no decision could be committed.", registry=REGISTRY
)
shed = Counter("remit_shed_total", "Calls and connections turned away for want of room.", ["limit"], registry=REGISTRY)
dropped = Counter(
    "remit_connections_dropped_total",
    "Connections ended because they were too slow, or idle when room was needed.",
    ["cause"],
    registry=REGISTRY,
)
unauthenticated = Counter(
    "remit_unauthenticated_total", "Requests that carried no genuine credential.", registry=REGISTRY
)
admin_unauthenticated = Counter(
    "remit_admin_unauthenticated_total",
    "Bad tokens, sign-ins and proofs of presence at the admin listener.",
    ["reason"],
    registry=REGISTRY,
)
batch_size = Histogram(
    "remit_batch_size",
    "Calls that shared one read of facts and one durable write.",
    buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256),
    registry=REGISTRY,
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
upstream_errors = Counter(
    "remit_upstream_errors_total",
    "Allowed calls that failed at their upstream.",
    ["upstream", "cause"],
    registry=REGISTRY,
)
database_up = Gauge("remit_database_up", "1 if the database answered when last asked.", registry=REGISTRY)
database_wait_seconds = Histogram(
    "remit_database_wait_seconds",
    "From asking a pool for a connection to getting one, or giving up.",
    ["pool"],
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5),
    registry=REGISTRY,
)
database_busy_seconds = Counter(
    "remit_database_busy_seconds_total",
    "Time for which connections were held. Its rate is the mean number in use.",
    ["pool"],
    registry=REGISTRY,
)
approval_answer_seconds = Histogram(
    "remit_approval_answer_seconds",
    "From an agent's request to the answer that settles it.",
    ["answer"],
    buckets=(5, 15, 30, 60, 120, 300, 900, 1800, 3600, 14400, 86400),
    registry=REGISTRY,
)
approvals_oldest_seconds = Gauge(
    "remit_approvals_oldest_seconds", "How long the oldest pending request has waited.", registry=REGISTRY
)
approvals_pending = Gauge("remit_approvals_pending", "Requests that wait for a human.", registry=REGISTRY)
agents_quarantined = Gauge("remit_agents_quarantined", "Agents in quarantine.", registry=REGISTRY)
signals_active = Gauge(
    "remit_signals_active",
    "Signals that are unreviewed, and were last seen within 24 hours.",
    ["organization", "agent", "kind"],
    registry=REGISTRY,
)
signals_lag = Gauge(
    "remit_signals_lag_seconds", "The age of the oldest record that the signals have yet to read.", registry=REGISTRY
)
notifications = Counter(
    "remit_notifications_total",
    "What became of notifications, for each destination and attempt.",
    ["kind", "outcome"],
    registry=REGISTRY,
)
outbox_lag_seconds = Gauge(
    "remit_outbox_lag_seconds", "The age of the oldest notification that is still to be sent.", registry=REGISTRY
)
catalogue = Gauge(
    "remit_catalogue_info",
    "The catalogue in use, by the version that the trail gives it.",
    ["organization", "version"],
    registry=REGISTRY,
)
catalogue_stale = Gauge("remit_catalogue_stale", "1 if the last reload kept the old catalogue.", registry=REGISTRY)
reload_failures = Counter(
    "remit_catalogue_reload_failures_total", "Reloads that kept the old catalogue.", registry=REGISTRY
)
job_last_success = Gauge(
    "remit_job_last_success_timestamp_seconds",
    "When a background job last succeeded, or began if it has yet to.",
    ["name", "organization"],
    registry=REGISTRY,
)
job_interval = Gauge(
    "remit_job_interval_seconds", "The pause between a job's runs.", ["name", "organization"], registry=REGISTRY
)
seal_lag = Gauge("remit_seal_lag_seconds", "The age of the oldest record that has no seal yet.", registry=REGISTRY)
seal_faults = Counter(
    "remit_seal_faults_total",
    "Times that the database's seals were not as they were left.",
    ["fault"],
    registry=REGISTRY,
)
for _fault in ("kept_seal_missing", "untrusted_seal", "order_rewound"):
    seal_faults.labels(_fault)  # an increase shows only in a series that was there before
