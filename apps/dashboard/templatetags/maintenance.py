from typing import Any

from django import template

from apps.clusters.models import Cluster
from apps.scheduling.maintenance.selectors import overdue_workers

register = template.Library()


@register.inclusion_tag("maintenance/banner.html", takes_context=True)
def maintenance_banner(context: template.Context, cluster: Cluster) -> dict[str, Any]:
    shown = context.get("job")  # its own page says all this
    jobs = [job for job in cluster.maintenances.filter(ended_at=None) if job != shown]
    return {"cluster": cluster, "jobs": jobs, "overdue": overdue_workers(cluster)}
