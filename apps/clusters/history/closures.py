from datetime import datetime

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
        for newest_dropped in cluster.closed_counts.values_list("pk", flat=True)[
            COUNTS_KEPT : COUNTS_KEPT + 1
        ]:
            cluster.closed_counts.filter(pk__lte=newest_dropped).delete()
