"""Filters that a page and its API route share."""

from typing import Any

import django_filters as filters
from django import forms
from django.db.models import QuerySet

from apps.clusters.models import AuditEntry, ClosedHost, Reservation, Supervisor, Tenant, Topology
from apps.clusters.times import TimeRange, parse_range
from apps.engine.validation import InputError


class TimeRangeForm(forms.Form):
    """`from`, `to` and `tz`. Once cleaned, `during` is the range, or None if it was refused."""

    during: TimeRange | None = None

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name, label in (("from", "From"), ("to", "To (not included)"), ("tz", "Time zone")):
            self.fields[name] = forms.CharField(label=label, required=False)

    def clean(self) -> None:
        # A FilterSet expects a filter for each value that stays in `cleaned_data`.
        asked = {name: self.cleaned_data.pop(name, "") for name in ("from", "to", "tz")}
        try:
            self.during = parse_range(asked)
        except InputError as error:
            self.add_error(error.path, error.cause)


class TenantFilter(filters.FilterSet):  # type: ignore[misc]
    search = filters.CharFilter("name", "icontains", label="Name contains")

    class Meta:
        model = Tenant
        fields = ["name", "parent"]


class TopologyFilter(filters.FilterSet):  # type: ignore[misc]
    search = filters.CharFilter("name", "icontains", label="Name contains")

    class Meta:
        model = Topology
        fields = ["state", "owner", "name", "best_effort", "pool"]


class SupervisorFilter(filters.FilterSet):  # type: ignore[misc]
    search = filters.CharFilter("host", "icontains", label="Host contains")

    class Meta:
        model = Supervisor
        fields = ["host", "rack", "status", "pool"]


class ClosedHostFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = ClosedHost
        fields = ["host", "author"]


class ReservationFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = Reservation
        fields = ["tenant", "state"]


class AuditFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = AuditEntry
        form = TimeRangeForm
        fields = ["actor", "action", "target"]

    def filter_queryset(self, queryset: QuerySet[AuditEntry]) -> Any:
        if not self.is_valid():
            return queryset.none()
        return super().filter_queryset(queryset).filter(self.form.during.holds("at"))
