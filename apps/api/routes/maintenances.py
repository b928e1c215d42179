"""Rolling maintenance, and the workers that it and other moves wait for."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView, ComputedList
from apps.api.fields import OptionalText, UrlField, format_field
from apps.api.schema import format_schema, json_body
from apps.clusters.models import Maintenance, MaintenanceHost, Restart
from apps.engine.maintenance import Forecast
from apps.engine.validation import decode
from apps.scheduling.maintenance import jobs
from apps.scheduling.maintenance.previews import preview_maintenance
from apps.scheduling.maintenance.requests import HostNames, MaintenanceRequest
from apps.scheduling.maintenance.selectors import Progress, restarting_workers
from apps.scheduling.maintenance.shortages import Shortage
from apps.storm.managed.restarts.watching import count_as_working

EXAMPLE = OpenApiExample(
    "One host", {"hosts": ["n1.example"], "max_hosts": 1, "reason": "Kernel update"}, request_only=True
)


class FinishedHosts(msgspec.Struct, forbid_unknown_fields=True):
    hosts: HostNames


class WorkingRestarts(msgspec.Struct, forbid_unknown_fields=True):
    """Without `ids`, every worker that is overdue."""

    ids: list[int] | None = None


class RestartSerializer(serializers.ModelSerializer[Restart]):
    since = serializers.DateTimeField(source="timed_from")
    sign = OptionalText(help_text="Why it is not known to work.")

    class Meta:
        model = Restart
        fields = ("id", "topology", "topology_name", "host", "supervisor", "port", "since", "overdue", "sign")


class MaintenanceSummarySerializer(serializers.ModelSerializer[Maintenance]):
    url = UrlField("api:maintenance", pk="pk")

    class Meta:
        model = Maintenance
        fields = (
            *("url", "id", "state", "reason", "author"),
            *("max_hosts", "max_restarting", "created_at", "ended_at"),
        )


class HostProgressSerializer(serializers.Serializer[Any]):
    host = serializers.CharField()
    rack = serializers.CharField()
    state = serializers.CharField(help_text=f"One of {', '.join(MaintenanceHost.State.values)} and stuck.")
    workers = serializers.IntegerField()
    obstacle = OptionalText(help_text="Why its drain was given up, if it was.")


class MaintenanceProgressSerializer(MaintenanceSummarySerializer):
    ready = serializers.ListField(
        source="progress.ready", child=serializers.CharField(), help_text="Empty, and safe to take out now."
    )
    cause = OptionalText(source="progress.cause", help_text="Why it is not going on.")
    counts = serializers.DictField(source="progress.counts", child=serializers.IntegerField())
    hosts = HostProgressSerializer(source="progress.hosts", many=True)
    restarting = RestartSerializer(source="progress.restarting", many=True)
    shortage = format_field(Shortage, source="progress.shortage", allow_null=True)

    class Meta:
        model = Maintenance
        fields = (
            *MaintenanceSummarySerializer.Meta.fields,
            *("ready", "cause", "counts", "hosts", "restarting", "shortage"),
        )


class MaintenanceView(ClusterView):
    write_role = Role.OPERATOR
    serializer_class: type[MaintenanceSummarySerializer] = MaintenanceProgressSerializer

    def get_queryset(self) -> QuerySet[Maintenance]:
        return self.cluster.maintenances.all()

    def progress(self, job: Maintenance, status: int = 200) -> Response:
        job.progress = Progress(job)  # type: ignore[attr-defined]
        return Response(
            MaintenanceProgressSerializer(job, context=self.get_serializer_context()).data, status
        )

    def act(self, action: Callable[..., None], **arguments: Any) -> Response:
        action(job=self.get_object(), actor=self.principal.actor, **arguments)
        return self.progress(self.get_object())


class Maintenances(MaintenanceView, generics.ListAPIView[Any]):
    serializer_class = MaintenanceSummarySerializer
    filterset_fields = ["state"]
    orderings = {"created_at": "created_at"}

    @extend_schema(
        request=json_body(MaintenanceRequest),
        responses={201: MaintenanceProgressSerializer},
        examples=[EXAMPLE],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Drains the hosts a few at a time. Take out those in `ready`, and report them to `finished/`."""
        asked = decode(request.data, MaintenanceRequest)
        return self.progress(jobs.start(cluster=self.cluster, request=asked, actor=self.principal.actor), 201)


class MaintenancePreview(ClusterView):
    write_role = Role.VIEWER

    @extend_schema(
        request=json_body(MaintenanceRequest), responses={200: format_schema(Forecast)}, examples=[EXAMPLE]
    )
    def post(self, request: Request, cluster: str) -> Response:
        """The waves, the restarts and the hosts that would stick. It changes nothing."""
        found = preview_maintenance(cluster=self.cluster, request=decode(request.data, MaintenanceRequest))
        return Response(msgspec.to_builtins(found))


class OneMaintenance(MaintenanceView):
    def get(self, request: Request, cluster: str, pk: int) -> Response:
        return self.progress(self.get_object())


class Finished(MaintenanceView):
    @extend_schema(
        request=json_body(FinishedHosts),
        examples=[OpenApiExample("One host", {"hosts": ["n1.example"]}, request_only=True)],
    )
    def post(self, request: Request, cluster: str, pk: int) -> Response:
        """These hosts are patched. Each reopens once its supervisors are present. It is safe to repeat."""
        return self.act(jobs.finish_hosts, hosts=decode(request.data, FinishedHosts).hosts)


class Pause(MaintenanceView):
    @extend_schema(request=None)
    def post(self, request: Request, cluster: str, pk: int) -> Response:
        """It moves no worker and offers no further host. Those that are out stay closed."""
        return self.act(jobs.pause)


class Resume(MaintenanceView):
    @extend_schema(request=None)
    def post(self, request: Request, cluster: str, pk: int) -> Response:
        """Workers that are overdue get their time to come up again."""
        return self.act(jobs.resume)


class Cancel(MaintenanceView):
    @extend_schema(request=None)
    def post(self, request: Request, cluster: str, pk: int) -> Response:
        """Reopens the hosts that it closed. No worker moves back."""
        return self.act(jobs.cancel)


class Restarts(ComputedList):
    """Workers that count as restarting, the overdue first."""

    serializer_class = RestartSerializer
    orderings = {"since": "timed_from"}

    def get_queryset(self) -> Any:
        return restarting_workers(self.cluster)


class Working(ClusterView):
    write_role = Role.OPERATOR

    @extend_schema(
        request=json_body(WorkingRestarts),
        responses={204: None},
        examples=[OpenApiExample("All that are overdue", {}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Counts overdue workers as working, such as those of an idle topology that has no reporter."""
        ids = decode(request.data, WorkingRestarts).ids
        count_as_working(cluster=self.cluster, actor=self.principal.actor, ids=ids)
        return Response(status=204)


M = C + "maintenances/"
urlpatterns = [
    path(M, Maintenances.as_view(), name="maintenances"),
    path(M + "preview/", MaintenancePreview.as_view(), name="maintenance-preview"),
    path(M + "<int:pk>/", OneMaintenance.as_view(), name="maintenance"),
    path(M + "<int:pk>/finished/", Finished.as_view(), name="maintenance-finished"),
    path(M + "<int:pk>/pause/", Pause.as_view(), name="maintenance-pause"),
    path(M + "<int:pk>/resume/", Resume.as_view(), name="maintenance-resume"),
    path(M + "<int:pk>/cancel/", Cancel.as_view(), name="maintenance-cancel"),
    path(C + "restarts/", Restarts.as_view(), name="restarts"),
    path(C + "restarts/working/", Working.as_view(), name="restarts-working"),
]
