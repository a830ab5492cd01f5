"""The kinds of signal, what they are computed from, and their evidence in plain words."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from uuid import UUID

from msgspec import Struct

BUCKET = timedelta(minutes=10)  # of an agent's activity
MEMORY = timedelta(days=30)  # of its activity and its networks


class Kind(StrEnum):
    VOLUME_SPIKE = "volume_spike"
    BASELINE_SHIFT = "baseline_shift"
    RESOURCE_SWEEP = "resource_sweep"
    IRREVERSIBLE_BURST = "irreversible_burst"
    NEW_SOURCE = "new_source"
    OFF_SCHEDULE = "off_schedule"


class Allowed(Struct, frozen=True, gc=False):
    """One allowed call."""

    id: UUID
    at: datetime
    agent_id: UUID
    tool: str
    is_irreversible: bool
    resource: str
    source: str


@dataclass(slots=True)
class Evidence:
    """Holds no text that an agent chose."""

    count: int  # of the calls that are part of the signal
    decision_ids: list[UUID]  # the one that raised it, and a few of the latest
    threshold: int | None = None
    window_seconds: int | None = None
    usual: int | None = None
    tool: str | None = None
    network: str | None = None
    schedule: str | None = None
    among_others: bool = False  # it stands for more tools or networks than the one that it names
    count_reviewed: int | None = None  # as it stood at the review, if calls have been added since


@dataclass(slots=True)
class Episode:
    """One condition of one agent, for as long as it lasts. Once it is stored, it is a signal."""

    agent_id: UUID
    kind: Kind
    subject: str  # the tool, network or schedule that tells episodes of one kind apart
    at: datetime
    last_seen_at: datetime
    evidence: Evidence
    id: UUID | None = None
    is_reviewed: bool = False


_WORDS = {
    Kind.VOLUME_SPIKE: "Reached {e.threshold:,} calls in one minute",
    Kind.BASELINE_SHIFT: "Reached {e.threshold:,} calls in ten minutes, where its usual peak is {e.usual:,}",
    Kind.RESOURCE_SWEEP: "Reached {e.threshold:,} different resources in ten minutes through {e.tool}",
    Kind.IRREVERSIBLE_BURST: "Reached {e.threshold:,} irreversible calls in ten minutes",
    Kind.NEW_SOURCE: "Called from a network that it had not used in 30 days: {e.network}",
    Kind.OFF_SCHEDULE: "Called {e.tool} outside the schedule {e.schedule}",
}


def in_words(kind: Kind, evidence: Evidence) -> str:
    return _WORDS[kind].format(e=evidence) + (", among others." if evidence.among_others else ".")
