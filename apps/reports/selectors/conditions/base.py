from datetime import datetime
from typing import NamedTuple

from apps.clusters import clock
from apps.clusters.history.steps import milliseconds, silent_since
from apps.clusters.models import Cluster


class Condition(NamedTuple):
    cluster_name: str
    kind: str
    subject: str
    summary: str
    since: datetime
    patience: float = 0  # seconds
    tenant: str = ""  # if set, the summary names no other tenant's topology
    host: str = ""
    rack: str = ""
    doubtful: bool = False  # it keeps an alert that has started, but starts none


def is_stale(cluster: Cluster, now: datetime) -> bool:
    if cluster.stale_cause:
        return True
    if not (cluster.seen_at and hasattr(cluster, "history")):
        return False
    at = cluster.seen_at + clock.elapsed(cluster.seen_at, now)
    return silent_since(cluster, cluster.history, milliseconds(at)) is not None
