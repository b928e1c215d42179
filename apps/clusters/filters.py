"""Filters that a page and its API route share."""

import django_filters as filters

from apps.clusters.models import AuditEntry, ClosedHost, Supervisor, Tenant, Topology


class TenantFilter(filters.FilterSet):  # type: ignore[misc]
    search = filters.CharFilter("name", "icontains", label="Name contains")

    class Meta:
        model = Tenant
        fields = ["name"]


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


class AuditFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = AuditEntry
        fields = ["actor", "action", "target"]
