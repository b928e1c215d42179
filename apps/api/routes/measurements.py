"""What workers really use: samples in, and measured beside requested out."""

from typing import Any

import msgspec
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Token
from apps.api.access import ReportsOrHasRole, is_relay
from apps.api.base import C, ClusterView, ComputedList
from apps.api.fields import format_field
from apps.api.parsers import BoundedBytesParser, snapshot_body
from apps.api.schema import format_schema, json_body, range_parameters
from apps.clusters.models import Cluster
from apps.clusters.times import parse_range
from apps.measurements.samples import Batch, parse_batch
from apps.measurements.selectors import current, workers
from apps.measurements.selectors.graphs import MeasuredGraph, read_graph
from apps.measurements.selectors.history import MeasuredHistory, component_history, history
from apps.measurements.selectors.scopes import scope_of
from apps.measurements.services.storing import COLUMNS_READ, Source, store_samples

EXAMPLE = {
    "at": "2026-03-01T09:00:00Z",
    "seconds": 60,
    "topology": "clicks",
    "supervisor": "n1",
    "port": 6700,
    "cpu": 62.5,
    "heap": 300,
    "components": {"count": {"cpu": 40}},
}


class StoredSamplesSerializer(serializers.Serializer[Any]):
    accepted = serializers.IntegerField(help_text="A repeated sample is accepted, and counts once.")
    ignored = serializers.IntegerField(
        help_text="Relayed samples that are over two hours old, or whose slot has no worker of that topology."
    )
    unknown_topologies = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Names that the cluster does not have, if any. Their samples were accepted all the same.",
    )
    left_out_if_empty = ("unknown_topologies",)


class ScopeSerializer(serializers.Serializer[Any]):
    tenant = serializers.CharField(required=False, trim_whitespace=False, help_text="With those below it.")
    topology = serializers.CharField(required=False, trim_whitespace=False, help_text="Its id.")
    host = serializers.CharField(required=False, trim_whitespace=False)

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        if len(attrs) > 1:
            raise serializers.ValidationError({[*attrs][1]: "Give only one of tenant, topology and host."})
        return attrs


class MeasuredLoadSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="Of a topology, its id.")
    workers = serializers.IntegerField()
    reporting = serializers.IntegerField(help_text="The workers with a fresh sample.")
    requested_cpu = serializers.FloatField(help_text="What all the workers are charged.")
    requested_memory = serializers.FloatField()
    reporting_requested_cpu = serializers.FloatField(help_text="The part to compare with what is measured.")
    reporting_requested_memory = serializers.FloatField()
    cpu = serializers.FloatField(allow_null=True, help_text="Null if no worker reports it.")
    heap = serializers.FloatField(allow_null=True, help_text="After collection.")
    rss = serializers.FloatField(allow_null=True, help_text="Resident memory.")


class MeasurementsSerializer(serializers.Serializer[Any]):
    now = MeasuredLoadSerializer()
    history = format_field(
        MeasuredHistory, help_text="Of workers, cpu, heap, rss, requested_cpu and requested_memory."
    )


class RestartingWorkerSerializer(serializers.Serializer[Any]):
    topology = serializers.CharField(help_text="Its name.")
    supervisor = serializers.CharField()
    port = serializers.IntegerField()
    starts = serializers.IntegerField(help_text="In the last hour.")
    last_started_at = serializers.DateTimeField()


class OverloadedHostSerializer(serializers.Serializer[Any]):
    host = serializers.CharField()
    resource = serializers.CharField(help_text="cpu or memory")
    capacity = serializers.FloatField()
    requested = serializers.FloatField()
    measured = serializers.FloatField(help_text="By the workers that report, so at least this.")


class Measurements(ClusterView):
    permission_classes = [ReportsOrHasRole]
    parser_classes = [BoundedBytesParser]
    serializer_class = StoredSamplesSerializer

    def perform_authentication(self, request: Request) -> None:
        """Relays make most requests, so a relay's cluster is read once, and only as far as storing needs."""
        caller: object = request.user
        if isinstance(caller, Token) and caller.reports_only:
            self.cluster = caller.cluster = get_object_or_404(
                Cluster.objects.only(*COLUMNS_READ), pk=caller.cluster_id
            )

    @extend_schema(
        parameters=[ScopeSerializer, *range_parameters("a week before the newest sample")],
        responses=MeasurementsSerializer,
    )
    def get(self, request: Request, cluster: str) -> Response:
        """Measured beside requested, now and over time, for the cluster or one part of it."""
        scope = scope_of(self.cluster, **self.valid_query(ScopeSerializer))
        past = history(self.cluster, scope, parse_range(request.query_params))
        return Response(MeasurementsSerializer({"now": scope.now(self.cluster), "history": past}).data)

    @extend_schema(
        request=json_body(Batch),
        examples=[OpenApiExample("One worker's minute", {"samples": [EXAMPLE]}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Stores all of a batch of samples, or none. An admin's may be of any age, in any mode."""
        now = timezone.now()
        source = Source.RELAY if is_relay(request.user) else Source.ADMIN
        stored = store_samples(self.cluster, parse_batch(snapshot_body(request), now), source=source, now=now)
        unknown = {"unknown_topologies": stored.unknown_topologies} if stored.unknown_topologies else {}
        return Response({"accepted": stored.accepted, "ignored": stored.ignored} | unknown)


class LoadList(ComputedList):
    serializer_class = MeasuredLoadSerializer
    orderings = {name: name for name in MeasuredLoadSerializer().fields}


class MeasuredTenants(LoadList):
    """Those with workers. A parent's figures include those of the tenants below it."""

    def get_queryset(self) -> Any:
        return current.by_tenant(self.cluster, workers.worker_loads(self.cluster))


class MeasuredTopologies(LoadList):
    """Those with workers."""

    def get_queryset(self) -> Any:
        return current.by_topology(workers.worker_loads(self.cluster))


class MeasuredHosts(LoadList):
    """Those with workers."""

    def get_queryset(self) -> Any:
        return current.by_host(workers.worker_loads(self.cluster))


class RestartingWorkers(ComputedList):
    """Workers that have started four times or more in the last hour."""

    serializer_class = RestartingWorkerSerializer
    orderings = {name: name for name in ("topology", "supervisor", "starts", "last_started_at")}

    def get_queryset(self) -> Any:
        return workers.restarting_workers(self.cluster)


class OverloadedHosts(ComputedList):
    """Hosts whose workers use 90% of a resource or more, though the host has room on paper."""

    serializer_class = OverloadedHostSerializer
    orderings = {name: name for name in ("host", "resource", "measured")}

    def get_queryset(self) -> Any:
        return workers.overloaded_hosts(self.cluster)


class Graph(ClusterView):
    @extend_schema(responses={200: format_schema(MeasuredGraph)})
    def get(self, request: Request, cluster: str, topology: str) -> Response:
        """Its components with their latest load, its streams with their traffic, and its bottleneck."""
        definition = get_object_or_404(self.cluster.topologies, key=topology).definition
        return Response(msgspec.to_builtins(read_graph(self.cluster, definition)))


class ChosenComponentSerializer(serializers.Serializer[Any]):
    component = serializers.CharField(required=False, trim_whitespace=False, help_text="Default: the first.")


class ComponentHistory(ClusterView):
    @extend_schema(
        parameters=[ChosenComponentSerializer, *range_parameters("a week before the newest sample")],
        responses={200: format_schema(MeasuredHistory)},
    )
    def get(self, request: Request, cluster: str, topology: str) -> Response:
        """One component's cpu, cpu_peak, requested_cpu, busy and busy_peak over time."""
        definition = get_object_or_404(self.cluster.topologies, key=topology).definition
        names = [component.id for component in definition.components]
        if (name := self.valid_query(ChosenComponentSerializer).get("component", names[0])) not in names:
            raise Http404("The topology has no such component.")
        past = component_history(self.cluster, definition, name, parse_range(request.query_params))
        return Response(msgspec.to_builtins(past))


urlpatterns = [
    path(C + "measurements/", Measurements.as_view(), name="measurements"),
    path(C + "measurements/tenants/", MeasuredTenants.as_view(), name="measured-tenants"),
    path(C + "measurements/topologies/", MeasuredTopologies.as_view(), name="measured-topologies"),
    path(C + "measurements/hosts/", MeasuredHosts.as_view(), name="measured-hosts"),
    path(C + "restarting-workers/", RestartingWorkers.as_view(), name="restarting-workers"),
    path(C + "overloaded-hosts/", OverloadedHosts.as_view(), name="overloaded-hosts"),
    path(C + "topologies/<name:topology>/graph/", Graph.as_view(), name="graph"),
    path(
        C + "topologies/<name:topology>/component-history/",
        ComponentHistory.as_view(),
        name="component-history",
    ),
]
