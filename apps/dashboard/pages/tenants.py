from typing import Any

from django import forms
from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Coalesce, NullIf
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from apps.clusters.filters import TenantFilter
from apps.clusters.models import Cluster, Tenant
from apps.clusters.models.limits import limit_of
from apps.clusters.selectors import lists, tree
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.usage import tenants_chart, tree_chart
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.tables.queues import queue_context
from apps.dashboard.tables.tenants import TenantTable
from apps.scheduling.selectors import guarantees

ABOVE_EVERY_RATIO = 1e18


@cluster_page()
def tenants(request: PageRequest, cluster: Cluster) -> HttpResponse:
    has_tree = tree.has_tree(cluster)
    under = request.GET.get("under", "")
    top = cluster.tenants.filter(name=under).first() if under and under.isprintable() else None
    bar = filter_bar(TenantFilter, request, _ranked(cluster, top), search=None)
    rows = bar.qs
    if top:  # a search stays within the subtree
        bar.form.fields["under"] = forms.CharField(required=False, widget=forms.HiddenInput)
    context = {
        "cluster": cluster,
        "totals": cluster.totals,
        "filters": bar.form,
        "has_tree": has_tree,
        "top": top,
        "default_limit": None if cluster.storm_schedules else limit_of(cluster.default_limit),
        "table": _table(request, cluster, rows, top, indented=not request.GET.get("search")),
        "tenant_charts": [
            tree_chart(cluster, top, resource) if has_tree else tenants_chart(cluster, resource)
            for resource in text.RESOURCES
        ],
    }
    return render(request, "tenants/index.html", context)


def _table(
    request: PageRequest, cluster: Cluster, rows: Any, top: Tenant | None, *, indented: bool, **options: Any
) -> TenantTable:
    pooled = cluster.scheduler == "multitenant"
    return TenantTable(
        request,
        cluster,
        rows,
        top_depth=(len(top.ancestors) if top else 0) if indented else None,
        exclude=("requested_cpu", "requested_memory") if pooled else ("nodes",),
        empty_text="No tenants here. A tenant appears when it has a guarantee or a topology.",
        **options,
    )


def _ranked(cluster: Cluster, top: Tenant | None) -> QuerySet[Tenant, Any]:
    ranks = {f"{resource}_rank": _utilization_rank(resource) for resource in text.RESOURCES}
    return tree.tenants(cluster, top).annotate(**ranks)


def _utilization_rank(resource: str) -> Coalesce:
    used, guarantee = f"subtree_used_{resource}", f"guarantee_{resource}"
    of_subtree = When(children__gt=0, then=F(used) / NullIf(guarantee, 0.0))
    borrowing = When(**{f"{used}__gt": 0}, then=Value(ABOVE_EVERY_RATIO))
    return Coalesce(Case(of_subtree, default=f"{resource}_utilization"), Case(borrowing, default=Value(-1.0)))


@cluster_page()
def tenant(request: PageRequest, cluster: Cluster, name: str) -> HttpResponse:
    found: Any = get_object_or_404(lists.tenants(cluster), name=name)
    own = lists.topologies(cluster).filter(owner=name)
    names = dict(own.filter(key__in=[found.next_to_start, found.first_to_evict]).values_list("key", "name"))
    context = {
        "cluster": cluster,
        "tenant": found,
        "guarantee": lists.guarantee(cluster, name),
        "warnings": guarantees.warnings_about(cluster=cluster, tenant=name),
        "limited": [one for one in (found, *reversed(tree.ancestors(cluster, found))) if one.limit],
        "next_to_start": names.get(found.next_to_start),
        "first_to_evict": names.get(found.first_to_evict),
        **queue_context(request, cluster, own.order_by(*lists.QUEUE_ORDER), one_tenant=True),
    }
    if found.children:
        context["subtree"] = _table(
            request, cluster, _ranked(cluster, found), found, indented=True, prefix="subtree-", per_page=20
        )
        context["tenant_charts"] = [tree_chart(cluster, found, resource) for resource in text.RESOURCES]
    return render(request, "tenants/tenant.html", context)


urlpatterns = [
    path("clusters/<slug:cluster>/tenants/", tenants, name="tenants"),
    path("clusters/<slug:cluster>/tenants/<name:name>/", tenant, name="tenant"),
]
