"""The panels that the reports add to other pages."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import RequestContext
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.dashboard import navigation
from apps.dashboard.charts.history import usage_charts
from apps.dashboard.tables.reports import money, share
from apps.reports.models import Alert
from apps.reports.query import first_of_last
from apps.reports.selectors.alerts import alerts, webhook_fault
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.selectors.timeline import Timeline

MOST_NAMED = 6
SUBJECT_PAGES = {
    Alert.Kind.GUARANTEE_UNMET: "tenant",
    Alert.Kind.TOPOLOGY_PENDING: "topology",
    Alert.Kind.WORKER_OVERDUE: "topology",
    Alert.Kind.WORKER_RESTARTING: "topology",
    Alert.Kind.DRAIN_STUCK: "host",
}
# On the overview, these list their subjects. The others give the oldest one's summary.
LISTED = {
    Alert.Kind.GUARANTEE_UNMET: "Guarantee unmet for too long",
    Alert.Kind.TOPOLOGY_PENDING: "Pending for too long",
}

register = template.Library()
register.filter(money)
register.filter(share)


@register.filter
def subject_page(alert: Alert) -> str | None:
    return SUBJECT_PAGES.get(Alert.Kind(alert.kind))


@register.inclusion_tag("reports/history_panel.html")
def history_panel(cluster: Cluster, tenant: str = "", *, rolled_up: bool = False) -> dict[str, Any]:
    now = timezone.now()
    asked = {"from": str(first_of_last(7, now.date()))} | ({"tenant": tenant} if tenant else {})
    asked |= {"group_by": "subtree"} if rolled_up else {}
    timeline, query = Timeline(cluster, now), UTILIZATION.query(asked, now).whole()
    context = {
        "cluster": cluster,
        "charts": usage_charts(timeline, query),
        "resolution": timeline.history.resolution,
        "narrowed": "?" + urlencode(asked),
    }
    if tenant:
        context |= {
            "delivery": next(DELIVERY.rows(timeline, query), None),
            "charges": list(CHARGEBACK.rows(timeline, query)),
        }
    return context


@register.inclusion_tag("reports/alerts_panel.html")
def alerts_panel(cluster: Cluster) -> dict[str, Any]:
    """One line for each kind. The overview itself says when rounds have stopped."""
    active = list(alerts(cluster).filter(cluster=cluster, ended_at=None).order_by("since", "subject"))
    groups = [
        {
            "first": found[0],
            "named": found[:MOST_NAMED],
            "more": len(found[MOST_NAMED if kind in LISTED else 1 :]),
            "heading": LISTED.get(kind),
            "page": subject_page(found[0]),
        }
        for kind in Alert.Kind
        if (found := [alert for alert in active if alert.kind == kind])
    ]
    return {"cluster": cluster, "groups": groups, "webhook_fault": webhook_fault()}


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def report_tabs(context: RequestContext) -> dict[str, Any]:
    """The tabs carry the range and the tenant along."""
    request: Any = context["request"]
    asked = {k: v for k in ("from", "to", "tz", "interval", "tenant", "under") if (v := request.GET.get(k))}
    kept = urlencode(
        asked | ({"group_by": "subtree"} if "subtree" in request.GET.get("group_by", "") else {})
    )
    links = navigation.links(
        navigation.TABS["reports"], cluster=context["cluster"], account=request.user, path=request.path
    )
    return {"links": [replace(link, url=f"{link.url}?{kept}") if kept else link for link in links]}
