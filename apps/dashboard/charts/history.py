"""Charts of the usage history. They read the same rows as the reports' tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from heapq import nlargest
from typing import TypeVar

from apps.clusters.history.steps import milliseconds
from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, bar_chart, time_chart
from apps.engine.accounting import USED_CLASSES
from apps.reports.periods import CHART_INTERVALS, DAY, HOUR, QUARTER, local
from apps.reports.query import Query
from apps.reports.selectors.chargeback import ChargebackRow
from apps.reports.selectors.delivery import DeliveryRow
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.selectors.rows import Row
from apps.reports.selectors.timeline import Timeline
from apps.reports.selectors.utilization import UtilizationRow

R = TypeVar("R", bound=Row)
MOST_POINTS = 400
MOST_LINES = 8
MOST_BARS = 20
LENGTHS = CHART_INTERVALS | {"hour": HOUR, "day": DAY, "month": 28 * DAY}


def charted(timeline: Timeline, query: Query) -> Query:
    """The query's own interval, or else the finest that a chart has room for."""
    start, end = max(query.start, timeline.history.since), min(query.end, timeline.now)
    finest = LENGTHS.get(query.interval, QUARTER if start < timeline.history.rolled_up_to else 0)
    fitting = (name for name, length in LENGTHS.items() if finest <= length >= (end - start) / MOST_POINTS)
    return replace(query, interval=next(fitting, "month"), group_by=frozenset(), cursor=None)


def usage_charts(timeline: Timeline, query: Query, *, queues: bool = False) -> list[Chart]:
    """Use by class: a tenant's against its guarantee, or the cluster's against its capacity."""
    query = charted(timeline, query)
    rows = list(UTILIZATION.rows(timeline, query))
    axis = Axis(timeline, query, rows)
    charts = [_usage_chart(axis, rows, resource) for resource in text.RESOURCES]
    if queues:
        series = [
            Series("Running", axis.values(rows, lambda row: row.running), "series-1"),
            Series("Pending", axis.values(rows, lambda row: row.pending), "warn"),
        ]
        charts.append(axis.chart("history-queues", "Queues", series, "Topologies"))
    return charts


def _usage_chart(axis: "Axis", rows: list[UtilizationRow], resource: str) -> Chart:
    name, unit, size = text.RESOURCES[resource], text.UNITS[resource], text.PER_UNIT[resource]

    def line(column: str) -> list[float | None]:
        return axis.values(rows, lambda row: _scaled(getattr(row, f"{column}_{resource}"), 1 / size))

    series = [Series(one.capitalize(), line(one), one) for one in USED_CLASSES]
    series = [one for one in series if any(one.values)]
    limit = "guarantee" if axis.query.tenant or axis.query.under else "capacity"
    series.append(Series(limit.capitalize(), line(limit), reference=True))
    series.append(Series("Requested", line("requested"), "series-2", reference=True))
    return axis.chart(f"history-{resource}", f"{name} in use", series, unit, stacked=True)


def utilization_chart(timeline: Timeline, query: Query) -> Chart:
    whole = UTILIZATION.rows(timeline, query.whole("tenant"))
    guaranteed = [row for row in whole if row.average_utilization is not None]
    tenants = sorted(row.tenant or "" for row in nlargest(MOST_LINES, guaranteed, lambda r: r.used_cpu or 0))
    query = charted(timeline, query)
    lines = {name: list(UTILIZATION.rows(timeline, replace(query, tenant=name))) for name in tenants}
    axis = Axis(timeline, query, [row for rows in lines.values() for row in rows])
    series = [
        Series(name, axis.values(rows, lambda row: _scaled(row.average_utilization, 100)))
        for name, rows in lines.items()
    ]
    title = _some_of("Used against guarantee", len(tenants), len(guaranteed), "largest tenants")
    return axis.chart("history-utilization", title, series, "% of guarantee")


def chargeback_charts(timeline: Timeline, query: Query) -> list[Chart]:
    """By tenant, by child within one subtree, or by topology within one tenant."""
    if query.rolled_up and query.tenant and not query.under:
        query = replace(query, under=query.tenant, tenant="")
    subject = "topology" if query.tenant and not query.rolled_up else "tenant"
    parts: dict[str, list[ChargebackRow]] = {}
    for row in CHARGEBACK.rows(timeline, query.whole(subject, "class")):
        parts.setdefault(getattr(row, subject), []).append(row)
    names = nlargest(MOST_BARS, parts, lambda name: sum(row.core_hours or 0 for row in parts[name]))

    def chart(column: str, unit: str) -> Chart:
        series = [
            Series(
                one.capitalize(),
                [sum(getattr(r, column) or 0 for r in parts[n] if r.class_ == one) for n in names],
                one,
            )
            for one in USED_CLASSES
        ]
        return bar_chart(
            id=f"chargeback-{column}",
            title=_some_of(f"{unit} by {subject}", len(names), len(parts), "largest"),
            categories=names,
            series=[one for one in series if any(one.values)],
            category_title=subject.capitalize(),
            value_title=unit,
        )

    return [chart("core_hours", "Core-hours"), chart("gib_hours", "GiB-hours")]


def delivery_charts(rows: Sequence[DeliveryRow]) -> list[Chart]:
    """`rows` has one for each tenant."""
    known = [row for row in rows if row.delivered is not None]
    worst = sorted(known, key=lambda row: (row.delivered, -(row.wait_seconds or 0)))[:MOST_BARS]

    def chart(id: str, title: str, unit: str, values: list[float | None]) -> Chart:
        return bar_chart(
            id=id,
            title=_some_of(title, len(worst), len(known), "worst served"),
            categories=[row.tenant or "" for row in worst],
            series=[Series(title, values)],
            category_title="Tenant",
            value_title=unit,
        )

    return [
        chart(
            "delivered", "Guarantee delivered", "% of the time", [_scaled(r.delivered, 100) for r in worst]
        ),
        chart(
            "waited",
            "Time spent waiting",
            "Topology-hours",
            [_scaled(r.wait_seconds, 1 / 3600) for r in worst],
        ),
    ]


def delivery_over_time(timeline: Timeline, query: Query) -> Chart:
    query = charted(timeline, query)
    rows = list(DELIVERY.rows(timeline, query))
    axis = Axis(timeline, query, rows)
    series = [
        Series("Delivered", axis.values(rows, lambda row: _scaled(row.delivered, 100)), "guaranteed"),
        Series("Borrowing", axis.values(rows, lambda row: _scaled(row.borrowing, 100)), "borrowed"),
    ]
    return axis.chart("history-delivery", "Guarantee delivered", series, "% of the time")


class Axis:
    """The moments of a time chart. They are keyed by number, as an hour that repeats equals its twin."""

    def __init__(self, timeline: Timeline, query: Query, rows: Sequence[Row]) -> None:
        self.query = query
        self.first, self.last = timeline.history.since, timeline.now
        self.moments = sorted({self._at(moment) for row in rows for moment in (row.start, row.end)})
        self.unknown = sorted({(self._at(r.start), self._at(r.end)) for r in rows if not r.known_seconds})

    def values(self, rows: Iterable[R], read: Callable[[R], float | None]) -> list[float | None]:
        found = {self._at(row.start): read(row) for row in rows}
        values = [found.get(at) for at in self.moments[:-1]]
        # Once more at the end, or the last step would have no width.
        return values + values[-1:] if values else [None] * len(self.moments)

    def chart(self, id: str, title: str, series: list[Series], unit: str, *, stacked: bool = False) -> Chart:
        times = [local(at, self.query.zone) for at in self.moments]
        title = f"{title}: mean of each {self.query.interval}"
        chart = time_chart(id=id, title=title, times=times, series=series, value_title=unit, stacked=stacked)
        chart.figure["layout"]["shapes"] = self._bands()
        return chart

    def _bands(self) -> list[dict[str, object]]:
        """Shades unknown time, which a stacked chart would otherwise draw as zero."""
        spans: list[list[int]] = []
        for start, end in self.unknown:
            if spans and spans[-1][1] == start:
                spans[-1][1] = end
            else:
                spans.append([start, end])
        style = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "line": {"width": 0}, "opacity": 0.25}
        return [
            style
            | {"fillcolor": "var(--muted)", "name": "Unknown", "showlegend": not index}
            | {f"x{n}": f"{local(at, self.query.zone):%Y-%m-%d %H:%M:%S}" for n, at in enumerate(span)}
            for index, span in enumerate(spans)
        ]

    def _at(self, moment: datetime) -> int:
        return min(max(milliseconds(moment), self.first), self.last)


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else round(value * factor, 4)


def _some_of(title: str, shown: int, total: int, which: str) -> str:
    return title if shown == total else f"{title} (the {shown} {which} of {total:,})"
