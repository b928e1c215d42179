from typing import Any

from django.db.models import QuerySet
from django.urls import path
from rest_framework import generics, serializers

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField, format_field
from apps.clusters.filters import TenantFilter
from apps.clusters.models import Tenant
from apps.clusters.selectors import lists
from apps.clusters.subtrees import Subtree
from apps.engine.accounting import Amounts, Utilization
from apps.engine.snapshot import Limit


class TenantStatusSerializer(serializers.ModelSerializer[Tenant]):
    url = UrlField("api:tenant", tenant="name")
    guarantee = format_field(Amounts)
    requested = format_field(Amounts)
    used = format_field(Amounts)
    classes = format_field(dict[str, Amounts], help_text="`used`, by class.")
    utilization = format_field(Utilization, help_text="`used` ÷ `own_guarantee`.")
    parent = OptionalText()  # type: ignore[assignment]
    children = serializers.IntegerField(help_text="How many.")
    own_guarantee = format_field(Amounts, help_text="What it has not divided among its children.")
    limit = format_field(Limit | None, help_text="In effect: its own, or the default.")
    subtree = format_field(Subtree)
    next_to_start = serializers.CharField(allow_null=True, help_text="A topology's id.")
    first_to_evict = serializers.CharField(allow_null=True, help_text="A topology's id.")

    class Meta:
        model = Tenant
        fields = (
            *("url", "name", "guarantee", "requested", "used", "classes", "utilization"),
            *("isolated_nodes", "empty_pool", "held_nodes"),
            *("running", "pending", "next_to_start", "first_to_evict"),
            *("parent", "children", "own_guarantee", "limit", "limit_is_default", "subtree"),
        )


class TenantView(ClusterView):
    serializer_class = TenantStatusSerializer

    def get_queryset(self) -> QuerySet[Tenant]:
        return lists.tenants(self.cluster)


class Tenants(TenantView, generics.ListAPIView[Any]):
    """Everyone who has a guarantee or a topology. Only `subtree` counts the topologies below a tenant."""

    filterset_class = TenantFilter
    orderings = {
        "name": "name",
        "utilization": "utilization_rank",
        **{name: name for name in ("running", "pending", "used_cpu", "used_memory")},
    }


class OneTenant(TenantView, generics.RetrieveAPIView[Any]):
    lookup_field, lookup_url_kwarg = "name", "tenant"


urlpatterns = [
    path(C + "tenants/", Tenants.as_view(), name="tenants"),
    path(C + "tenants/<name:tenant>/", OneTenant.as_view(), name="tenant"),
]
