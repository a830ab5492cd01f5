"""A point in time as people type it. With no offset it is in UTC."""

import re
from datetime import UTC, datetime, timedelta

from gateway.core.durations import parse_duration

_DAY_OR_MONTH = re.compile(r"(\d{4})[-/](\d\d?)(?:[-/](\d\d?))?", re.ASCII)
_DAYS_AGO = {"today": 0, "yesterday": 1}
_TICK = timedelta(microseconds=1)


def parse_span(text: str, now: datetime) -> tuple[datetime, datetime]:
    """Its first and last moment, which differ for a day or a month."""
    text = text.strip().lower()
    try:
        if text in _DAYS_AGO:
            text = f"{now.astimezone(UTC) - timedelta(days=_DAYS_AGO[text]):%Y-%m-%d}"
        if found := _DAY_OR_MONTH.fullmatch(text):
            first = datetime(int(found[1]), int(found[2]), int(found[3] or 1), tzinfo=UTC)
            return first, (first + timedelta(days=1) if found[3] else month_after(first)) - _TICK
        moment = _moment(text, now)
    except ValueError, OverflowError:
        raise ValueError("expected a time, such as 2026-10-31, 2026-10, '2026-10-31 14:00' or 7d") from None
    return moment, moment


def month_after(moment: datetime) -> datetime:
    return datetime(moment.year + moment.month // 12, moment.month % 12 + 1, 1, tzinfo=UTC)


def _moment(text: str, now: datetime) -> datetime:
    if text == "now":
        return now
    if ":" in text:
        moment = datetime.fromisoformat(text.upper().removesuffix("UTC").strip())
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if text.isdigit():  # a year, a date or seconds?
        raise ValueError
    return now - timedelta(seconds=parse_duration(text.removesuffix("ago")))
