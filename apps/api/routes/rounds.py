from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView, ComputedList
from apps.api.fields import OptionalText, UrlField
from apps.api.paging import NewestFirst
from apps.api.schema import range_parameters
from apps.clusters.services.wakeups import request_round
from apps.clusters.times import parse_range
from apps.scheduling.filters import RoundFilter
from apps.scheduling.models import Event, Round
from apps.scheduling.selectors import history


class CausedSerializer(serializers.Serializer[Any]):
    code = OptionalText()

    def get_fields(self) -> dict[str, Any]:
        beneficiary = OptionalText(source="for_topology", help_text="The topology that got its room.")
        return super().get_fields() | {"for": beneficiary}


class EventSerializer(CausedSerializer, serializers.ModelSerializer[Event]):
    entitlement = OptionalText(help_text="Why the topology that got its room came first.")
    reason = OptionalText()
    cause = OptionalText(help_text="The change that led to it. If null, the round's trigger.")

    class Meta:
        model = Event
        fields = (
            *("kind", "topology", "tenant", "new_workers", "stopped_workers"),
            *("code", "reason", "entitlement", "cause"),
        )


class RoundSerializer(serializers.ModelSerializer[Round]):
    url = UrlField("api:round", pk="pk")
    events = EventSerializer(many=True)

    class Meta:
        model = Round
        fields = (
            *("url", "id", "at", "first_at", "revision", "trigger", "repeats"),
            *("seconds", "restarted_workers", "events"),
        )


class RequestedRoundSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField(help_text="Done once the cluster's `planned_revision` reaches this.")


class MomentSerializer(CausedSerializer):
    at = serializers.DateTimeField(help_text="Of the latest repeat.")
    first_at = serializers.DateTimeField()
    repeats = serializers.IntegerField()
    kind = serializers.CharField(help_text="An event's kind, or submitted, edited or killed.")
    summary = serializers.CharField()
    detail = OptionalText()
    cause = serializers.CharField()


class RoundView(ClusterView):
    serializer_class = RoundSerializer
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[Round]:
        return self.cluster.rounds.prefetch_related("events")


@extend_schema_view(get=extend_schema(parameters=range_parameters()))
class Rounds(RoundView, generics.ListAPIView[Any]):
    """Newest first. A run of repeats is in a range if any time from its `first_at` to its `at` is."""

    pagination_class = NewestFirst
    filterset_class = RoundFilter

    @extend_schema(description="Asks for a round.", request=None, responses={202: RequestedRoundSerializer})
    def post(self, request: Request, cluster: str) -> Response:
        request_round(cluster=self.cluster, trigger=f"request by {self.principal.actor}")
        return Response(RequestedRoundSerializer(self.cluster).data, status=202)


class OneRound(RoundView, generics.RetrieveAPIView[Any]):
    pass


@extend_schema(parameters=range_parameters())
class Timeline(ComputedList):
    """What happened to a topology and why, newest first, with repeats merged. It outlives the topology."""

    serializer_class = MomentSerializer
    orderings = {"at": "at"}

    def get_queryset(self) -> Any:
        key = self.kwargs["topology"]
        moments = history.timeline(self.cluster, key, parse_range(self.request.query_params))
        known = moments or self.cluster.topologies.filter(key=key).exists()
        if not (known or history.timeline(self.cluster, key)):
            raise Http404(f"There is no topology {key!r}.")
        return moments


urlpatterns = [
    path(C + "topologies/<name:topology>/timeline/", Timeline.as_view(), name="timeline"),
    path(C + "rounds/", Rounds.as_view(), name="rounds"),
    path(C + "rounds/<int:pk>/", OneRound.as_view(), name="round"),
]
