from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField, format_field
from apps.api.schema import body_without
from apps.clusters.filters import SupervisorFilter
from apps.clusters.models import Supervisor, Worker
from apps.clusters.selectors import lists
from apps.clusters.services.loans import without_loans
from apps.clusters.store.locking import locked
from apps.engine import snapshot as formats
from apps.engine.accounting import Amounts, Slots
from apps.engine.changes import PutSupervisor, RemoveSupervisor
from apps.engine.validation import InputError, decode

EXAMPLE = {"host": "n9.example", "rack": "r1", "ports": [6700, 6701], "cpu": 400, "memory": 4096}
DERIVED = ("url", "status", "used", "slots", "pool", "pool_tenant", "workers")


class SupervisorStatusSerializer(serializers.ModelSerializer[Supervisor]):
    url = UrlField("api:supervisor", supervisor="key")
    id = serializers.CharField(source="key")
    ports = format_field(list[int])
    resources = format_field(formats.Resources)
    revocable = format_field(Amounts)
    used = format_field(Amounts)
    slots = format_field(Slots)
    pool = OptionalText()
    pool_tenant = OptionalText()

    class Meta:
        model = Supervisor
        fields: tuple[str, ...] = (
            *("url", "id", "host", "rack", "ports", "cpu", "memory", "resources", "revocable"),
            *("status", "used", "slots", "pool", "pool_tenant"),
        )


class ChargedWorkerSerializer(serializers.ModelSerializer[Worker]):
    topology = serializers.CharField(source="topology.key")
    executors = format_field(dict[str, int])

    class Meta:
        model = Worker
        fields = ("port", "topology", "executors", "cpu", "memory")


class SupervisorDetailSerializer(SupervisorStatusSerializer):
    workers = ChargedWorkerSerializer(many=True)

    class Meta(SupervisorStatusSerializer.Meta):
        fields = (*SupervisorStatusSerializer.Meta.fields, "workers")


class Supervisors(ClusterView, generics.ListAPIView[Any]):
    serializer_class = SupervisorStatusSerializer
    filterset_class = SupervisorFilter
    orderings = {"id": "key"} | {
        name: name for name in ("host", "rack", "cpu", "memory", "used_cpu", "used_memory")
    }

    def get_queryset(self) -> QuerySet[Supervisor]:
        return lists.supervisors(self.cluster)


class OneSupervisor(ClusterView, generics.RetrieveAPIView[Any]):
    serializer_class = SupervisorDetailSerializer
    lookup_field, lookup_url_kwarg = "key", "supervisor"
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[Supervisor]:
        return lists.supervisors(self.cluster).prefetch_related("workers__topology")

    @extend_schema(
        request=body_without(formats.Supervisor, "id"),
        responses={200: SupervisorDetailSerializer, 201: SupervisorDetailSerializer},
        examples=[OpenApiExample("Two slots", EXAMPLE, request_only=True)],
    )
    def put(self, request: Request, cluster: str, supervisor: str) -> Response:
        """Adds or replaces a supervisor. Fields that GET derives are ignored.

        So is `revocable`, on a host that a Mesos agent lends to.
        """
        given = {name: value for name, value in request.data.items() if name not in DERIVED}
        new = decode({"id": supervisor} | given, formats.Supervisor)
        if new.id != supervisor:
            raise InputError("id", "differs from the id in the URL")
        with locked(self.cluster):
            existed = self.cluster.supervisors.filter(key=supervisor).exists()
            [new] = without_loans(cluster=self.cluster, supervisors=[new])
            self.change(PutSupervisor(new))
            return Response(self.get_serializer(self.get_object()).data, status=200 if existed else 201)

    def delete(self, request: Request, cluster: str, supervisor: str) -> Response:
        """Its workers are lost, as if it had died."""
        with locked(self.cluster):
            self.get_object()
            self.change(RemoveSupervisor(supervisor))
        return Response(status=204)


urlpatterns = [
    path(C + "supervisors/", Supervisors.as_view(), name="supervisors"),
    path(C + "supervisors/<name:supervisor>/", OneSupervisor.as_view(), name="supervisor"),
]
