"""From calls that met a condition to few signals: a lasting condition is one, and no agent can raise many."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from gateway.core.signals import Allowed, Episode, Evidence, Kind

LONGEST_EPISODE = timedelta(days=1)
MOST_SUBJECTS = 5  # of one agent and kind; one more signal stands for all the rest

_THE_REST = "*"
_MOST_DECISIONS = 5
_BETWEEN_WRITES = timedelta(minutes=1)
_BETWEEN_NOTIFICATIONS = timedelta(hours=1)
_OVER_AFTER = timedelta(minutes=10)
_TIMES_THE_REVIEWED = 10


class Pending:
    """What has been found and is not yet written."""

    def __init__(self) -> None:
        self._found: defaultdict[tuple[UUID, Kind], dict[str, Episode]] = defaultdict(dict)
        self._written: dict[tuple[UUID, Kind, str], datetime] = {}

    def add(
        self,
        call: Allowed,
        kind: Kind,
        subject: str,
        calls: int,
        threshold: int | None = None,
        window_seconds: int | None = None,
        **evidence: Any,
    ) -> None:
        of_kind = self._found[call.agent_id, kind]
        if subject not in of_kind and len(of_kind) >= MOST_SUBJECTS:
            subject = _THE_REST
        if episode := of_kind.get(subject):
            _lengthen(episode, call.at, calls, [call.id])
        else:
            first = Evidence(calls, [call.id], threshold, window_seconds, **evidence)
            of_kind[subject] = Episode(call.agent_id, kind, subject, call.at, call.at, first)

    def take_due(self, now: datetime) -> list[Episode]:
        """What is new at once, and more of the same once a minute."""
        self._written = {key: at for key, at in self._written.items() if abs(now - at) < _BETWEEN_WRITES}
        due = []
        for (agent_id, kind), of_kind in list(self._found.items()):
            for subject in list(of_kind):
                if (agent_id, kind, subject) not in self._written:
                    self._written[agent_id, kind, subject] = now
                    due.append(of_kind.pop(subject))
            if not of_kind:
                del self._found[agent_id, kind]
        return due


@dataclass(slots=True)
class Changes:
    new: list[Episode] = field(default_factory=list)
    longer: dict[UUID, Episode] = field(default_factory=dict)
    to_announce: list[Episode] = field(default_factory=list)


def merge(found: Iterable[Episode], stored: Iterable[Episode]) -> Changes:
    """`stored` is oldest first."""
    changes = Changes()
    known: defaultdict[tuple[UUID, Kind], list[Episode]] = defaultdict(list)
    for episode in stored:
        known[episode.agent_id, episode.kind].append(episode)
    for episode in found:
        of_kind = known[episode.agent_id, episode.kind]
        ongoing = {other.subject: other for other in of_kind if _goes_on(other, episode)}
        unreviewed = [other for other in ongoing.values() if not other.is_reviewed]
        if episode.subject not in ongoing and len(unreviewed) >= MOST_SUBJECTS:
            episode.subject = _THE_REST
        if earlier := ongoing.get(episode.subject):
            if earlier.is_reviewed:
                earlier.evidence.count_reviewed = _count_reviewed(earlier)
            _lengthen(earlier, episode.last_seen_at, episode.evidence.count, episode.evidence.decision_ids)
            if earlier.id:
                changes.longer[earlier.id] = earlier
            continue
        episode.evidence.among_others = episode.subject == _THE_REST
        changes.new.append(episode)
        of_kind.append(episode)
        if all(episode.at - other.at >= _BETWEEN_NOTIFICATIONS for other in unreviewed):
            changes.to_announce.append(episode)
    return changes


def _goes_on(earlier: Episode, later: Episode) -> bool:
    """A review covers the condition that the person saw, but not its return, far more of it, or what was not shown."""
    if later.last_seen_at - earlier.at >= LONGEST_EPISODE:
        return False
    if not earlier.is_reviewed:
        return True
    is_far_more = earlier.evidence.count + later.evidence.count > _TIMES_THE_REVIEWED * _count_reviewed(earlier)
    return earlier.subject != _THE_REST and later.at - earlier.last_seen_at < _OVER_AFTER and not is_far_more


def _count_reviewed(episode: Episode) -> int:
    return episode.evidence.count_reviewed or episode.evidence.count


def _lengthen(episode: Episode, until: datetime, calls: int, decision_ids: list[UUID]) -> None:
    if until > episode.last_seen_at:
        episode.last_seen_at = until
    evidence = episode.evidence
    evidence.count += calls
    evidence.decision_ids += decision_ids
    del evidence.decision_ids[1 : 1 - _MOST_DECISIONS]
