"""The reports' tables. Their rows are computed and paged by cursor, which django-tables2 cannot do."""

from collections.abc import Callable, Container, Sequence
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from django.utils.html import format_html

from apps.dashboard import markup, text
from apps.reports.query import Query
from apps.reports.selectors.chargeback import GUARANTEE
from apps.reports.selectors.rows import Row

PERIODS = {"hour": "%Y-%m-%d %H:%M %Z", "day": "%Y-%m-%d", "month": "%B %Y"}
FINDINGS = {"idle_guarantee": ("Idle guarantee", "info"), "always_borrows": ("Always borrows", "warn")}


class Column(NamedTuple):
    title: str
    field: str
    show: Callable[[Any], str] = text.number
    number: bool = True
    optional: bool = False  # left out while no row has a value in it


class Grid(NamedTuple):
    columns: list[Column]
    rows: list[list[tuple[str, bool]]]


def money(amount: Decimal | None) -> str:
    """To a hundredth, but never 0.00 for something."""
    if amount is None:
        return text.UNKNOWN
    return f"{amount:f}".rstrip("0") if 0 < amount < Decimal("0.01") else f"{amount:,.2f}"


def share(ratio: float | None) -> str:
    """With decimals, since 99.9% and 99% are different promises."""
    if ratio is None or ratio in (0, 1):
        return text.percent(ratio)
    return ">99.99%" if ratio > 0.9999 else f"{max(ratio, 0.0001):.2%}"


def _period(shown: str) -> str:
    """A line may break after the date, but not within it."""
    date, _, time = shown.partition(" ")
    return format_html('<span class="nowrap">{}</span> <span class="nowrap">{}</span>', date, time)


def _class(name: str | None) -> str:
    if name is None:
        return "All use"
    if name == GUARANTEE:
        return "Holding a guarantee"
    return format_html(
        '<span class="nowrap"><span class="swatch {}"></span>{}</span>', name, name.capitalize()
    )


def _finding(name: str | None) -> str:
    return markup.badge(*FINDINGS[name]) if name else ""


COLUMNS = {
    "utilization": (
        Column("Cores guaranteed", "guarantee_cpu", text.cores),
        Column("Cores requested", "requested_cpu", text.cores),
        Column("Cores used", "used_cpu", text.cores),
        Column("CPU", "cpu_utilization", text.percent),
        Column("GiB guaranteed", "guarantee_memory", text.gib),
        Column("GiB requested", "requested_memory", text.gib),
        Column("GiB used", "used_memory", text.gib),
        Column("Memory", "memory_utilization", text.percent),
        Column("Supervisors held", "held_nodes", optional=True),
        Column("Running", "running"),
        Column("Pending", "pending"),
    ),
    "chargeback": (
        Column("Topology", "topology", lambda name: name or text.UNKNOWN, number=False, optional=True),
        Column("Class", "class_", _class, number=False, optional=True),
        Column("Core-hours", "core_hours"),
        Column("GiB-hours", "gib_hours"),
        Column("Isolated node-hours", "isolated_node_hours", optional=True),
        Column("Guarantee core-hours", "guarantee_core_hours", optional=True),
        Column("Guarantee GiB-hours", "guarantee_gib_hours", optional=True),
        Column("Guarantee cost", "guarantee_cost", money, optional=True),
        Column("Total cost", "cost", money, optional=True),
        Column("Currency", "currency", lambda code: code or "", number=False, optional=True),
        Column("Unpriced", "unpriced_seconds", text.duration, optional=True),
    ),
    "delivery": (
        Column("Delivered", "delivered", share),
        Column("Unmet for", "unmet_seconds", text.duration),
        Column("Waits", "waits"),
        Column("Waited", "wait_seconds", text.duration),
        Column("Evictions", "evictions"),
        Column("Revocations", "revocations"),
        Column("Guarantee asked for", "guarantee_asked_for", text.percent),
        Column("Borrowing", "borrowing", text.percent),
        Column("Finding", "finding", _finding, number=False, optional=True),
    ),
}


def report_grid(
    report: str, rows: Sequence[Row], query: Query, values: QueryDict, parents: Container[str] = ()
) -> Grid:
    """A tenant's name narrows the report, which works for a tenant that is gone too."""
    kept = {name: value for name, value in values.items() if name != "cursor"}

    def tenant(name: str) -> str:
        if name == query.under and "tenant" in query.group_by:
            return format_html('{} <span class="muted">itself</span>', name)
        narrowed = {"under": name, "tenant": ""} if query.rolled_up and name in parents else {"tenant": name}
        return format_html('<a href="?{}">{}</a>', urlencode(kept | narrowed), name)

    columns = [
        Column("Tenant", "tenant", tenant, number=False, optional=True),
        *COLUMNS[report],
        Column("Unknown", "unknown_seconds", text.duration, optional=True),
    ]
    if pattern := PERIODS.get(query.interval):
        columns.insert(
            0,
            Column(
                "Period",
                "start",
                lambda start: _period(start.strftime(pattern)),
                number=False,
            ),
        )
    columns = [c for c in columns if not c.optional or any(getattr(row, c.field) for row in rows)]
    return Grid(columns, [[(c.show(getattr(row, c.field)), c.number) for c in columns] for row in rows])
