"""Times as people write them, and the range that `from`, `to` and `tz` ask for."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from django.db.models import Q

from apps.clusters.history.steps import milliseconds, moment_of
from apps.engine.validation import InputError

YEARS = range(1970, 9000)
_MOMENT = re.compile(
    r"""(?P<date> \d{4}-?\d\d-?\d\d )
    (?P<time> T\d\d | [T\ ]\d\d:?\d\d[\d:.,]* )?
    \ ? (?: (?P<utc> Z|UTC|GMT )
    | (?P<sign> [-+\ ] ) (?P<offset> \d\d(?::?\d\d)? ) )?  # an unescaped + in a URL arrives as a space
    """,
    re.ASCII | re.VERBOSE,
)


class TimeRange(NamedTuple):
    """In milliseconds. `end` is not included, and None leaves that side open."""

    start: int | None = None
    end: int | None = None
    zone: ZoneInfo = ZoneInfo("UTC")

    def overlaps(self, first: str, last: str) -> Q:
        """Rows that have some time in the range, given the columns of their first and last times."""
        bounds = {f"{last}__gte": self.start, f"{first}__lt": self.end}
        return Q(**{lookup: moment_of(at) for lookup, at in bounds.items() if at is not None})

    def holds(self, column: str) -> Q:
        return self.overlaps(column, column)


ALL_TIME = TimeRange()


def parse_range(values: Mapping[str, str]) -> TimeRange:
    zone = parse_zone(values.get("tz") or "UTC")
    start, end = (parse_moment(values[k], zone, k) if values.get(k) else None for k in ("from", "to"))
    if start is not None and end is not None and end < start:
        raise InputError("to", "must not be before `from`")
    return TimeRange(start, end, zone)


def parse_zone(name: str) -> ZoneInfo:
    name = name.strip().lower().replace(" ", "+")  # Etc/GMT+5, unescaped
    if known := zone_names().get("utc" if name == "z" else name):
        return ZoneInfo(known)
    raise InputError("tz", "is not a time zone; write one such as UTC or Europe/Berlin")


@cache
def zone_names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def parse_moment(text: str, zone: ZoneInfo, field: str) -> int:
    """A date is its midnight. A time with no offset is in `zone`."""
    moment = _read_moment(text.strip().upper()[:64])
    if moment is None:
        raise InputError(field, "is not a date or time; write 2026-03-01 or 2026-03-01T09:30:00Z")
    if moment.year not in YEARS:
        raise InputError(field, f"must be in the years {YEARS[0]} to {YEARS[-1]}")
    return max(0, milliseconds(moment if moment.tzinfo else moment.replace(tzinfo=zone)))


def parse_time(text: str, zone: ZoneInfo, field: str) -> datetime:
    return moment_of(parse_moment(text, zone, field))


def in_utc(moment: datetime) -> str:
    """For a sentence."""
    moment = moment.astimezone(UTC)
    return f"{moment:%a %Y-%m-%d %H:%M}{f':{moment:%S}' if moment.second else ''} UTC"


def is_date(text: str) -> bool:
    """As opposed to a time."""
    parts = _MOMENT.fullmatch(text.strip().upper()[:64])
    return bool(parts and not parts["time"])


def _read_moment(text: str) -> datetime | None:
    if parts := _MOMENT.fullmatch(text):
        offset = parts["sign"].replace(" ", "+") + parts["offset"] if parts["offset"] else ""
        time = parts["time"] or "T00"  # or Python would read a date's offset as its time
        with suppress(ValueError):
            return datetime.fromisoformat(parts["date"] + time + ("Z" if parts["utc"] else offset))
    return None
