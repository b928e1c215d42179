"""Finds work that is due, whatever became of the message that announced it."""

from datetime import datetime, timedelta

from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.clusters.services.reservations import advance_reservations
from apps.clusters.services.wakeups import enqueue, request_round
from apps.clusters.store.locking import locked
from apps.engine.changes import OpenHost
from apps.scheduling.maintenance import progress
from apps.scheduling.models import Heartbeat
from apps.scheduling.services.repacks import end_repacks
from apps.scheduling.services.requests import expire_requests
from apps.scheduling.services.rewinding import rewind_timers
from apps.scheduling.services.rounds import NEXT_BATCH, claimable

HEARTBEAT_INTERVAL = timedelta(seconds=5)


def tick(now: datetime) -> None:
    rewind_timers(now)
    advance_reservations(now)  # before rounds, as nothing can be recorded at a time before the last round's
    expire_requests(now)
    end_repacks(now)
    for cluster_id in claimable(now).values_list("pk", flat=True):
        enqueue("scheduling.run_round", cluster_id)
    for cluster in Cluster.objects.filter(closed_hosts__expires__lte=now).distinct():
        with locked(cluster):
            expired = cluster.closed_hosts.filter(expires__lte=now)
            edit(cluster=cluster, changes=[OpenHost(entry.host) for entry in expired], actor="expiry")
    for cluster in Cluster.objects.filter(next_round_at__lte=now):
        with locked(cluster):
            if Cluster.objects.filter(pk=cluster.pk, next_round_at__lte=now).update(next_round_at=None):
                request_round(cluster=cluster, trigger=NEXT_BATCH)
    progress.tick(now)
    if not Heartbeat.objects.filter(at__gt=now - HEARTBEAT_INTERVAL).exists():
        Heartbeat.objects.update_or_create(pk=1, defaults={"at": now})
