from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, StrictSerializer, UrlField
from apps.api.paging import NewestFirst
from apps.engine.changes import LONGEST_REASON
from apps.paging.models import Silence
from apps.paging.selectors.silences import silences
from apps.paging.services.silences import LONGEST, add_silence, end_silence
from apps.reports.models import Alert


class SilenceSerializer(serializers.ModelSerializer[Silence]):
    url = UrlField("api:silence", pk="pk")
    kind = OptionalText()
    tenant = OptionalText()
    host = OptionalText()
    active = serializers.BooleanField()
    ended_by = OptionalText(help_text="Who ended it early.")

    class Meta:
        model = Silence
        fields = (
            *("url", "id", "kind", "tenant", "host", "reason"),
            *("author", "created_at", "ends", "active", "ended_by"),
        )


class NewSilenceSerializer(StrictSerializer):
    kind = serializers.ChoiceField(Alert.Kind.choices, required=False, allow_null=True)
    tenant = OptionalText(required=False, max_length=255, help_text="With those below it.")
    host = OptionalText(required=False, max_length=255)
    reason = serializers.CharField(max_length=LONGEST_REASON)
    ends = serializers.DateTimeField(help_text=f"Within {LONGEST.days} days. UTC unless it has an offset.")

    def validate_kind(self, kind: str | None) -> str:
        return kind or ""


class SilenceFilter(filters.FilterSet):  # type: ignore[misc]
    active = filters.BooleanFilter(help_text="Whether it has not ended.")


class SilenceView(ClusterView):
    serializer_class = SilenceSerializer
    write_role = Role.OPERATOR

    def get_queryset(self) -> QuerySet[Silence]:
        return silences(self.cluster, timezone.now())


class Silences(SilenceView, generics.ListAPIView[Any]):
    """Newest first. Those that have ended are kept for at least 30 days."""

    filterset_class = SilenceFilter
    pagination_class = NewestFirst

    @extend_schema(
        request=NewSilenceSerializer,
        responses={201: SilenceSerializer},
        examples=[
            OpenApiExample(
                "A host",
                {"host": "n1.example", "reason": "New disk", "ends": "2027-03-01T18:00:00Z"},
                request_only=True,
            )
        ],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Keeps from every route the alerts that match all that is given; with no filter, all of them."""
        made = add_silence(
            cluster=self.cluster, actor=self.principal.actor, **self.valid(NewSilenceSerializer)
        )
        return Response(self.get_serializer(self.get_queryset().get(pk=made.pk)).data, status=201)


class OneSilence(SilenceView, generics.RetrieveAPIView[Any]):
    def delete(self, request: Request, cluster: str, pk: int) -> Response:
        """Ends it now. 409 if it has already ended."""
        end_silence(silence=self.get_object(), actor=self.principal.actor)
        return Response(status=204)


urlpatterns = [
    path(C + "silences/", Silences.as_view(), name="silences"),
    path(C + "silences/<int:pk>/", OneSilence.as_view(), name="silence"),
]
