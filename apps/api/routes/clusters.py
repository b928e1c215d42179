import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.accounts.permissions import check_unlimited
from apps.api.base import C, ClusterView, View
from apps.api.changes import SetSettingsInUnits, without_units
from apps.api.fields import OptionalText, StrictSerializer, UrlField, format_field
from apps.api.limits import LimitInUnits
from apps.api.parsers import UploadedSnapshotParser, snapshot_body
from apps.api.schema import format_schema, json_body
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import export_snapshot
from apps.clusters.services.lifecycle import create_sandbox, delete_cluster
from apps.engine.accounting import Totals
from apps.engine.snapshot import MoveCount, Scheduler, Share, Snapshot, Strategy, Timeout
from apps.engine.validation import decode, parse_snapshot
from apps.scheduling.services.copies import copy_to_sandbox

EXAMPLE = {
    "format": 1,
    "name": "west",
    "supervisors": [{"id": "n1", "host": "n1.example", "ports": [6700, 6701], "cpu": 400, "memory": 4096}],
    "tenants": [{"name": "ads", "cpu": 200, "memory": 2048}],
    "topologies": [{"id": "clicks", "owner": "ads", "components": [{"id": "read", "executors": 2}]}],
}


class ClusterSettingsSerializer(StrictSerializer):
    scheduler = format_field(Scheduler, required=False)
    priority_strategy = format_field(Strategy, required=False)
    min_worker_cpu = serializers.FloatField(required=False, min_value=0)
    hold = serializers.BooleanField(required=False)
    drain_batch = serializers.IntegerField(required=False, allow_null=True, min_value=1)
    max_restarting = format_field(Share, required=False, allow_null=True)
    restart_timeout = format_field(Timeout, required=False, allow_null=True)
    repack_moves = format_field(MoveCount, required=False, allow_null=True)
    default_limit = format_field(LimitInUnits, required=False, allow_null=True)


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    url = UrlField("api:cluster", cluster="name")
    settings = ClusterSettingsSerializer(source="*")
    totals = format_field(Totals)
    stale_cause = OptionalText(help_text="Why Storm's data is stale, while it is.")
    fallback_cause = OptionalText(help_text="Why Nimbus is scheduling a managed cluster itself, while it is.")

    class Meta:
        model = Cluster
        fields = (
            *("url", "name", "mode", "settings", "totals", "revision", "planned_revision"),
            *("changed_at", "seen_at", "stale_cause", "fallback_cause"),
        )


class CopySerializer(StrictSerializer):
    name = serializers.SlugField(max_length=64)


class Clusters(ListModelMixin, View):
    queryset = Cluster.objects.none()  # for the schema
    open_to_limited = True
    serializer_class = ClusterSerializer
    parser_classes = [UploadedSnapshotParser]
    filterset_fields = ["mode"]
    orderings = {"name": "name", "changed_at": "changed_at"}

    def get_queryset(self) -> QuerySet[Cluster]:
        return (
            super().get_queryset() if getattr(self, "swagger_fake_view", False) else self.principal.clusters()
        )

    @extend_schema(responses=ClusterSerializer(many=True), operation_id="clusters_list")
    def get(self, request: Request) -> Response:
        return self.list(request)

    @extend_schema(
        request=json_body(Snapshot),
        responses={201: ClusterSerializer},
        examples=[OpenApiExample("One supervisor", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Makes a sandbox from a snapshot."""
        check_unlimited(self.principal)
        cluster = create_sandbox(snapshot=parse_snapshot(snapshot_body(request)), actor=self.principal.actor)
        return Response(self.get_serializer(cluster).data, status=201)


class OneCluster(ClusterView):
    serializer_class = ClusterSerializer

    @extend_schema(operation_id="clusters_retrieve", tags=["clusters"])
    def get(self, request: Request, cluster: str) -> Response:
        return Response(self.get_serializer(self.cluster).data)

    @extend_schema(operation_id="clusters_destroy", tags=["clusters"])
    def delete(self, request: Request, cluster: str) -> Response:
        """Deletes the cluster with its history. Its audit stays."""
        delete_cluster(cluster=self.cluster, actor=self.principal.actor)
        return Response(status=204)


class ClusterSettings(ClusterView):
    serializer_class = ClusterSettingsSerializer
    write_role = Role.OPERATOR

    def get(self, request: Request, cluster: str) -> Response:
        return Response(self.get_serializer(self.cluster).data)

    @extend_schema(examples=[OpenApiExample("Hold", {"hold": True}, request_only=True)])
    def patch(self, request: Request, cluster: str) -> Response:
        """Operators may set `hold` and the four that govern moves; the rest needs an admin."""
        self.change(without_units(decode(request.data, SetSettingsInUnits)))
        return self.get(request, cluster)


class ClusterSnapshot(ClusterView):
    @extend_schema(responses={200: format_schema(Snapshot)})
    def get(self, request: Request, cluster: str) -> HttpResponse:
        return HttpResponse(
            msgspec.json.encode(export_snapshot(self.cluster)), content_type="application/json"
        )


class Copies(ClusterView):
    serializer_class = ClusterSerializer

    @extend_schema(
        request=CopySerializer,
        responses={201: ClusterSerializer},
        examples=[OpenApiExample("A trial", {"name": "east-trial"}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Copies the cluster, as it is now, to a new sandbox."""
        check_unlimited(self.principal)
        name = self.valid(CopySerializer)["name"]
        copy = copy_to_sandbox(cluster=self.cluster, name=name, actor=self.principal.actor)
        return Response(self.get_serializer(copy).data, status=201)


urlpatterns = [
    path("clusters/", Clusters.as_view(), name="clusters"),
    path(C, OneCluster.as_view(), name="cluster"),
    path(C + "settings/", ClusterSettings.as_view(), name="settings"),
    path(C + "snapshot/", ClusterSnapshot.as_view(), name="snapshot"),
    path(C + "copies/", Copies.as_view(), name="copies"),
]
