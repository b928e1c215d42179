"""What a report is asked for. The pages and the API read their parameters with the same code."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from apps.clusters.history.steps import milliseconds, moment_of
from apps.engine.validation import InputError, check_name
from apps.reports.periods import INTERVALS, local, midnight

DEFAULT_DAYS = 7
YEARS = range(1970, 9000)
_MOMENT = re.compile(
    r"""(?P<date> \d{4}-?\d\d-?\d\d )
    (?P<time> T\d\d | [T\ ]\d\d:?\d\d[\d:.,]* )?
    \ ? (?: (?P<utc> Z|UTC|GMT )
    | (?P<sign> [-+\ ] ) (?P<offset> \d\d(?::?\d\d)? ) )?  # an unescaped + in a URL arrives as a space
    """,
    re.ASCII | re.VERBOSE,
)
_CURSOR = re.compile(r"(\d{1,15})-(\d{1,18})-(\d)", re.ASCII)


class Cursor(NamedTuple):
    """Where a row is: its period's start, its series, and its place among that series' rows."""

    at: int
    series: int
    line: int

    def __str__(self) -> str:
        return f"{self.at}-{self.series}-{self.line}"


@dataclass(frozen=True)
class Query:
    start: int
    end: int
    zone: ZoneInfo
    interval: str = "total"
    group_by: frozenset[str] = frozenset({"tenant"})
    tenant: str = ""
    cursor: Cursor | None = None

    def whole(self, *group_by: str) -> "Query":
        """The same range and tenant as one period."""
        return replace(self, interval="total", group_by=frozenset(group_by), cursor=None)

    def continued(self, cursor: Cursor) -> dict[str, str]:
        """Parameters for the next page. They spell the range out, as one that ends now would move."""
        start, end = (moment_of(at).isoformat() for at in (self.start, self.end))
        return {"from": start, "to": end, "cursor": str(cursor)}


def parse_query(values: Mapping[str, str], *, groups: tuple[str, ...], interval: str, now: datetime) -> Query:
    """`groups` are what the report can be grouped by, and `interval` is its default. Raises InputError."""
    zone = parse_zone(values.get("tz") or "UTC")
    start, end = (parse_moment(values[k], zone, k) if values.get(k) else None for k in ("from", "to"))
    if end is None:
        end = max(milliseconds(now), start or 0)
    if start is None:
        start = midnight(local(end, zone).date() - timedelta(DEFAULT_DAYS), zone)
    if end < start:
        raise InputError("to", "must not be before `from`")
    interval = (values.get("interval") or interval).strip().lower()
    if interval not in INTERVALS:
        raise InputError("interval", f"choose from: {', '.join(INTERVALS)}")
    group_by = frozenset(name.strip() for name in (values.get("group_by") or "tenant").lower().split(","))
    if not group_by <= set(groups):
        raise InputError("group_by", f"choose from: {', '.join(groups)}")
    if tenant := values.get("tenant", ""):
        check_name(tenant, "tenant")
    return Query(start, end, zone, interval, group_by, tenant, _parse_cursor(values.get("cursor", "")))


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


def _read_moment(text: str) -> datetime | None:
    if parts := _MOMENT.fullmatch(text):
        offset = parts["sign"].replace(" ", "+") + parts["offset"] if parts["offset"] else ""
        time = parts["time"] or "T00"  # or Python would read a date's offset as its time
        with suppress(ValueError):
            return datetime.fromisoformat(parts["date"] + time + ("Z" if parts["utc"] else offset))
    return None


def _parse_cursor(text: str) -> Cursor | None:
    if not text:
        return None
    if match := _CURSOR.fullmatch(text):
        return Cursor(*map(int, match.groups()))
    raise InputError("cursor", "is not one that `next` gave")
