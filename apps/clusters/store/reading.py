"""Reads a cluster's rows, from this process's memory while `state_id` is the same."""

import threading
from collections import OrderedDict
from uuid import UUID

from apps.clusters.models import Cluster
from apps.clusters.store.rows import Rows
from apps.clusters.store.tables import SUPERVISORS, TENANTS, TOPOLOGIES, WORKERS

CLUSTERS_KEPT = 4
_recent: OrderedDict[int, tuple[UUID, UUID, Rows]] = OrderedDict()
_guard = threading.Lock()


def read_rows(cluster: Cluster) -> Rows | None:
    """The rows that go with `cluster.state_id`, or None if a write has replaced them."""
    state_id, layout_id, kept = _recent.get(cluster.pk, (None, None, None))
    if state_id == cluster.state_id:
        return kept
    if kept and layout_id == cluster.layout_id:
        supervisors, workers = kept.supervisors, kept.workers
    else:
        supervisors, workers = SUPERVISORS.read(cluster.pk), WORKERS.read(cluster.pk)
    rows = Rows(supervisors, TOPOLOGIES.read(cluster.pk), workers, TENANTS.read(cluster.pk))
    if not is_current(cluster):
        return None  # tables read on either side of a write may not refer to each other
    remember(cluster, rows)
    return rows


def is_current(cluster: Cluster) -> bool:
    return Cluster.objects.filter(pk=cluster.pk, state_id=cluster.state_id).exists()


def remember(cluster: Cluster, rows: Rows) -> None:
    """Safe before the commit: if it rolls back, no cluster will ever have this `state_id`."""
    with _guard:
        _recent[cluster.pk] = (cluster.state_id, cluster.layout_id, rows)
        _recent.move_to_end(cluster.pk)
        if len(_recent) > CLUSTERS_KEPT:
            _recent.popitem(last=False)


def forget(cluster: Cluster) -> None:
    with _guard:
        _recent.pop(cluster.pk, None)
