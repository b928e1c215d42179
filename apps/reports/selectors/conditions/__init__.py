"""What is wrong right now. A condition becomes an alert once it has lasted for its `patience`."""

from collections.abc import Iterator
from datetime import datetime

from apps.clusters.models import Cluster
from apps.reports.models import Alert
from apps.reports.selectors.conditions import hosts, scheduling, tenants
from apps.reports.selectors.conditions.base import Condition
from apps.scheduling.selectors.health import why_rounds_stopped

__all__ = ["Condition", "conditions"]


def conditions(now: datetime) -> Iterator[Condition]:
    if cause := why_rounds_stopped(now):
        yield Condition("", Alert.Kind.ROUNDS_STOPPED, "", f"Rounds have stopped. {cause}", now)
    for cluster in Cluster.objects.select_related("history", "lookout").defer("lookout__hosts"):
        yield from scheduling.source(cluster, now)
        yield from scheduling.tripped_brake(cluster, now)
        yield from scheduling.stopped_moves(cluster, now)
        yield from hosts.lost_hosts(cluster, now)
        yield from hosts.stuck_drains(cluster, now)
        yield from tenants.unmet_guarantees(cluster)
        yield from tenants.evictions(cluster)
        yield from tenants.restarting(cluster, now)
        yield from tenants.unread_topologies(cluster, now)
    yield from tenants.unschedulable_topologies(now)
    yield from tenants.pending_topologies(now)
