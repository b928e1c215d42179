"""Utilization, chargeback and delivery, as pages of JSON or as one CSV."""

from types import new_class
from typing import Any, Generic

import msgspec
from django.http import StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.api.base import C, ClusterView
from apps.api.filtering import asked_order
from apps.api.paging import MAX_PAGE_SIZE, page_size
from apps.api.schema import format_schema, range_parameters, text_parameter
from apps.engine.validation import InputError
from apps.reports.periods import INTERVALS, local
from apps.reports.query import DEFAULT_DAYS, Cursor, Query
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION, R, Report
from apps.reports.selectors.rows import Instant
from apps.reports.selectors.timeline import Timeline
from apps.reports.spreadsheet import csv_chunks


class ReportPage(msgspec.Struct, Generic[R]):
    """`resolution_seconds` is the time between a Storm cluster's reports, and null for a sandbox."""

    from_: Instant = msgspec.field(name="from")
    to: Instant
    tz: str
    interval: str
    resolution_seconds: float | None
    unknown_seconds: float
    next: str | None
    results: list[R]


class CsvRenderer(BaseRenderer):
    """Only makes the format known: the view streams it."""

    media_type = "text/csv"
    format = "csv"


class ReportView(ClusterView):
    report: Report[Any]
    renderer_classes = [JSONRenderer, CsvRenderer]

    def get(self, request: Request, cluster: str) -> HttpResponseBase:
        asked_order(request, {})
        now = timezone.now()
        query, timeline = self.report.query(_values(request), now), Timeline(self.cluster, now)
        if request.accepted_renderer.format == "csv":
            return self.spreadsheet(timeline, query)
        rows, cursor = self.report.page(timeline, query, page_size(request))
        whole = timeline.whole(query)
        page = ReportPage(
            from_=whole.start,
            to=whole.end,
            tz=query.zone.key,
            interval=query.interval,
            resolution_seconds=timeline.history.resolution,
            unknown_seconds=whole.unknown_seconds,
            next=self.next_url(query, cursor) if cursor else None,
            results=rows,
        )
        return Response(msgspec.to_builtins(page))

    def spreadsheet(self, timeline: Timeline, query: Query) -> StreamingHttpResponse:
        days = (f"{local(at, query.zone):%Y-%m-%d}" for at in (query.start, query.end))
        name = "_".join([self.cluster.name, self.report.name, *days])
        return StreamingHttpResponse(
            csv_chunks(self.report.row, self.report.rows(timeline, query)),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="{name}.csv"'},
        )

    def next_url(self, query: Query, cursor: Cursor) -> str:
        url = self.request.build_absolute_uri()
        for name, value in query.continued(cursor).items():
            url = replace_query_param(url, name, value)
        return url


def _values(request: Request) -> dict[str, Any]:
    """HTTP clients write a list by repeating its name, and the last value alone would give another bill."""
    given = request.query_params
    if len(set(given.getlist("tenant"))) > 1:
        raise InputError("tenant", "give one tenant, or leave it out for all")
    return given.dict() | {"group_by": ",".join(given.getlist("group_by"))}


def _parameters(report: Report[Any]) -> list[OpenApiParameter]:
    guarantee_rows = OpenApiParameter(
        "guarantee_rows",
        bool,
        default=False,
        description="By topology or class, adds rows of the class `guarantee`, which complete the total.",
    )
    return [
        *range_parameters(f"{DEFAULT_DAYS} days ago"),
        text_parameter("group_by", f"Any of {', '.join(report.groups)}, separated by commas.", "tenant"),
        OpenApiParameter("interval", enum=INTERVALS, default=report.interval),
        OpenApiParameter("tenant", description="Only this tenant."),
        OpenApiParameter(
            "under", description="A row for each child's subtree, and one for the parent's own."
        ),
        *([guarantee_rows] if report.priced else []),
        OpenApiParameter("cursor", description="From `next`."),
        OpenApiParameter("page_size", int, description=f"At most {MAX_PAGE_SIZE}. CSV is not paged."),
    ]


def _documented(report: Report[Any]) -> Any:
    generic: Any = ReportPage
    page = new_class(f"{report.name.title()}Report", (generic[report.row],))
    page.__doc__ = ReportPage.__doc__
    responses: Any = {
        (200, "application/json"): format_schema(page),
        (200, "text/csv"): {"type": "string"},
    }
    return extend_schema_view(get=extend_schema(parameters=_parameters(report), responses=responses))


@_documented(UTILIZATION)
class Utilization(ReportView):
    """Each tenant's guarantee, requests and use, as means over each period."""

    report = UTILIZATION


@_documented(CHARGEBACK)
class Chargeback(ReportView):
    """Core-hours, GiB-hours and their cost. Adjacent ranges add up exactly."""

    report = CHARGEBACK


@_documented(DELIVERY)
class Delivery(ReportView):
    """The share of time in which each tenant got min(requested, guarantee), with its waits and evictions."""

    report = DELIVERY


urlpatterns = [
    path(C + f"reports/{view.report.name}/", view.as_view(), name=f"{view.report.name}-report")
    for view in (Utilization, Chargeback, Delivery)
]
