"""Reading a schedule, and what it covers."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.schedule import Schedule, parse_schedule

ZONES = ["UTC", "Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "Asia/Kathmandu", "Etc/GMT+5"]
schedules = st.builds(
    Schedule,
    st.frozensets(st.integers(0, 6), min_size=1),
    st.integers(0, 1439),
    st.integers(0, 1440),
    st.sampled_from(ZONES).map(ZoneInfo),
).filter(lambda schedule: schedule.start != schedule.end)


@given(schedules, st.sampled_from([str, str.upper, str.lower, str.swapcase]))
def test_a_schedule_reads_back_as_it_was_written_in_any_letter_case(schedule, respell):
    assert parse_schedule(respell(str(schedule))) == schedule


@given(schedules, st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)))  # noqa: DTZ001
def test_it_covers_just_the_shifts_that_begin_on_its_days(schedule, moment):
    wall = moment.astimezone(schedule.zone).replace(tzinfo=None)
    today = wall.replace(hour=0, minute=0, second=0, microsecond=0)
    length = timedelta(minutes=(schedule.end - schedule.start) % 1440 or 1440)
    days = [day for day in (today, today - timedelta(days=1)) if day.weekday() in schedule.days]
    shifts = [day + timedelta(minutes=schedule.start) for day in days]

    assert schedule.covers(moment) == any(begins <= wall < begins + length for begins in shifts)


@given(st.text() | st.from_regex(r"[a-z ,-]{1,9} \d\d?:\d\d-\d\d?:\d\d \S{1,9}", fullmatch=True))
def test_other_text_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="such as"):
        parse_schedule(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("  monday – FRIDAY  8:00 - 18:00 europe/berlin ", "Mon-Fri 08:00-18:00 Europe/Berlin"),
        ("Fri-Mon 22:00-06:00 utc", "Mon,Fri-Sun 22:00-06:00 UTC"),
        ("wed, tue,Sat 00:00-24:00 UTC", "Tue-Wed,Sat 00:00-24:00 UTC"),
    ],
)
def test_people_may_write_it_loosely(typed, meant):
    assert str(parse_schedule(typed)) == meant


@pytest.mark.parametrize(
    "text",
    [
        "Mon-Fri 08:00-18:00",
        "Mon-Fri 08:00-08:00 UTC",
        "Mon-Fri 24:00-08:00 UTC",
        "Mon-Fri 08:00-24:01 UTC",
        "Mon-Wed-Fri 08:00-18:00 UTC",
        "Mon, 08:00-18:00 UTC",
        "Mon 08:00-18:00 Europe",
        "Mon 08:00-18:00 localtime",
        "Mon 08:00-18:00 ../UTC",
    ],
)
def test_a_mistake_is_refused(text):
    with pytest.raises(ValueError, match="such as"):
        parse_schedule(text)
