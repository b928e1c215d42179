"""Hosts as a whole: pools, fragmentation, suspects, what a drain cannot move, and closed hosts over time."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView, ComputedList
from apps.api.fields import format_field
from apps.api.paging import NewestFirst
from apps.clusters.models import ClosedCount
from apps.clusters.selectors import closures
from apps.clusters.selectors.fragmentation import Gap, RackRoom, Stranded, fragmentation
from apps.clusters.selectors.hosts import pool_sizes
from apps.engine.accounting import Amounts
from apps.engine.snapshot import Amount
from apps.engine.validation import decode


class PoolSerializer(serializers.Serializer[Any]):
    pool = serializers.CharField(help_text="isolated, default or free")
    supervisors = serializers.IntegerField()
    total_slots = serializers.IntegerField(source="slots")
    used_slots = serializers.IntegerField()


class SuspectHostSerializer(serializers.Serializer[Any]):
    host = serializers.CharField()
    workers = serializers.IntegerField(
        allow_null=True, help_text="Null if the host is not in the cluster now."
    )
    released = serializers.BooleanField(help_text="It got work, though Storm suspects it.")
    trusted = serializers.BooleanField(help_text="A maintenance took it out, so it gets work as usual.")


class StuckWorkerSerializer(serializers.Serializer[Any]):
    host = serializers.CharField()
    supervisor = serializers.CharField()
    port = serializers.IntegerField()
    topology = serializers.CharField()
    code = serializers.CharField(help_text="no_room, next_batch or held")
    reason = serializers.CharField()


class ClosedCountSerializer(serializers.ModelSerializer[ClosedCount]):
    class Meta:
        model = ClosedCount
        fields = ("id", "at", "blacklisted", "draining", "suspect")


class ExecutorSizeSerializer(serializers.Serializer[Any]):
    cpu = serializers.FloatField(
        required=False, help_text="Of one executor; the cluster's average by default."
    )
    memory = serializers.FloatField(required=False)

    def validate(self, attrs: dict[str, float]) -> dict[str, float]:
        shape: Any = Amount
        return {name: decode(amount, shape, name) for name, amount in attrs.items()}


class FragmentationSerializer(serializers.Serializer[Any]):
    executor = format_field(Amounts)
    fits = serializers.IntegerField(help_text="How many more such executors fit on open hosts.")
    free = format_field(Amounts)
    usable = format_field(Amounts)
    stranded = format_field(Amounts)
    causes = format_field(list[Stranded])
    most_cpu = format_field(Gap | None, help_text="The largest executor that still fits, by CPU.")
    most_memory = format_field(Gap | None)
    racks = format_field(list[RackRoom])


class Pools(ComputedList):
    """Empty unless the scheduler is multitenant."""

    serializer_class = PoolSerializer
    orderings = {"total_slots": "slots"} | {name: name for name in ("pool", "supervisors", "used_slots")}

    def get_queryset(self) -> Any:
        return pool_sizes(self.cluster)


class Suspects(ComputedList):
    """Hosts that Storm blacklisted for faults."""

    serializer_class = SuspectHostSerializer
    orderings = {name: name for name in ("host", "workers", "released")}

    def get_queryset(self) -> Any:
        return closures.suspects(self.cluster)


class StuckWorkers(ComputedList):
    """Workers that the latest round left on draining hosts, and why."""

    serializer_class = StuckWorkerSerializer
    orderings = {name: name for name in ("host", "topology", "code")}

    def get_queryset(self) -> Any:
        return closures.stuck_workers(self.cluster)


class ClosedCounts(ClusterView, generics.ListAPIView[Any]):
    """How many hosts were closed, at each of the latest 500 changes. Newest first."""

    serializer_class = ClosedCountSerializer
    pagination_class = NewestFirst

    def get_queryset(self) -> QuerySet[ClosedCount]:
        return self.cluster.closed_counts.all()


class Fragmentation(ClusterView):
    serializer_class = FragmentationSerializer

    @extend_schema(parameters=[ExecutorSizeSerializer])
    def get(self, request: Request, cluster: str) -> Response:
        """The free capacity that executors of one size can use, and what strands the rest."""
        size = self.valid_query(ExecutorSizeSerializer)
        return Response(self.get_serializer(fragmentation(self.cluster, **size)).data)


urlpatterns = [
    path(C + "pools/", Pools.as_view(), name="pools"),
    path(C + "suspects/", Suspects.as_view(), name="suspects"),
    path(C + "stuck-workers/", StuckWorkers.as_view(), name="stuck-workers"),
    path(C + "closed-counts/", ClosedCounts.as_view(), name="closed-counts"),
    path(C + "fragmentation/", Fragmentation.as_view(), name="fragmentation"),
]
