from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.reports.selectors.alerts import alerts, webhook_fault


@cluster_page()
def alert_list(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = alerts(cluster).order_by(F("ended_at").desc(nulls_first=True), "-id")
    context = {
        "cluster": cluster,
        "page": Paginator(found, 50).get_page(request.GET.get("page")),
        "has_webhook": bool(settings.ALERT_WEBHOOK),
        "webhook_fault": webhook_fault(),
    }
    return render(request, "reports/alerts.html", context)


urlpatterns = [path("clusters/<slug:cluster>/reports/alerts/", alert_list, name="alerts")]
