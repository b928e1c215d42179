from typing import Any

from django import template

from apps.clusters.models import Cluster
from apps.scheduling.maintenance.selectors import overdue_workers

register = template.Library()


@register.inclusion_tag("maintenance/banner.html")
def maintenance_banner(cluster: Cluster) -> dict[str, Any]:
    return {
        "cluster": cluster,
        "jobs": cluster.maintenances.filter(ended_at=None),
        "overdue": overdue_workers(cluster),
    }
