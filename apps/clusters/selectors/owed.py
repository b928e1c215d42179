"""Who waits although a guarantee covers the work. The overview and the alerts both ask here."""

from copy import copy

from apps.clusters.models import Cluster
from apps.clusters.selectors import lists
from apps.clusters.selectors.snapshots import read_snapshot
from apps.engine.order import waiting_inside
from apps.engine.plans import NEVER_FITS, OVER_LIMIT


def owed_topologies(cluster: Cluster) -> dict[str, str]:
    """By tenant: the name of the first in its queue that waits and is inside."""
    pending = cluster.topologies.filter(state="pending").exclude(outcome__code__in=[NEVER_FITS, OVER_LIMIT])
    waiting = list(pending.order_by(*lists.QUEUE_ORDER).values_list("key", "owner", "name"))
    if not waiting:
        return {}
    running = set(cluster.topologies.filter(state="running").values_list("key", flat=True))
    snapshot = read_snapshot(copy(cluster))  # reading refreshes the cluster, which is the caller's
    inside = waiting_inside(snapshot, running, {key for key, _, _ in waiting})
    return {owner: name for key, owner, name in reversed(waiting) if key in inside}
