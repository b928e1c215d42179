from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.paging.selectors.matching import Matcher, routes_of
from apps.paging.selectors.silences import in_effect, silences
from apps.reports.selectors.alerts import alerts, webhook_fault


@cluster_page()
def alert_list(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = alerts(cluster).order_by(F("ended_at").desc(nulls_first=True), "-id")
    page = Paginator(found, 50).get_page(request.GET.get("page"))
    matcher = Matcher(timezone.now())
    context = {
        "cluster": cluster,
        "page": page,
        "alerts": [(alert, matcher.shown_silence(alert, cluster)) for alert in page],
        "silences": silences(cluster, matcher.now).filter(in_effect(matcher.now)),
        "routes": routes_of(cluster),
        "has_webhook": bool(settings.ALERT_WEBHOOK),
        "webhook_fault": webhook_fault(),
    }
    return render(request, "reports/alerts.html", context)


urlpatterns = [path("clusters/<slug:cluster>/reports/alerts/", alert_list, name="alerts")]
