"""What a report is asked for. The pages and the API read their parameters with the same code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.clusters.history.steps import milliseconds, moment_of
from apps.clusters.times import parse_range
from apps.engine.validation import InputError, check_name
from apps.reports.periods import INTERVALS, local, midnight

DEFAULT_DAYS = 7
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
    guarantee_rows: bool = False  # where a bill is split by topology or class, a row for each guarantee
    rolled_up: bool = False  # a tenant's row covers its subtree
    under: str = ""  # whose children have the rolled-up rows, in place of the top level

    def whole(self, *group_by: str) -> "Query":
        """The same range and tenant as one period."""
        return replace(
            self, interval="total", group_by=frozenset(group_by), cursor=None, guarantee_rows=False
        )

    def until(self, at: int) -> "Query":
        """Without the part of the range that is after `at`."""
        return replace(self, end=max(self.start, min(self.end, at)))

    def fixed_range(self) -> dict[str, str]:
        """Parameters that spell the range out, as one that ends now would move."""
        return {"from": moment_of(self.start).isoformat(), "to": moment_of(self.end).isoformat()}

    def continued(self, cursor: Cursor) -> dict[str, str]:
        """Parameters for the next page."""
        return self.fixed_range() | {"cursor": str(cursor)}


def parse_query(values: Mapping[str, str], *, groups: tuple[str, ...], interval: str, now: datetime) -> Query:
    """`groups` are what the report can be grouped by, and `interval` is its default. Raises InputError."""
    start, end, zone = parse_range(values)
    if end is None:
        end = max(milliseconds(now), start or 0)
    if start is None:
        start = midnight(local(end, zone).date() - timedelta(DEFAULT_DAYS), zone)
    interval = (values.get("interval") or interval).strip().lower()
    if interval not in INTERVALS:
        raise InputError("interval", f"choose from: {', '.join(INTERVALS)}")
    group_by = frozenset(name.strip() for name in (values.get("group_by") or "tenant").lower().split(","))
    if not group_by <= set(groups):
        raise InputError("group_by", f"choose from: {', '.join(groups)}")
    if tenant := values.get("tenant", ""):
        check_name(tenant, "tenant")
    if under := values.get("under", ""):
        check_name(under, "under")
    if rolled_up := bool(under) or "subtree" in group_by:
        if "topology" in group_by:
            raise InputError("group_by", "a subtree's rows cannot be split by topology; ask for one tenant's")
        group_by = group_by - {"subtree"} | {"tenant"} if "subtree" in group_by else group_by
    cursor = _parse_cursor(values.get("cursor", ""))
    guarantee_rows = _parse_flag(values.get("guarantee_rows") or "false", "guarantee_rows")
    return Query(start, end, zone, interval, group_by, tenant, cursor, guarantee_rows, rolled_up, under)


def first_of_last(days: int, today: date) -> date:
    """The first of the last so many dates, of which today is one."""
    return today - timedelta(days - 1)


def _parse_flag(text: str, field: str) -> bool:
    flag = {"true": True, "1": True, "false": False, "0": False}.get(text.strip().lower())
    if flag is None:
        raise InputError(field, "write true or false")
    return flag


def _parse_cursor(text: str) -> Cursor | None:
    if not text:
        return None
    if match := _CURSOR.fullmatch(text):
        return Cursor(*map(int, match.groups()))
    raise InputError("cursor", "is not one that `next` gave")
