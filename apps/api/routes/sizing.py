"""What a topology should ask for, and what following all such advice would free."""

import msgspec
from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import structs
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C
from apps.api.routes.analyses import AnalysisView, Findings, WaitSerializer
from apps.api.schema import format_schema
from apps.clusters.modes import refusal
from apps.engine.accounting import Amounts
from apps.reports.selectors.savings import RANKINGS, Money, PricedSaving, money_saved, price_now, priced
from apps.scheduling.analysis.effects import Effect
from apps.scheduling.selectors.sizing import Sizing, sizing
from apps.scheduling.services import analyses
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


class RankingSerializer(WaitSerializer):
    by = serializers.ChoiceField(RANKINGS, default="cpu", help_text="The largest saving of this comes first.")


class SavingList(Findings, kw_only=True):
    """Until it is `complete` there are no results: ask again.

    `saving`, `money` and `started` are what all the counted advice together would bring.
    """

    saving: Amounts | None = None
    money: Money | None = None
    started: list[Effect] = []
    evicted: list[Effect] = []
    running: int | None = None
    unmeasured: int | None = None  # running topologies with too little data for any advice
    results: list[PricedSaving] = []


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


class ClusterSavings(AnalysisView):
    @extend_schema(parameters=[RankingSerializer], responses={200: format_schema(SavingList)})
    def get(self, request: Request, cluster: str) -> Response:
        """Running topologies by what their advice would free, and the waiting ones that would then start."""
        by = self.valid_query(RankingSerializer)["by"]
        found = analyses.savings(cluster=self.cluster, wait=self.wait())
        fields = self.progress(found)
        for savings in found.results:
            ranked = priced(self.cluster, savings, by=by)
            fields |= structs.asdict(ranked) | {"count": len(ranked.results)}
        return Response(msgspec.to_builtins(SavingList(**fields)))


urlpatterns = [
    path(C + "savings/", ClusterSavings.as_view(), name="savings"),
    path(C + "topologies/<name:topology>/sizing/", TopologySizing.as_view(), name="sizing"),
]
