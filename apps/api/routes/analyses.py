"""Why a topology waits, what would start it, and what a loss would stop."""

from typing import Any

import msgspec
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from msgspec import Struct, structs
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView
from apps.api.filtering import asked_order
from apps.api.schema import format_schema
from apps.clusters.models import Topology
from apps.clusters.modes import refusal
from apps.scheduling.analysis.losses import Loss
from apps.scheduling.analysis.remedies.search import Remedy
from apps.scheduling.selectors.waiting import Explanation, explain
from apps.scheduling.services import analyses
from apps.storm.observe.guidance import steps_in_storm
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import Step


class WaitSerializer(serializers.Serializer[Any]):
    wait = serializers.IntegerField(
        default=20, min_value=0, max_value=30, help_text="The most seconds to wait for a complete answer."
    )


class Findings(Struct, kw_only=True):
    url: str
    complete: bool
    done: int
    total: int
    estimate: bool
    missing_inputs: list[str]
    count: int
    next: None = None


class OfferedRemedy(Remedy, kw_only=True):
    """POST its `changes` to `changes/`, with its `evicted` as `expected_evictions`, if it is `applicable`."""

    applicable: bool
    storm_steps: list[Step]


class RemedyList(Findings, kw_only=True):
    """Unless it is `complete`, the search goes on: ask again. `done` of `total` is its progress."""

    results: list[OfferedRemedy]


class LossList(Findings, kw_only=True):
    """Unless it is `complete`, the analysis goes on: ask again. `done` of `total` is its progress."""

    results: list[Loss]


class AnalysisView(ClusterView):
    def topology(self, key: str) -> Topology:
        return get_object_or_404(self.cluster.topologies, key=key)

    def wait(self) -> int:
        asked_order(self.request, {})
        return int(self.valid_query(WaitSerializer)["wait"])

    def progress(self, analysis: analyses.Analysis[Any]) -> dict[str, Any]:
        findings = Findings(
            url=self.request.build_absolute_uri(),
            complete=analysis.complete,
            done=analysis.done,
            total=analysis.total,
            estimate=self.cluster.storm_schedules,
            missing_inputs=missing_inputs(cluster=self.cluster),
            count=len(analysis.results),
        )
        return structs.asdict(findings)


class WhyWaiting(AnalysisView):
    @extend_schema(responses={200: format_schema(Explanation)})
    def get(self, request: Request, cluster: str, topology: str) -> Response:
        """Its place in the order and the score behind it, and what stops it, from the latest plan."""
        return Response(msgspec.to_builtins(explain(cluster=self.cluster, topology=self.topology(topology))))


class Remedies(AnalysisView):
    @extend_schema(parameters=[WaitSerializer], responses={200: format_schema(RemedyList)})
    def get(self, request: Request, cluster: str, topology: str) -> Response:
        """The smallest changes that were planned and seen to start it. A running topology has none."""
        found = analyses.remedies(cluster=self.cluster, topology=self.topology(topology), wait=self.wait())
        steps = steps_in_storm(cluster=self.cluster, proposals=[remedy.changes for remedy in found.results])
        results = [
            OfferedRemedy(
                **structs.asdict(remedy),
                applicable=not any(refusal(self.cluster, change) for change in remedy.changes),
                storm_steps=in_storm,
            )
            for remedy, in_storm in zip(found.results, steps, strict=True)
        ]
        return Response(msgspec.to_builtins(RemedyList(**self.progress(found), results=results)))


class Resilience(AnalysisView):
    @extend_schema(parameters=[WaitSerializer], responses={200: format_schema(LossList)})
    def get(self, request: Request, cluster: str) -> Response:
        """For each rack and the largest hosts: what its loss would stop, and whose guarantee would break."""
        found = analyses.resilience(cluster=self.cluster, wait=self.wait())
        return Response(msgspec.to_builtins(LossList(**self.progress(found), results=found.results)))


urlpatterns = [
    path(C + "topologies/<name:topology>/explanation/", WhyWaiting.as_view(), name="explanation"),
    path(C + "topologies/<name:topology>/remedies/", Remedies.as_view(), name="remedies"),
    path(C + "resilience/", Resilience.as_view(), name="resilience"),
]
