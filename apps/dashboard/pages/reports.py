"""The three reports. Each page takes the same parameters as its API route."""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path, reverse
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts import history as charts
from apps.dashboard.forms.prices import backdating_address
from apps.dashboard.forms.reports import ReportForm
from apps.dashboard.tables.reports import money, report_grid
from apps.reports.periods import local
from apps.reports.query import Query, first_of_last
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION, Report
from apps.reports.selectors.subjects import parents_with_history
from apps.reports.selectors.timeline import Timeline, tenants_with_history

PAGE_SIZE = 100
Panels = Callable[[Timeline, Query], dict[str, Any]]


@cluster_page()
def utilization(request: PageRequest, cluster: Cluster) -> HttpResponse:
    def panels(timeline: Timeline, query: Query) -> dict[str, Any]:
        usage = charts.usage_charts(timeline, query, queues=True)
        return {"charts": [*usage[:2], charts.utilization_chart(timeline, query), usage[2]]}

    return _report_page(request, cluster, UTILIZATION, panels)


@cluster_page()
def chargeback(request: PageRequest, cluster: Cluster) -> HttpResponse:
    def panels(timeline: Timeline, query: Query) -> dict[str, Any]:
        # One row, or one for each currency.
        totals = list(CHARGEBACK.rows(timeline, query.whole()))
        return {
            "charts": charts.chargeback_charts(timeline, query),
            "core_hours": sum(row.core_hours or 0 for row in totals),
            "gib_hours": sum(row.gib_hours or 0 for row in totals),
            "guarantee_core_hours": sum(row.guarantee_core_hours or 0 for row in totals),
            "costs": [f"{money(row.cost)} {row.currency}" for row in totals if row.currency],
            "known": any(row.known_seconds for row in totals),
            "unpriced_seconds": sum(row.unpriced_seconds for row in totals),
            "first_price": timeline.prices[0] if timeline.prices else None,
            "backdate": backdating_address(timeline, query),
        }

    return _report_page(request, cluster, CHARGEBACK, panels)


@cluster_page()
def delivery(request: PageRequest, cluster: Cluster) -> HttpResponse:
    def panels(timeline: Timeline, query: Query) -> dict[str, Any]:
        rows = list(DELIVERY.rows(timeline, query.whole("tenant")))
        return {
            "charts": [charts.delivery_over_time(timeline, query)]
            if query.tenant
            else charts.delivery_charts(rows),
            "idle": [row for row in rows if row.finding == "idle_guarantee"],
            "borrowers": [row for row in rows if row.finding == "always_borrows"],
        }

    return _report_page(request, cluster, DELIVERY, panels)


def _report_page(request: PageRequest, cluster: Cluster, report: Report[Any], panels: Panels) -> HttpResponse:
    now, values = timezone.now(), request.GET
    parents = parents_with_history(cluster)
    form = ReportForm(values, report, tenants_with_history(cluster), parents, now)
    context: dict[str, Any] = {"cluster": cluster, "filters": form}
    if form.is_valid() and (query := form.query):
        timeline = Timeline(cluster, now)
        rows, cursor = report.page(timeline, query, PAGE_SIZE)
        context |= {
            "query": query,
            "whole": timeline.whole(query),
            "timeline": timeline,
            "grid": report_grid(report.name, rows, query, values, set(parents)),
            "export": _export(report, timeline, query, values),
            "first_page": query.cursor and _address(values),
            "next_page": cursor and _address(values, **query.continued(cursor)),
            "ranges": _ranges(values, local(timeline.now, query.zone).date()),
            **panels(timeline, query),
        }
    return render(request, f"reports/{report.name}.html", context)


def _export(report: Report[Any], timeline: Timeline, query: Query, values: QueryDict) -> str:
    """The route that gives the page's figures, however much later it is asked."""
    asked = query.until(timeline.now).fixed_range() | {"interval": query.interval, "format": ""}
    asked["guarantee_rows"] = "true" if query.guarantee_rows else ""
    return reverse(f"api:{report.name}-report", args=[timeline.cluster.name]) + _address(values, **asked)


def _ranges(values: QueryDict, today: date) -> list[tuple[str, str]]:
    monday, month = today - timedelta(today.weekday()), today.replace(day=1)
    ranges = {
        "Today": (today, ""),
        "7 days": (first_of_last(7, today), ""),
        "Last week": (monday - timedelta(7), monday),
        "This month": (month, ""),
        "Last month": ((month - timedelta(1)).replace(day=1), month),
        "90 days": (first_of_last(90, today), ""),
    }
    return [(name, _address(values, **{"from": str(a), "to": str(b)})) for name, (a, b) in ranges.items()]


def _address(values: QueryDict, **changes: str) -> str:
    merged = values.dict() | {"cursor": ""} | changes
    return "?" + urlencode({name: value for name, value in merged.items() if value})


urlpatterns = [
    path("clusters/<slug:cluster>/reports/", utilization, name="reports"),
    path("clusters/<slug:cluster>/reports/chargeback/", chargeback, name="chargeback"),
    path("clusters/<slug:cluster>/reports/delivery/", delivery, name="delivery"),
]
