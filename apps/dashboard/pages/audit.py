"""A cluster's audit, and that of what belongs to no cluster: accounts, tokens and deleted clusters."""

import json

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from apps.accounts.models import Role
from apps.clusters.filters import AuditFilter
from apps.clusters.models import AuditEntry, Cluster
from apps.dashboard.access import PageRequest, cluster_page, page
from apps.dashboard.audit_wording import describe
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.tables.audit import AuditTable, action_label

MOST_ITEMS = 100


def audit(request: PageRequest, cluster: Cluster | None = None) -> HttpResponse:
    entries = AuditEntry.objects.filter(cluster=cluster)
    actors, actions = _values(entries, "actor"), _values(entries, "action")
    bar = filter_bar(AuditFilter, request, entries, actor=actors, action=actions, target=None)
    table = AuditTable(
        request, cluster, bar.qs, exclude=("cluster_name",) if cluster else (), empty_text="No entry matches."
    )
    table.during = bar.form.during
    return render(request, "audit/index.html", {"cluster": cluster, "filters": bar.form, "table": table})


def entry(request: PageRequest, cluster: Cluster | None = None, *, pk: int) -> HttpResponse:
    found = get_object_or_404(AuditEntry, cluster=cluster, pk=pk)
    sides = {
        side: json.dumps(getattr(found, side), indent=2, ensure_ascii=False) for side in ("before", "after")
    }
    context = {"cluster": cluster, "entry": found, "action": action_label(found), "sides": sides}
    lines = describe(found, most_items=MOST_ITEMS)
    return render(request, "audit/entry.html", context | {"lines": lines})


def _values(entries: QuerySet[AuditEntry], field: str) -> list[str]:
    return list(entries.order_by().values_list(field, flat=True).distinct())


urlpatterns = [
    path("clusters/<slug:cluster>/audit/", cluster_page()(audit), name="audit"),
    path("clusters/<slug:cluster>/audit/<int:pk>/", cluster_page()(entry), name="audit-entry"),
    path("audit/", page(Role.ADMIN)(audit), name="site-audit"),
    path("audit/<int:pk>/", page(Role.ADMIN)(entry), name="site-audit-entry"),
]
