"""Filters that a page and its API route share."""

import django_filters as filters
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from apps.clusters.filters import TimeRangeForm
from apps.scheduling.models import Event, Round, TenantRequest


class RequestFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = TenantRequest
        fields = ["tenant", "kind", "state"]


class RoundFilter(filters.FilterSet):  # type: ignore[misc]
    """Rounds in the range, with an event that matches every filter."""

    kind = filters.ChoiceFilter(choices=Event.Kind.choices, label="Event")
    tenant = filters.CharFilter(label="Tenant")
    topology = filters.CharFilter(label="Topology name contains")

    class Meta:
        model = Round
        form = TimeRangeForm
        fields: list[str] = []

    @property
    def matching(self) -> Q:
        """The events that were asked for."""
        self.form.is_valid()
        lookups = {"kind": "kind", "tenant": "tenant", "topology": "topology_name__icontains"}
        return Q(**{lookups[name]: value for name, value in self.form.cleaned_data.items() if value})

    def filter_queryset(self, queryset: QuerySet[Round]) -> QuerySet[Round]:
        if not self.is_valid():
            return queryset.none()
        queryset = queryset.alias(began=Coalesce("first_at", "at"))
        queryset = queryset.filter(self.form.during.overlaps("began", "at"))
        if not self.matching:
            return queryset
        return queryset.filter(Exists(Event.objects.filter(self.matching, round=OuterRef("pk"))))
