from datetime import datetime

from apps.clusters.database import keep_newest
from apps.clusters.models import Cluster
from apps.engine.snapshot import Snapshot

COUNTS_KEPT = 500


def record_closed_counts(cluster: Cluster, snapshot: Snapshot, now: datetime) -> None:
    """Appends a row if a count has changed. Call it under the cluster's lock."""
    counts = {
        "blacklisted": len(snapshot.blacklist),
        "draining": len(snapshot.draining),
        "suspect": len(set(snapshot.suspect)),
    }
    if counts != cluster.closed_counts.values(*counts).first():
        cluster.closed_counts.create(at=now, **counts)
        keep_newest(cluster.closed_counts.all(), COUNTS_KEPT)
