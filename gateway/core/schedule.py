"""When calls are expected: days, hours and a time zone, as in `Mon-Fri 08:00-18:00 Europe/Berlin`."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBER_OF = {spelling: number for number, day in enumerate(_DAYS) for spelling in (day, day[:3])}
_SHAPE = re.compile(r"([a-z ,-]+) (\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d) (\S+)", re.ASCII)
_MINUTES_A_DAY = 24 * 60


@dataclass(frozen=True, slots=True)
class Schedule:
    days: frozenset[int]  # Monday is 0
    start: int  # in minutes since midnight, by the clock on the wall
    end: int  # excluded; before `start` if the hours run overnight
    zone: ZoneInfo

    def covers(self, moment: datetime) -> bool:
        """Hours that run overnight belong to the day on which they begin."""
        local = moment.astimezone(self.zone)
        day, minute = local.weekday(), local.hour * 60 + local.minute
        if self.start < self.end:
            return day in self.days and self.start <= minute < self.end
        return day in self.days if minute >= self.start else minute < self.end and (day - 1) % 7 in self.days

    def __str__(self) -> str:
        firsts = [day for day in sorted(self.days) if day - 1 not in self.days]
        lasts = [day for day in sorted(self.days) if day + 1 not in self.days]
        runs = ("-".join(_DAYS[day][:3].title() for day in sorted({*run})) for run in zip(firsts, lasts, strict=True))
        hours = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (self.start, self.end))
        return f"{','.join(runs)} {hours} {self.zone.key}"


def parse_schedule(text: str) -> Schedule:
    """Raises ValueError."""
    found = _SHAPE.fullmatch(" ".join(text.lower().replace("\N{EN DASH}", "-").split()))
    if not found:
        raise ValueError("expected days, hours and a time zone, such as Mon-Fri 08:00-18:00 Europe/Berlin")
    start, end = int(found[2]) * 60 + int(found[3]), int(found[4]) * 60 + int(found[5])
    if start >= _MINUTES_A_DAY or end > _MINUTES_A_DAY or start == end:
        raise ValueError("expected two different times of day, such as 22:00-06:00; a whole day is 00:00-24:00")
    if found[6] not in _zones():
        raise ValueError("expected a time zone's IANA name, such as Europe/Berlin or UTC")
    days = frozenset(day for run in found[1].split(",") for day in _days_of(run))
    return Schedule(days, start, end, ZoneInfo(_zones()[found[6]]))


def _days_of(run: str) -> list[int]:
    ends = [name.strip() for name in run.split("-")]
    if len(ends) > 2 or not all(name in _NUMBER_OF for name in ends):
        raise ValueError("expected days such as Mon-Fri, Mon-Sun or Tue,Thu")
    first, last = _NUMBER_OF[ends[0]], _NUMBER_OF[ends[-1]]
    return [(first + ahead) % 7 for ahead in range((last - first) % 7 + 1)]


@cache
def _zones() -> dict[str, str]:
    # "localtime" would mean something else on each gateway.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
