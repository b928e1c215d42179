"""What a topology should ask for, and what following all such advice would free."""

import msgspec
from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import structs
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C
from apps.api.routes.analyses import AnalysisView
from apps.api.schema import format_schema
from apps.clusters.modes import refusal
from apps.reports.selectors.savings import Money, money_saved, price_now
from apps.scheduling.selectors.sizing import Sizing, sizing
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import rebalance_command


class SizingAnswer(Sizing, kw_only=True):
    """`changes` holds one `edit_topology`, or none. POST it to `changes/` if it is `applicable`."""

    url: str
    money: Money | None
    command: str | None  # for a POSIX shell
    applicable: bool
    estimate: bool
    missing_inputs: list[str]


class TopologySizing(AnalysisView):
    @extend_schema(responses={200: format_schema(SizingAnswer)})
    def get(self, request: Request, cluster: str, topology: str) -> Response:
        """The CPU, memory and parallelism that its measurements call for. Nothing is applied.

        While too many previews wait their turn: 429, with `Retry-After`.
        """
        row = self.topology(topology)
        found = sizing(cluster=self.cluster, topology=row)
        answer = SizingAnswer(
            **structs.asdict(found),
            url=request.build_absolute_uri(),
            money=money_saved(price_now(self.cluster), row, found.saving),
            command=rebalance_command(row.definition, found.changes),
            applicable=bool(found.changes) and not any(refusal(self.cluster, c) for c in found.changes),
            estimate=self.cluster.storm_schedules,
            missing_inputs=missing_inputs(cluster=self.cluster),
        )
        return Response(msgspec.to_builtins(answer))


urlpatterns = [
    path(C + "topologies/<name:topology>/sizing/", TopologySizing.as_view(), name="sizing"),
]
