from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.clusters.selectors.hosts import pool_sizes
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.attention import concerns
from apps.dashboard.charts.usage import tenants_chart
from apps.engine.accounting import Totals
from apps.scheduling.selectors import history
from apps.scheduling.selectors.health import why_rounds_stopped

RECENT_ROUNDS = 4
CLASS_MEANINGS = {
    "guaranteed": "Used within a tenant’s guarantee",
    "borrowed": "Used above a tenant’s guarantee",
    "isolated": "Used in a tenant’s isolated pool",
    "revocable": "Used by best-effort work",
    "closed": "Unused, on a host that takes no new work",
    "free": "Unused, and ready for work",
}


@cluster_page()
def overview(request: PageRequest, cluster: Cluster) -> HttpResponse:
    totals = cluster.totals
    context = {
        "cluster": cluster,
        "totals": totals,
        "rounds_stopped": why_rounds_stopped(timezone.now()),
        "concerns": concerns(cluster),
        "classes": _classes(totals),
        "pools": pool_sizes(cluster),
        "tenant_charts": [tenants_chart(cluster, resource) for resource in text.RESOURCES],
        "rounds": history.rounds(cluster, events_each=3)[:RECENT_ROUNDS],
    }
    return render(request, "overview/index.html", context)


def _classes(totals: Totals) -> list[dict[str, Any]]:
    return [
        {"name": name, "meaning": meaning, "amounts": totals.classes[name]}
        for name, meaning in CLASS_MEANINGS.items()
    ]


urlpatterns = [path("clusters/<slug:cluster>/", overview, name="overview")]
