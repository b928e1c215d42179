"""Cuts a range into the hours, days or months of a time zone. Times are milliseconds since 1970."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from apps.clusters.history.steps import milliseconds, moment_of

INTERVALS = ("hour", "day", "month", "total")
QUARTER = 15 * 60 * 1000  # every zone's offset is a multiple of this
HOUR = 4 * QUARTER
DAY = 24 * HOUR
CHART_INTERVALS = {"minute": 60_000, "quarter-hour": QUARTER}


def local(at: int, zone: ZoneInfo) -> datetime:
    return moment_of(at).astimezone(zone)


def midnight(day: date, zone: ZoneInfo) -> int:
    """Where a clock change skips midnight, this is the moment of the change."""
    return milliseconds(datetime.combine(day, time(), zone))


def period_start(at: int, interval: str, zone: ZoneInfo) -> int:
    if length := CHART_INTERVALS.get(interval):
        return at - at % length
    if interval == "hour":
        return _whole_hour(at - at % QUARTER, -QUARTER, zone)
    day = local(at, zone).date()
    return midnight(day if interval == "day" else day.replace(day=1), zone)


def period_end(at: int, interval: str, zone: ZoneInfo) -> int:
    if length := CHART_INTERVALS.get(interval):
        return at - at % length + length
    if interval == "hour":
        return _whole_hour(at - at % QUARTER + QUARTER, QUARTER, zone)
    day = local(at, zone).date()
    following = (
        day + timedelta(1) if interval == "day" else (day.replace(day=1) + timedelta(31)).replace(day=1)
    )
    return midnight(following, zone)


def periods(start: int, end: int, interval: str, zone: ZoneInfo) -> Iterator[tuple[int, int]]:
    """The first and the last may be cut short by the range."""
    while start < end:
        stop = end if interval == "total" else min(end, period_end(start, interval, zone))
        yield start, stop
        start = stop


def _whole_hour(at: int, stride: int, zone: ZoneInfo) -> int:
    # Walks in real time, so an hour that the clock repeats is two periods.
    return next((t for t in range(at, at + 8 * stride, stride) if not local(t, zone).minute), at)
