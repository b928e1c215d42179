"""Reads a cluster's rows, from this process's memory while `state_id` is the same."""

import threading
from collections import OrderedDict
from uuid import UUID

from apps.clusters.models import Cluster
from apps.clusters.store.rows import Layout, Rows, TopologyRow
from apps.clusters.store.tables import SUPERVISORS, TENANTS, TOPOLOGIES, WORKERS

CLUSTERS_KEPT = 4
_recent: OrderedDict[int, tuple[UUID, UUID, Rows]] = OrderedDict()
_guard = threading.Lock()


def read_rows(cluster: Cluster) -> Rows | None:
    """The rows that go with `cluster.state_id`, or None if a write has replaced them."""
    state_id, layout_id, kept = _recent.get(cluster.pk, (None, None, None))
    if state_id == cluster.state_id:
        return kept
    topologies, tenants = TOPOLOGIES.read(cluster.pk), TENANTS.read(cluster.pk)
    layout = kept.layout if kept and layout_id == cluster.layout_id else _read_layout(cluster, topologies)
    if not (layout and is_current(cluster)):
        return None
    rows = Rows(layout, topologies, tenants)
    remember(cluster, rows)
    return rows


def _read_layout(cluster: Cluster, topologies: dict[int, TopologyRow]) -> Layout | None:
    supervisors, workers = SUPERVISORS.read(cluster.pk), WORKERS.read(cluster.pk)
    # Tables read on either side of a write may not refer to each other.
    return Layout.of(supervisors, workers, topologies) if is_current(cluster) else None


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
