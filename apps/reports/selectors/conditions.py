"""What is wrong right now. A condition becomes an alert once it has lasted for its `patience`."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from django.conf import settings

from apps.clusters.history.levels import Levels
from apps.clusters.history.steps import live_tenants, milliseconds, moment_of, silent_since
from apps.clusters.models import Cluster, Topology
from apps.clusters.selectors.owed import owed_topologies
from apps.engine.collecting import grouped
from apps.engine.units import cores, gib
from apps.engine.wording import some
from apps.reports.models import Alert
from apps.scheduling.maintenance.selectors import Progress, overdue_workers
from apps.scheduling.selectors.health import why_rounds_stopped

STUCK_SECONDS = 60  # a maintenance may only be waiting for a killed topology to go
HELD_UP_SECONDS = 900  # a host may be reported as patched while it still reboots


class Condition(NamedTuple):
    cluster_name: str
    kind: str
    subject: str
    summary: str
    since: datetime
    patience: float = 0  # seconds
    tenant: str = ""
    host: str = ""
    rack: str = ""


def conditions(now: datetime) -> Iterator[Condition]:
    if cause := why_rounds_stopped(now):
        yield Condition("", Alert.Kind.ROUNDS_STOPPED, "", f"Rounds have stopped. {cause}", now)
    for cluster in Cluster.objects.select_related("history"):
        yield from _source(cluster, now)
        yield from _unmet_guarantees(cluster)
        yield from _stopped_moves(cluster, now)
    yield from _pending_topologies(now)


def _source(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    silent = hasattr(cluster, "history") and silent_since(cluster, cluster.history, milliseconds(now))
    if cluster.stale_cause or silent:
        summary = f"The data is stale. {cluster.stale_cause or 'Storm has not been heard from.'}"
        yield Condition(cluster.name, Alert.Kind.STALE_DATA, "", summary, cluster.seen_at or now)
    if cluster.fallback_cause:
        summary = f"Nimbus is using its own scheduler: {cluster.fallback_cause}"
        yield Condition(cluster.name, Alert.Kind.FALLBACK, "", summary, now)


def _unmet_guarantees(cluster: Cluster) -> Iterator[Condition]:
    owed = cache(lambda: owed_topologies(cluster))  # read only if somebody is short
    for tenant, step in live_tenants(cluster).items():
        levels = Levels(*step.levels)
        # A tenant that has all of one resource is waiting to borrow, which is no broken promise.
        has_cpu = levels.guarantee_cpu and not levels.short_of_cpu
        has_memory = levels.guarantee_memory and not levels.short_of_memory
        if levels.short and not has_cpu and not has_memory and (levels.guarantee_nodes or tenant in owed()):
            summary = f"{tenant} has work waiting, and {_shortfall(levels)} that it is owed."
            kind, patience = Alert.Kind.GUARANTEE_UNMET, settings.ALERT_UNMET_SECONDS
            yield Condition(cluster.name, kind, tenant, summary, moment_of(step.at), patience, tenant=tenant)


def _stopped_moves(cluster: Cluster, now: datetime) -> Iterator[Condition]:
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


def _shortfall(levels: Levels) -> str:
    if levels.guarantee_nodes:
        return f"holds {levels.held_nodes} of the {levels.guarantee_nodes} isolated supervisors"
    cpu, memory = levels.used_cpu - levels.revocable_cpu, levels.used_memory - levels.revocable_memory
    lacking = ((cores, levels.due_cpu - cpu), (gib, levels.due_memory - memory))
    return "lacks " + " and ".join(unit(amount / 1000) for unit, amount in lacking if amount > 0)


def _pending_topologies(now: datetime) -> Iterator[Condition]:
    cutoff = now - timedelta(seconds=settings.ALERT_PENDING_SECONDS)
    found = Topology.objects.filter(state=Topology.State.PENDING, state_since__lte=cutoff)
    columns = ("cluster__name", "key", "name", "owner", "state_since", "outcome__reason")
    for cluster, key, name, owner, since, reason in found.values_list(*columns):
        summary = f"{name} of {owner} is still pending. {reason or ''}".strip()
        yield Condition(cluster, Alert.Kind.TOPOLOGY_PENDING, key, summary, since, tenant=owner)
