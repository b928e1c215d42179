from typing import Any

from django.db.models import Case, F, Value, When
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from apps.clusters.filters import TenantFilter
from apps.clusters.models import Cluster
from apps.clusters.selectors import lists
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.usage import tenants_chart
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.tables.queues import queue_context
from apps.dashboard.tables.tenants import TenantTable

ABOVE_EVERY_RATIO = 1e18


@cluster_page()
def tenants(request: PageRequest, cluster: Cluster) -> HttpResponse:
    ranks = {f"{resource}_rank": _utilization_rank(resource) for resource in text.RESOURCES}
    bar = filter_bar(TenantFilter, request, lists.tenants(cluster).annotate(**ranks), search=None)
    table = TenantTable(
        request,
        cluster,
        bar.qs,
        exclude=("requested_cpu", "requested_memory") if cluster.scheduler == "multitenant" else ("nodes",),
        empty_text="No tenants here. A tenant appears when it has a guarantee or a topology.",
    )
    context = {
        "cluster": cluster,
        "totals": cluster.totals,
        "filters": bar.form,
        "table": table,
        "tenant_charts": [tenants_chart(cluster, resource) for resource in text.RESOURCES],
    }
    return render(request, "tenants/index.html", context)


def _utilization_rank(resource: str) -> Coalesce:
    borrowing = When(**{f"used_{resource}__gt": 0}, then=Value(ABOVE_EVERY_RATIO))
    return Coalesce(F(f"{resource}_utilization"), Case(borrowing, default=Value(-1.0)))


@cluster_page()
def tenant(request: PageRequest, cluster: Cluster, name: str) -> HttpResponse:
    found: Any = get_object_or_404(lists.tenants(cluster), name=name)
    own = lists.topologies(cluster).filter(owner=name)
    names = dict(own.filter(key__in=[found.next_to_start, found.first_to_evict]).values_list("key", "name"))
    context = {
        "cluster": cluster,
        "tenant": found,
        "guarantee": lists.guarantee(cluster, name),
        "next_to_start": names.get(found.next_to_start),
        "first_to_evict": names.get(found.first_to_evict),
        **queue_context(request, cluster, own.order_by(*lists.QUEUE_ORDER), one_tenant=True),
    }
    return render(request, "tenants/tenant.html", context)


urlpatterns = [
    path("clusters/<slug:cluster>/tenants/", tenants, name="tenants"),
    path("clusters/<slug:cluster>/tenants/<name:name>/", tenant, name="tenant"),
]
