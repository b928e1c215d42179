from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from django.utils import timezone
from django_filters import rest_framework as filters
from rest_framework import generics, serializers

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField
from apps.api.paging import NewestFirst
from apps.paging.selectors.matching import Matcher
from apps.reports.models import Alert
from apps.reports.selectors.alerts import alerts


class AlertSerializer(serializers.ModelSerializer[Alert]):
    url = UrlField("api:alert", pk="pk")
    subject = OptionalText(help_text="A tenant, a host, or the id of a topology or a maintenance.")
    tenant = OptionalText(help_text="The tenant that it concerns.")
    host = OptionalText(help_text="The host that it concerns.")
    rack = OptionalText(help_text="That host's rack.")
    started_at = serializers.DateTimeField(help_text="When the condition had lasted too long.")
    silenced = serializers.SerializerMethodField(help_text="Why no route hears of it, if it is silenced.")

    class Meta:
        model = Alert
        fields = (
            "url",
            "id",
            "kind",
            "subject",
            "tenant",
            "host",
            "rack",
            "summary",
            "since",
            "started_at",
            "ended_at",
            "silenced",
        )

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(timezone.now())

    def get_silenced(self, alert: Alert) -> str | None:
        return self._matcher.shown_silence(alert, self.context["view"].cluster) or None


class AlertFilter(filters.FilterSet):  # type: ignore[misc]
    active = filters.BooleanFilter("ended_at", "isnull", help_text="Whether it has not ended.")
    kind = filters.ChoiceFilter(choices=Alert.Kind.choices)


class AlertView(ClusterView):
    serializer_class = AlertSerializer

    def get_queryset(self) -> QuerySet[Alert]:
        return alerts(self.cluster)


class Alerts(AlertView, generics.ListAPIView[Any]):
    """Newest first, with those of the whole server, and those that ended in the last 30 days."""

    filterset_class = AlertFilter
    pagination_class = NewestFirst


class OneAlert(AlertView, generics.RetrieveAPIView[Any]):
    pass


urlpatterns = [
    path(C + "alerts/", Alerts.as_view(), name="alerts"),
    path(C + "alerts/<int:pk>/", OneAlert.as_view(), name="alert"),
]
