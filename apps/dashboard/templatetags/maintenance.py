from typing import Any

from django import template

from apps.clusters.models import Cluster, Maintenance
from apps.scheduling.maintenance.selectors import overdue_workers

register = template.Library()


@register.inclusion_tag("maintenance/banner.html", takes_context=True)
def maintenance_banner(context: template.Context, cluster: Cluster) -> dict[str, Any]:
    shown = context.get("job")  # its own page says all this
    return {
        "cluster": cluster,
        "jobs": cluster.maintenances.filter(ended_at=None).exclude(
            pk=shown.pk if isinstance(shown, Maintenance) else None
        ),
        "overdue": overdue_workers(cluster),
    }
