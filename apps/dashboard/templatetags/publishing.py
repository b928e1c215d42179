"""Whether Storm has taken our guarantees, on pages other than Publishing."""

from typing import Any

from django import template

from apps.clusters.models import Cluster
from apps.storm.models import Publication
from apps.storm.publish.selectors import publication_status

register = template.Library()


@register.inclusion_tag("publishing/banner.html")
def publishing_banner(cluster: Cluster | None) -> dict[str, Any]:
    if not (cluster and cluster.traits.live and Publication.objects.filter(cluster=cluster).exists()):
        return {}
    status = publication_status(cluster=cluster)
    return {"cluster": cluster, "status": status, "drift": status.having("drift")}


@register.inclusion_tag("publishing/tenant.html")
def publishing_of_tenant(cluster: Cluster, tenant: str) -> dict[str, Any]:
    if not cluster.storm_schedules:
        return {}
    status = publication_status(cluster=cluster)
    row = next((row for row in status.rows if row.tenant == tenant), None)
    return {"cluster": cluster, "status": status, "row": row}
