"""The blacklist and the drains: the two ways to close a host."""

from typing import Any, Literal

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView, StrictSerializer, UrlField
from apps.clusters.filters import ClosedHostFilter
from apps.clusters.models import ClosedHost
from apps.clusters.store.locking import locked
from apps.engine.changes import CloseHost, OpenHost


class ClosedHostSerializer(serializers.ModelSerializer[ClosedHost]):
    url = UrlField(lambda entry: f"api:{entry.kind}-entry", host="host")

    class Meta:
        model = ClosedHost
        fields = ("url", "host", "reason", "author", "created_at", "expires")


class ClosureSerializer(StrictSerializer):
    host = serializers.CharField(max_length=255)
    reason = serializers.CharField(required=False, allow_blank=True, max_length=500)
    expires = serializers.DateTimeField(
        required=False, allow_null=True, help_text="UTC unless it has an offset."
    )


class ClosedHostView(ClusterView):
    kind: Literal["blacklist", "drain"] = "blacklist"
    serializer_class = ClosedHostSerializer
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[ClosedHost]:
        return self.cluster.closed_hosts.filter(kind=self.kind).order_by("host")


class ClosedHosts(ClosedHostView, generics.ListAPIView[Any]):
    filterset_class = ClosedHostFilter
    orderings = {name: name for name in ("host", "created_at", "expires")}

    @extend_schema(
        request=ClosureSerializer,
        responses={201: ClosedHostSerializer},
        examples=[
            OpenApiExample("A bad disk", {"host": "n1.example", "reason": "Disk errors"}, request_only=True)
        ],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """A host is on one of the two lists at most, so this takes it off the other."""
        change = CloseHost(kind=self.kind, **self.valid(ClosureSerializer))
        with locked(self.cluster):
            self.change(change)
            return Response(self.get_serializer(self.get_queryset().get(host=change.host)).data, status=201)


class OneClosedHost(ClosedHostView, generics.RetrieveAPIView[Any]):
    lookup_field = "host"

    def delete(self, request: Request, cluster: str, host: str) -> Response:
        self.get_object()
        self.change(OpenHost(host))
        return Response(status=204)


urlpatterns = [
    path(C + "blacklist/", ClosedHosts.as_view(kind="blacklist"), name="blacklist"),
    path(C + "blacklist/<name:host>/", OneClosedHost.as_view(kind="blacklist"), name="blacklist-entry"),
    path(C + "drains/", ClosedHosts.as_view(kind="drain"), name="drains"),
    path(C + "drains/<name:host>/", OneClosedHost.as_view(kind="drain"), name="drain-entry"),
]
