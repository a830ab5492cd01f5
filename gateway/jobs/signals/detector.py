"""Finds the six conditions in one organization's allowed calls. No I/O and no clock: each call carries its time."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from uuid import UUID

from gateway.catalogue.expectations import Thresholds
from gateway.core.schedule import Schedule
from gateway.core.signals import BUCKET, MEMORY, Allowed, Kind
from gateway.jobs.signals.episodes import Pending
from gateway.jobs.signals.windows import Calls, Resources, Tally

LONGEST_WINDOW = BUCKET  # alike, so that a window can be held against the buckets of the past
MOST_NETWORKS = 1000  # of one agent; any beyond these is new each time

_MINUTE, _TEN_MINUTES = 60, int(LONGEST_WINDOW.total_seconds())
_HISTORY_IS_FRESH = range(30 * 60, 60 * 60)  # seconds; spread, so that what is learnt together does not expire together
_NETWORK_IS_NOTED = timedelta(hours=1)


@dataclass(slots=True)
class Seen:
    """What some calls add to their agents' history."""

    calls: Counter[tuple[UUID, int]] = field(default_factory=Counter)  # by agent and bucket
    networks: dict[tuple[UUID, str], datetime] = field(default_factory=dict)


@dataclass(slots=True)
class _Trace:
    """Of one agent."""

    volume: Calls
    irreversible: Calls
    rate: Tally = field(default_factory=lambda: Tally(_TEN_MINUTES))
    sweeps: dict[str, Resources] = field(default_factory=dict)
    latest: float = 0


@dataclass(frozen=True, slots=True)
class _History:
    fresh_until: datetime
    usual: int | None
    unusual: int | None
    networks: dict[str, datetime]


class Detector:
    def __init__(self, thresholds: Thresholds) -> None:
        self.thresholds = thresholds
        self._traces: dict[UUID, _Trace] = {}
        self._histories: dict[UUID, _History] = {}

    def strangers(self, agent_ids: Iterable[UUID]) -> list[UUID]:
        """Those whose history it must `learn` before it is shown their calls."""
        return [agent_id for agent_id in agent_ids if agent_id not in self._histories]

    def stale(self, agent_ids: Iterable[UUID], now: datetime) -> list[UUID]:
        """Those whose history it should `learn` again. It goes by the old one until then."""
        known = self._histories
        return [agent_id for agent_id in agent_ids if agent_id in known and known[agent_id].fresh_until < now]

    def learn(self, agent_id: UUID, now: datetime, usual: int | None, networks: dict[str, datetime]) -> None:
        factor, floor = self.thresholds.baseline_factor, self.thresholds.baseline_floor
        unusual = max(math.ceil(usual * factor), floor) if usual else None
        fresh_for = timedelta(seconds=_HISTORY_IS_FRESH[agent_id.int % len(_HISTORY_IS_FRESH)])
        self._histories[agent_id] = _History(now + fresh_for, usual, unusual, networks)

    def forget_idle(self, now: datetime) -> None:
        quiet_since = (now - LONGEST_WINDOW).timestamp()
        for agent_id in self.stale(self._traces, now):
            if self._traces[agent_id].latest < quiet_since:
                del self._traces[agent_id], self._histories[agent_id]

    def warm_up(self, calls: Iterable[Allowed]) -> None:
        """Fills the windows with calls that have been reported on before."""
        unheard = Pending()
        for call in calls:
            self._count(call, call.at.timestamp(), unheard)

    def observe(
        self,
        calls: Iterable[Allowed],
        of_agents: Mapping[UUID, Schedule],
        of_tools: Mapping[str, Schedule],
        found: Pending,
    ) -> Seen:
        seen = Seen()
        for call in calls:
            at = call.at.timestamp()
            seen.calls[call.agent_id, int(at // _TEN_MINUTES)] += 1
            self._count(call, at, found)
            self._locate(call, seen, found)
            for schedule in (of_agents.get(call.agent_id), of_tools.get(call.tool)):
                if schedule and not schedule.covers(call.at):
                    found.add(call, Kind.OFF_SCHEDULE, str(schedule), 1, tool=call.tool, schedule=str(schedule))
                    break
        return seen

    def _count(self, call: Allowed, at: float, found: Pending) -> None:
        limits, history, trace = self.thresholds, self._histories[call.agent_id], self._traces.get(call.agent_id)
        # Calls are committed a little out of order. A step back of over a minute is the clock's doing.
        if trace is None or at < trace.latest - _MINUTE:
            trace = _Trace(Calls(limits.volume_spike, _MINUTE), Calls(limits.irreversible_burst, _TEN_MINUTES))
            self._traces[call.agent_id] = trace
        at = trace.latest = max(at, trace.latest)
        if (sweep := trace.sweeps.get(call.tool)) is None:
            sweep = trace.sweeps[call.tool] = Resources(limits.resource_sweep, _TEN_MINUTES)

        if calls := trace.volume.add(at):
            found.add(call, Kind.VOLUME_SPIKE, "", calls, limits.volume_spike, _MINUTE)
        if calls := trace.rate.add(at, history.unusual):
            found.add(call, Kind.BASELINE_SHIFT, "", calls, history.unusual, _TEN_MINUTES, usual=history.usual)
        if calls := sweep.add(at, call.resource):
            found.add(call, Kind.RESOURCE_SWEEP, call.tool, calls, limits.resource_sweep, _TEN_MINUTES, tool=call.tool)
        if call.is_irreversible and (calls := trace.irreversible.add(at)):
            found.add(call, Kind.IRREVERSIBLE_BURST, "", calls, limits.irreversible_burst, _TEN_MINUTES)

    def _locate(self, call: Allowed, seen: Seen, found: Pending) -> None:
        known, network = self._histories[call.agent_id].networks, network_of(call.source)
        if network is None:
            return
        last = known.get(network)
        if last and call.at - last < _NETWORK_IS_NOTED:
            return
        # The time on record can be behind the last call, by up to the span in which it is not noted again.
        if known and (last is None or call.at - last > MEMORY + _NETWORK_IS_NOTED):
            found.add(call, Kind.NEW_SOURCE, network, 1, None, int(MEMORY.total_seconds()), network=network)
        if last or len(known) < MOST_NETWORKS:
            known[network] = seen.networks[call.agent_id, network] = call.at


@lru_cache(maxsize=8192)
def network_of(source: str) -> str | None:
    """A /24 or a /48: within one, addresses change for no reason worth a human's time."""
    try:
        address = ip_address(source.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return str(ip_network((address, 24 if address.version == 4 else 48), strict=False))
