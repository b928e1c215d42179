from typing import Any

from django.http import Http404
from django.urls import path
from django.utils.http import parse_etags
from drf_spectacular.utils import (
    OpenApiExample,
    OpenApiParameter,
    extend_schema,
    inline_serializer,
)
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView, ComputedList
from apps.api.errors import Stale
from apps.api.fields import AmountField, OptionalText, StrictSerializer, UrlField, format_field
from apps.api.limits import LimitInUnits
from apps.clusters.models import Guarantee
from apps.clusters.selectors import lists
from apps.clusters.store.locking import locked
from apps.engine import units
from apps.engine.changes import RemoveGuarantee, SetGuarantee
from apps.engine.snapshot import Limit, Name, NodeCount, Resources
from apps.scheduling.selectors import guarantees

IF_MATCH = OpenApiParameter(
    "If-Match", str, "header", description="The `ETag` last read. A stale one gets 412."
)


class GuaranteeSerializer(serializers.ModelSerializer[Guarantee]):
    url = UrlField("api:guarantee", tenant="tenant")
    resources = format_field(Resources)
    parent = OptionalText()  # type: ignore[assignment]
    limit = format_field(Limit | None, help_text="Its own. `tenants/` has the one in effect.")

    class Meta:
        model = Guarantee
        fields = (
            *("url", "tenant", "version", "cpu", "memory", "resources", "isolated_nodes", "empty_pool"),
            *("parent", "limit"),
        )


class GuaranteeEditSerializer(StrictSerializer):
    cpu = AmountField(units.parse_cpu, required=False)
    memory = AmountField(units.parse_memory, required=False)
    resources = format_field(Resources, required=False)
    isolated_nodes = format_field(NodeCount, required=False)
    empty_pool = format_field(bool, required=False, help_text="Isolated even though `isolated_nodes` is 0.")
    parent = format_field(Name, required=False, allow_null=True, help_text="Null takes it to the top.")  # type: ignore[assignment]
    limit = format_field(LimitInUnits, required=False, allow_null=True, help_text="Replaces the whole limit.")
    note = OptionalText(required=False, max_length=500)
    # Ignored, so that what GET gave can be edited and sent back.
    url = serializers.CharField(read_only=True)
    tenant = serializers.CharField(read_only=True)
    version = serializers.IntegerField(read_only=True)


class GuaranteeView(ClusterView):
    managers_write = True

    def existing(self, tenant: str) -> Guarantee:
        guarantee = lists.guarantee(self.cluster, tenant)
        if not (guarantee.pk or self.cluster.tenants.filter(name=tenant).exists()):
            raise Http404(f"There is no tenant {tenant!r}.")
        return guarantee

    def check_version(self, tenant: str) -> None:
        if (header := self.request.headers.get("If-Match")) is None:
            return
        version = lists.guarantee(self.cluster, tenant).version
        # A compressing proxy weakens an ETag, though the version is the same.
        if not {tag.removeprefix("W/") for tag in parse_etags(header)} & {"*", f'"{version}"'}:
            raise Stale(f'The guarantee has changed: its ETag is now "{version}". Read it again.')


class OneGuarantee(GuaranteeView):
    serializer_class = GuaranteeSerializer

    def get(self, request: Request, cluster: str, tenant: str) -> Response:
        """Its `ETag` is its `version`."""
        guarantee = self.existing(tenant)
        return Response(self.get_serializer(guarantee).data, headers={"ETag": f'"{guarantee.version}"'})

    @extend_schema(
        request=GuaranteeEditSerializer,
        parameters=[IF_MATCH],
        examples=[OpenApiExample("With units", {"cpu": "8 cores", "memory": "16 GiB"}, request_only=True)],
    )
    def put(self, request: Request, cluster: str, tenant: str) -> Response:
        """A field left out stays as it is."""
        values = self.valid(GuaranteeEditSerializer)
        note = values.pop("note", "")
        if values.get("limit"):
            values["limit"] = values["limit"].parsed("limit")
        with locked(self.cluster):
            self.check_version(tenant)
            self.change(SetGuarantee(tenant, **values), note=note)
            return self.get(request, cluster, tenant)

    @extend_schema(parameters=[IF_MATCH])
    def delete(self, request: Request, cluster: str, tenant: str) -> Response:
        """A tenant with no guarantee and no topology is no longer listed. Its history stays."""
        with locked(self.cluster):
            self.existing(tenant)
            self.check_version(tenant)
            self.change(RemoveGuarantee(tenant))
        return Response(status=204)


class Guarantees(ComputedList):
    """By tenant. To edit several atomically, POST `changes/` with `expected_versions`."""

    serializer_class = GuaranteeSerializer
    orderings = {name: name for name in ("tenant", "cpu", "memory", "isolated_nodes")}

    def get_queryset(self) -> Any:
        return guarantees.guarantees(cluster=self.cluster)


class GuaranteeWarnings(ClusterView):
    @extend_schema(responses=inline_serializer("Warnings", {"warnings": format_field(list[str])}))
    def get(self, request: Request, cluster: str) -> Response:
        """A sentence for each promise that cannot be kept, and each guarantee that covers nothing."""
        return Response({"warnings": guarantees.warnings(cluster=self.cluster)})


urlpatterns = [
    path(C + "guarantees/", Guarantees.as_view(), name="guarantees"),
    path(C + "guarantees/warnings/", GuaranteeWarnings.as_view(), name="guarantee-warnings"),
    path(C + "tenants/<name:tenant>/guarantee/", OneGuarantee.as_view(), name="guarantee"),
]
