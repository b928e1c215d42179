from datetime import datetime, timedelta

from apps.clusters.models import Cluster
from apps.engine.snapshot import Snapshot

PATIENCE = timedelta(minutes=5)  # after which a restart would come as a surprise


def end_freed_slots(*, cluster: Cluster, facts: Snapshot, now: datetime) -> None:
    """A request stands until Nimbus reports its worker gone, since any one reply may be lost."""
    if requests := list(cluster.freed_slots.all()):
        running = {(worker.topology, worker.supervisor, worker.port) for worker in facts.workers}
        for request in requests:
            gone = (request.topology, request.supervisor, request.port) not in running
            if gone or now - request.created_at >= PATIENCE:
                request.delete()
