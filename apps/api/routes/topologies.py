from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from msgspec import structs
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField, format_field
from apps.api.schema import body_without, json_body
from apps.clusters.filters import TopologyFilter
from apps.clusters.models import Topology
from apps.clusters.selectors import lists
from apps.clusters.store.locking import locked
from apps.engine import snapshot as formats
from apps.engine.accounting import Amounts
from apps.engine.changes import EditTopology, Kill, Submit
from apps.engine.validation import InputError, decode
from apps.storm.observe.selectors import with_storm_report

EXAMPLE = {
    "id": "clicks",
    "owner": "ads",
    "components": [
        {"id": "read", "executors": 2},
        {"id": "count", "executors": 4, "cpu": 25, "inputs": ["read"]},
    ],
}


class StormsWordsSerializer(serializers.Serializer[Any]):
    status = OptionalText(help_text="ACTIVE, INACTIVE, REBALANCING or KILLED.")
    message = OptionalText(help_text="From its scheduler.")


class TopologyStatusSerializer(serializers.ModelSerializer[Topology]):
    url = UrlField("api:topology", topology="key")
    id = serializers.CharField(source="key")
    rank = serializers.IntegerField(allow_null=True, help_text="Place in the order; 1 is the most entitled.")
    code = OptionalText()
    reason = OptionalText()
    pool = OptionalText()
    placed_workers = serializers.IntegerField(source="worker_count")
    planned_state = serializers.CharField(
        allow_null=True, help_text="In the latest plan. Where Storm schedules, this and `reason` are advice."
    )
    storm = StormsWordsSerializer(allow_null=True, help_text="What Storm says, in an observed cluster.")
    uptime = serializers.IntegerField()
    degraded = serializers.BooleanField(help_text="Pending, but with some workers.")
    squeezed = serializers.BooleanField(help_text="Running with fewer workers than `wanted_workers`.")
    requested = format_field(Amounts)
    used = format_field(Amounts)

    class Meta:
        model = Topology
        fields: tuple[str, ...] = (
            *("url", "id", "name", "owner", "priority", "best_effort", "uptime"),
            *("state", "state_since", "degraded", "rank", "code", "reason", "requested", "used"),
            *("executors", "placed_executors", "placed_workers", "wanted_workers", "squeezed", "pool"),
            *("planned_state", "storm"),
        )


class TopologyDetailSerializer(TopologyStatusSerializer):
    components = format_field(list[formats.Component], source="spec.components")

    class Meta(TopologyStatusSerializer.Meta):
        fields = (*TopologyStatusSerializer.Meta.fields, "components")

    def get_fields(self) -> dict[str, Any]:
        """With the rest of the format, so that whatever can be set can be read."""
        fields = super().get_fields()
        return fields | {
            field.name: format_field(field.type, source=f"definition.{field.name}")
            for field in structs.fields(formats.Topology)
            if field.name not in fields
        }


class TopologyView(ClusterView):
    write_role = Role.OPERATOR
    tenants_write = True

    def get_queryset(self) -> QuerySet[Topology]:
        return with_storm_report(lists.topologies(self.cluster), cluster=self.cluster)

    def describe(self, key: str) -> dict[str, Any]:
        return TopologyDetailSerializer(
            self.get_queryset().get(key=key), context=self.get_serializer_context()
        ).data


class Topologies(TopologyView, generics.ListAPIView[Any]):
    """In scheduling order, unless `ordering` is given."""

    serializer_class = TopologyStatusSerializer
    filterset_class = TopologyFilter
    orderings = {"id": "key"} | {
        name: name for name in ("name", "owner", "priority", "rank", "state", "used_cpu", "used_memory")
    }

    @extend_schema(
        description="Submits a topology.",
        request=json_body(formats.Topology),
        responses={201: TopologyDetailSerializer},
        examples=[OpenApiExample("A spout and a bolt", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        topology = decode(request.data, formats.Topology)
        with locked(self.cluster):
            self.change(Submit(topology))
            return Response(self.describe(topology.id), status=201)


class OneTopology(TopologyView, generics.RetrieveAPIView[Any]):
    serializer_class = TopologyDetailSerializer
    lookup_field, lookup_url_kwarg = "key", "topology"

    @extend_schema(
        request=body_without(EditTopology, "op", "id"),
        examples=[OpenApiExample("More important", {"priority": 5}, request_only=True)],
    )
    def patch(self, request: Request, cluster: str, topology: str) -> Response:
        """Workers that the new definition outdates are restarted."""
        change = decode({"id": topology} | request.data, EditTopology)
        if change.id != topology:
            raise InputError("id", "cannot be changed")
        with locked(self.cluster):
            self.get_object()
            self.change(change)
            return Response(self.describe(topology))

    def delete(self, request: Request, cluster: str, topology: str) -> Response:
        """Kills it. Its timeline and its usage stay."""
        with locked(self.cluster):
            self.get_object()
            self.change(Kill(topology))
        return Response(status=204)


urlpatterns = [
    path(C + "topologies/", Topologies.as_view(), name="topologies"),
    path(C + "topologies/<name:topology>/", OneTopology.as_view(), name="topology"),
]
