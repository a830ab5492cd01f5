"""Each signal and its near miss, on calls whose times the test chooses."""

from datetime import UTC, datetime, timedelta
from itertools import accumulate
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.catalogue.expectations import Thresholds
from gateway.core.schedule import parse_schedule
from gateway.core.signals import Allowed
from gateway.jobs.signals.detector import Detector, network_of
from gateway.jobs.signals.episodes import Pending, merge
from gateway.jobs.signals.windows import Calls, Resources, Tally

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
BOT = uuid4()
DAY = 86400


def at(seconds, tool="crm_get", irreversible=False, resource="/", source="192.0.2.1", agent=BOT):
    return Allowed(uuid4(), NOON + timedelta(seconds=seconds), agent, tool, irreversible, resource, source)


def spread(count, over, start=0, **alike):
    return [at(start + over * number / (count - 1), **alike) for number in range(count)]


def episodes(calls, usual=None, of_agents=None, of_tools=None):
    detector, pending = Detector(Thresholds()), Pending()
    for agent in {call.agent_id for call in calls}:
        detector.learn(agent, NOON, usual, {})
    detector.observe(calls, of_agents or {}, of_tools or {}, pending)
    return pending.take_due(NOON)


def kinds(calls, **known):
    return [episode.kind for episode in episodes(calls, **known)]


def test_volume_spike_fires_at_120_calls_within_a_minute_even_across_a_minutes_edge():
    calls = spread(120, over=4, start=58)

    (spike,) = episodes(calls)

    assert (spike.kind, spike.at, spike.evidence.decision_ids) == ("volume_spike", calls[-1].at, [calls[-1].id])
    assert (spike.evidence.count, spike.evidence.threshold, spike.evidence.window_seconds) == (120, 120, 60)
    assert kinds(spread(120, over=59.999)) == ["volume_spike"]


def test_volume_spike_misses_one_call_fewer_a_moment_longer_and_two_agents():
    assert kinds(spread(119, over=1)) == []
    assert kinds(spread(120, over=60)) == []
    assert kinds([*spread(100, over=1), *spread(100, over=1, agent=uuid4())]) == []


def test_baseline_shift_catches_a_slow_agent_far_below_the_ceiling():
    (shift,) = episodes(spread(50, over=590), usual=10)

    assert (shift.kind, shift.evidence.usual, shift.evidence.threshold) == ("baseline_shift", 10, 50)
    assert kinds(spread(49, over=590), usual=10) == []
    assert kinds(spread(50, over=600), usual=10) == []


def test_baseline_shift_ignores_a_handful_of_calls_an_always_busy_agent_and_one_without_history():
    assert kinds(spread(29, over=60), usual=1) == []
    assert kinds(spread(30, over=60), usual=1) == ["baseline_shift"]
    assert kinds(spread(3000, over=600), usual=3000) == ["volume_spike"]
    assert kinds(spread(1000, over=600), usual=None) == []


def test_resource_sweep_counts_distinct_resources_of_one_tool():
    def reading(names, pace=6, tools=("crm_get",)):
        return [at(number * pace, tools[number % len(tools)], resource=str(name)) for number, name in enumerate(names)]

    (sweep,) = episodes(reading(range(100)))

    assert (sweep.kind, sweep.evidence.tool, sweep.evidence.count) == ("resource_sweep", "crm_get", 100)
    assert kinds(reading([*range(99)] * 3, pace=1)) == []
    assert kinds(reading(range(300), pace=6.07)) == []
    assert kinds(reading(range(198), pace=1, tools=("crm_get", "crm_put"))) == []


def test_irreversible_burst_counts_only_irreversible_calls():
    assert kinds(spread(5, over=599, irreversible=True)) == ["irreversible_burst"]
    assert kinds(spread(5, over=600, irreversible=True)) == []
    assert kinds([*spread(4, over=9, irreversible=True), *spread(9, over=9, start=9)]) == []


def test_new_source_fires_for_another_network_but_not_for_the_first_or_a_neighbour():
    sources = ["192.0.2.1", "192.0.2.254", "::ffff:192.0.2.9", "", "198.51.100.7", "198.51.100.8", "192.0.2.1"]

    (new,) = episodes([at(number, source=source) for number, source in enumerate(sources)])

    assert (new.kind, new.evidence.network, new.evidence.count) == ("new_source", "198.51.100.0/24", 1)
    assert network_of("2001:db8:7:1::1") == network_of("2001:db8:7:ffff::2%eth0") == "2001:db8:7::/48"


def test_a_network_is_new_again_after_30_days():
    assert kinds([at(0), at(3000), at(30 * DAY + 2000), at(59 * DAY)]) == []
    assert kinds([at(0), at(31 * DAY)]) == ["new_source"]


@pytest.mark.parametrize(
    ("schedule", "moment", "is_off"),
    [
        # Berlin's clocks go forward on 28 March 2027, and back on 31 October.
        ("Mon-Fri 08:00-18:00", "2027-03-26T06:30Z", True),
        ("Mon-Fri 08:00-18:00", "2027-03-29T06:30Z", False),
        ("Mon-Fri 08:00-18:00", "2027-03-26T16:59:59Z", False),
        ("Mon-Fri 08:00-18:00", "2027-03-29T16:00Z", True),
        ("Mon-Fri 08:00-18:00", "2027-03-27T12:00Z", True),
        ("Sat 22:00-02:30", "2027-03-28T00:59Z", False),
        ("Sat 22:00-02:30", "2027-03-28T01:00Z", True),
        ("Sun 02:00-03:00", "2027-10-31T00:30Z", False),
        ("Sun 02:00-03:00", "2027-10-31T01:30Z", False),
        ("Sun 02:00-03:00", "2027-10-31T02:00Z", True),
    ],
)
def test_off_schedule_follows_the_wall_clock_through_daylight_saving_time(schedule, moment, is_off):
    schedule = parse_schedule(f"{schedule} Europe/Berlin")
    calls = [at((datetime.fromisoformat(moment) - NOON).total_seconds())]

    assert kinds(calls, of_agents={BOT: schedule}) == ["off_schedule"] * is_off
    assert kinds(calls, of_tools={"crm_get": schedule}) == ["off_schedule"] * is_off
    assert kinds(calls, of_agents={uuid4(): schedule}, of_tools={"crm_put": schedule}) == []


def test_a_clock_that_is_set_back_does_not_pile_calls_into_one_moment():
    assert kinds([at(3600), *spread(200, over=400)]) == []


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 5)), max_size=60), st.integers(1, 5))
def test_the_windows_agree_with_counting_every_call(steps, threshold):
    calls, resources, tally, past = Calls(threshold, 10), Resources(threshold, 10), Tally(10), []

    for now, (_, resource) in zip(accumulate(pause for pause, _ in steps), steps, strict=True):
        past.append((now, resource))
        within = [resource for then, resource in past if now - then < 10]
        assert bool(calls.add(now)) == bool(tally.add(now, threshold)) == (len(within) >= threshold)
        assert bool(resources.add(now, str(resource))) == (len(set(within)) >= threshold)


class Stored:
    """Runs detection and merging as the job does, a call at a time."""

    def __init__(self):
        self.detector, self.pending = Detector(Thresholds(irreversible_burst=1)), Pending()
        self.detector.learn(BOT, NOON, None, {})
        self.signals, self.writes, self.announced = [], 0, 0

    def take(self, calls):
        for call in calls:
            self.detector.observe([call], {}, {}, self.pending)
            changes = merge(self.pending.take_due(call.at), self.signals)
            for episode in changes.new:
                episode.id = uuid4()
            self.signals += changes.new
            self.writes += len(changes.new) + len(changes.longer)
            self.announced += len(changes.to_announce)
        return self


def test_a_lasting_condition_is_one_signal_a_day_written_once_a_minute():
    stored = Stored().take(at(second, irreversible=True) for second in range(0, DAY + 3601, 20))

    first, second = stored.signals
    assert timedelta(hours=23, minutes=59) <= first.last_seen_at - first.at < timedelta(days=1)
    assert second.at > first.last_seen_at
    assert (stored.writes, stored.announced) == (25 * 60 + 1, 2)
    assert sum(signal.evidence.count for signal in stored.signals) == 25 * 180 + 1
    assert [len(signal.evidence.decision_ids) for signal in stored.signals] == [5, 5]


def test_a_review_covers_a_condition_while_it_lasts_but_not_its_return():
    stored = Stored().take([at(0, irreversible=True)])
    stored.signals[0].is_reviewed = True

    assert len(stored.take(at(second, irreversible=True) for second in (500, 1000, 1500)).signals) == 1
    assert len(stored.take([at(2100, irreversible=True)]).signals) == stored.announced == 2


def test_an_agent_that_hops_between_networks_floods_nothing():
    stored = Stored().take(at(hop, source=f"10.{hop // 256}.{hop % 256}.1") for hop in range(2000))

    assert [signal.evidence.among_others for signal in stored.signals] == [False] * 5 + [True]
    assert stored.announced == 1


def test_a_review_does_not_cover_ten_times_what_was_reviewed():
    stored = Stored().take([at(0, irreversible=True)])
    stored.signals[0].is_reviewed = True

    (reviewed,) = stored.take(at(100 * call, irreversible=True) for call in range(1, 10)).signals
    assert (reviewed.evidence.count, reviewed.evidence.count_reviewed) == (10, 1)
    assert len(stored.take([at(1000, irreversible=True)]).signals) == stored.announced == 2


def test_histories_that_are_learnt_together_go_stale_apart_and_serve_meanwhile():
    detector, fleet = Detector(Thresholds()), [uuid4() for _ in range(200)]
    for agent in fleet:
        detector.learn(agent, NOON, None, {})

    early, midway, late = (len(detector.stale(fleet, NOON + timedelta(minutes=after))) for after in (30, 45, 60))

    assert early == 0 < midway < late == len(fleet)
    assert detector.strangers([*fleet, BOT]) == [BOT]
