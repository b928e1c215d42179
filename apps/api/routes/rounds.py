from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView, UrlField
from apps.api.paging import NewestFirst
from apps.clusters.services.wakeups import request_round
from apps.scheduling.models import Event, Round


class EventSerializer(serializers.ModelSerializer[Event]):
    class Meta:
        model = Event
        fields = (
            "kind",
            "topology",
            "tenant",
            "for_topology",
            "code",
            "reason",
            "new_workers",
            "stopped_workers",
        )


class RoundSerializer(serializers.ModelSerializer[Round]):
    url = UrlField("api:round", pk="pk")
    events = EventSerializer(many=True)

    class Meta:
        model = Round
        fields = (
            "url",
            "id",
            "at",
            "revision",
            "trigger",
            "repeats",
            "seconds",
            "restarted_workers",
            "events",
        )


class RequestedRoundSerializer(serializers.Serializer[Any]):
    revision = serializers.IntegerField(help_text="Done once the cluster's `planned_revision` reaches this.")


class RoundView(ClusterView):
    serializer_class = RoundSerializer
    write_role = Role.OPERATOR
    filter_backends = []

    def get_queryset(self) -> QuerySet[Round]:
        return self.cluster.rounds.prefetch_related("events")


class Rounds(RoundView, generics.ListAPIView[Any]):
    """Newest first."""

    pagination_class = NewestFirst

    @extend_schema(description="Asks for a round.", request=None, responses={202: RequestedRoundSerializer})
    def post(self, request: Request, cluster: str) -> Response:
        request_round(cluster=self.cluster, trigger=f"request by {self.principal.actor}")
        return Response(RequestedRoundSerializer(self.cluster).data, status=202)


class OneRound(RoundView, generics.RetrieveAPIView[Any]):
    pass


urlpatterns = [
    path(C + "rounds/", Rounds.as_view(), name="rounds"),
    path(C + "rounds/<int:pk>/", OneRound.as_view(), name="round"),
]
