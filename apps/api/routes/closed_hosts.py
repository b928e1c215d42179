"""The blacklist and the drains: the two ways to close a host."""

from typing import Any, Literal

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.accounts.permissions import edit_as
from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, StrictSerializer, UrlField, format_field
from apps.clusters.filters import ClosedHostFilter
from apps.clusters.models import ClosedHost
from apps.clusters.selectors.closures import closed_hosts
from apps.clusters.selectors.hosts import hosts_in_rack
from apps.clusters.services.closing import without_weakening
from apps.clusters.store.locking import locked
from apps.engine.changes import CloseHost, OpenHost
from apps.engine.snapshot import MAX_SUPERVISORS
from apps.engine.validation import InputError


class ClosedHostSerializer(serializers.ModelSerializer[ClosedHost]):
    url = UrlField(lambda entry: f"api:{entry.kind}-entry", host="host")
    reason = OptionalText()
    workers = serializers.IntegerField(
        allow_null=True,
        help_text="Still on the host; null if it is not in the cluster.",
    )
    kept_empty = serializers.BooleanField(
        help_text="No worker can arrive unseen. With this and 0 `workers`, the host is safe to take out."
    )

    class Meta:
        model = ClosedHost
        fields = (
            *("url", "host", "reason", "author", "created_at", "expires"),
            *("workers", "workers_when_closed", "kept_empty"),
        )


class ClosureSerializer(StrictSerializer):
    host = serializers.CharField(max_length=255)
    reason = OptionalText(required=False, max_length=500)
    expires = serializers.DateTimeField(
        required=False, allow_null=True, help_text="UTC unless it has an offset."
    )


class ManyClosuresSerializer(StrictSerializer):
    hosts = serializers.ListField(
        child=serializers.CharField(max_length=255), default=list, max_length=MAX_SUPERVISORS
    )
    rack = serializers.CharField(
        required=False, max_length=255, help_text="Adds every host now in this rack."
    )
    reason = OptionalText(required=False, max_length=500)
    expires = serializers.DateTimeField(required=False, allow_null=True)

    def get_fields(self) -> dict[str, Any]:
        kind = format_field(Literal["blacklist", "drain"], source="kind", default="blacklist")
        return super().get_fields() | {"as": kind}


class ClosedNamesSerializer(serializers.Serializer[Any]):
    hosts = serializers.ListField(child=serializers.CharField())
    kept = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Those that stay drained, or closed for longer than was asked. Left out if there are none.",
    )
    left_out_if_empty = ("kept",)


class ClosedHostView(ClusterView):
    kind: Literal["blacklist", "drain"] = "blacklist"
    serializer_class = ClosedHostSerializer
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[ClosedHost, Any]:
        return closed_hosts(self.cluster).filter(kind=self.kind)


class ClosedHosts(ClosedHostView, generics.ListAPIView[Any]):
    """Blacklisted hosts get no new work. Draining hosts are also emptied."""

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
        """Opens the host."""
        with locked(self.cluster):
            self.get_object()
            self.change(OpenHost(host))
        return Response(status=204)


class Closures(ClusterView):
    write_role = Role.OPERATOR

    @extend_schema(
        request=ManyClosuresSerializer,
        responses=ClosedNamesSerializer,
        examples=[
            OpenApiExample("A rack", {"rack": "r1", "as": "drain", "reason": "New switch"}, request_only=True)
        ],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Blacklists or drains many hosts, or a whole rack, in one change. It never weakens an entry."""
        given = self.valid(ManyClosuresSerializer)
        hosts = set(given.pop("hosts"))
        if rack := given.pop("rack", None):
            if not (members := hosts_in_rack(self.cluster, rack)):
                raise InputError("rack", f"there is no rack {rack!r}")
            hosts |= members
        if not hosts:
            raise InputError("hosts", "name at least one host, or a rack")
        with locked(self.cluster):
            changes, kept = without_weakening(
                self.cluster, (CloseHost(host, **given) for host in sorted(hosts))
            )
            edit_as(self.principal, cluster=self.cluster, changes=changes)
        return Response({"hosts": sorted(hosts)} | ({"kept": kept} if kept else {}))


urlpatterns = [
    path(C + "closures/", Closures.as_view(), name="closures"),
    path(C + "blacklist/", ClosedHosts.as_view(kind="blacklist"), name="blacklist"),
    path(C + "blacklist/<name:host>/", OneClosedHost.as_view(kind="blacklist"), name="blacklist-entry"),
    path(C + "drains/", ClosedHosts.as_view(kind="drain"), name="drains"),
    path(C + "drains/<name:host>/", OneClosedHost.as_view(kind="drain"), name="drain-entry"),
]
