"""Conditions that keep a whole cluster from being scheduled as it should be."""

from collections.abc import Iterator
from datetime import datetime

from apps.clusters.models import Cluster
from apps.engine.collecting import grouped
from apps.engine.wording import some
from apps.reports.models import Alert
from apps.reports.selectors.conditions.base import Condition, is_stale
from apps.scheduling.maintenance.selectors import Progress, overdue_workers
from apps.scheduling.selectors.brake import brake_of

STUCK_SECONDS = 60  # a maintenance may only be waiting for a killed topology to go
HELD_UP_SECONDS = 900  # a host may be reported as patched while it still reboots


def source(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    if is_stale(cluster, now):
        summary = f"The data is stale. {cluster.stale_cause or 'Storm has not been heard from.'}"
        yield Condition(cluster.name, Alert.Kind.STALE_DATA, "", summary, cluster.seen_at or now)
    if cluster.fallback_cause:
        summary = f"Nimbus is using its own scheduler: {cluster.fallback_cause}"
        yield Condition(cluster.name, Alert.Kind.FALLBACK, "", summary, now)


def tripped_brake(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    if cluster.hold and not cluster.storm_schedules and (brake := brake_of(cluster=cluster)).tripped:
        summary = f"The brake has put the cluster on hold, until an operator lifts it. {brake.cause}"
        yield Condition(cluster.name, Alert.Kind.BRAKE_TRIPPED, "", summary, brake.tripped_at or now)


def stopped_moves(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    """These name no host, so that the silence of a host under maintenance does not hide them."""
    for key, own in grouped(overdue_workers(cluster), lambda restart: restart.topology).items():
        summary = f"Moves are paused. Moved, and not up in time: {some([*map(str, own)], 3)}. {own[0].sign}"
        yield Condition(cluster.name, Alert.Kind.WORKER_OVERDUE, key, summary.strip(), now)
    for job in cluster.maintenances.filter(ended_at=None):
        kind, progress = Alert.Kind.MAINTENANCE_STOPPED, Progress(job)
        if job.pause_cause or job.shortage:
            summary = f"Maintenance {job.pk} is {job.state}. {progress.cause}"
            patience = 0 if job.pause_cause else STUCK_SECONDS
            yield Condition(cluster.name, kind, str(job.pk), summary, now, patience)
        for host, why in progress.held_up_by.items():
            summary = f"Maintenance {job.pk} is held up. {why}"
            yield Condition(cluster.name, kind, host, summary, now, HELD_UP_SECONDS)
