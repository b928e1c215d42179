"""Conditions of one tenant's work. The tenant may be sent them, so none names another's topology."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cache

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from apps.clusters import clock
from apps.clusters.history.levels import Levels
from apps.clusters.history.steps import live_tenants, moment_of
from apps.clusters.models import Cluster, Topology
from apps.clusters.modes import modes_where
from apps.clusters.selectors.owed import owed_topologies
from apps.engine.collecting import grouped
from apps.engine.units import cores, gib
from apps.engine.wording import some
from apps.measurements.selectors.workers import restarting_workers
from apps.reports.models import Alert
from apps.reports.selectors.conditions.base import Condition, is_stale

UNREAD_SECONDS = 60  # one page of Storm's UI may fail while Nimbus is busy


def unmet_guarantees(cluster: Cluster) -> Iterator[Condition]:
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


def _shortfall(levels: Levels) -> str:
    if levels.guarantee_nodes:
        return f"holds {levels.held_nodes} of the {levels.guarantee_nodes} isolated supervisors"
    cpu, memory = levels.used_cpu - levels.revocable_cpu, levels.used_memory - levels.revocable_memory
    lacking = ((cores, levels.due_cpu - cpu), (gib, levels.due_memory - memory))
    return "lacks " + " and ".join(unit(amount / 1000) for unit, amount in lacking if amount > 0)


def pending_topologies(now: datetime) -> Iterator[Condition]:
    kind, cutoff = (
        Alert.Kind.TOPOLOGY_PENDING,
        clock.ago(timedelta(seconds=settings.ALERT_PENDING_SECONDS), now),
    )
    # After the clock has gone back, a long wait looks short.
    alerted = Alert.objects.filter(
        cluster=OuterRef("cluster"), kind=kind, subject=OuterRef("key"), ended_at=None
    )
    waiting_still = Exists(alerted.filter(started_at__gte=OuterRef("state_since")))
    found = Topology.objects.filter(Q(state_since__lte=cutoff) | waiting_still, state=Topology.State.PENDING)
    columns = ("cluster__name", "key", "name", "owner", "state_since", "outcome__reason")
    for cluster, key, name, owner, since, reason in found.values_list(*columns):
        summary = f"{name} of {owner} is still pending. {reason or ''}".strip()
        yield Condition(cluster, kind, key, summary, since, tenant=owner)


def evictions(cluster: Cluster) -> Iterator[Condition]:
    for key, one in (cluster.lookout.recent_evictions if hasattr(cluster, "lookout") else {}).items():
        yield Condition(cluster.name, Alert.Kind.EVICTION, key, one.summary, one.at, tenant=one.tenant)


def restarting(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    """One for each topology. Starts before its submission were another topology's, of the same name."""
    if not restarting_workers(cluster, now):
        return
    rows = cluster.topologies.order_by("submitted_at").values_list("name", "key", "owner", "submitted_at")
    topologies = {name: (key, owner, at) for name, key, owner, at in rows}
    submitted = {name: at for name, (_, _, at) in topologies.items()}
    places = {key: (host, rack) for key, host, rack in cluster.supervisors.values_list("key", "host", "rack")}
    found = (
        worker for worker in restarting_workers(cluster, now, submitted) if worker.topology in topologies
    )
    for name, workers in grouped(found, lambda worker: worker.topology).items():
        key, owner, _ = topologies[name]
        where = [places.get(worker.supervisor, ("", "")) for worker in workers]
        slots = [
            f"{worker.starts:,} times on {host or worker.supervisor}, port {worker.port}"
            for worker, (host, _) in zip(workers, where, strict=True)
        ]
        summary = f"{name} of {owner} keeps restarting. In the last hour a worker started {some(slots, 3)}."
        host, rack = where[0] if len(set(where)) == 1 else ("", "")
        yield Condition(cluster.name, Alert.Kind.WORKER_RESTARTING, key, summary, now, 0, owner, host, rack)


def unread_topologies(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    """If most cannot be read, the cluster is stale, and that one alert stands for them all."""
    if not (cluster.traits.polled and cluster.unread_topologies):
        return
    owners, stale = dict(cluster.topologies.values_list("key", "owner")), is_stale(cluster, now)
    for key, (name, cause) in cluster.unread_topologies.items():
        owner = owners.get(key, "")
        result = "keeps its last figures" if key in owners else "is left out of every figure"
        summary = f"{name}{f' of {owner}' if owner else ''} cannot be read, so it {result}. {cause}"
        kind = Alert.Kind.TOPOLOGY_UNREADABLE
        yield Condition(cluster.name, kind, key, summary, now, UNREAD_SECONDS, owner, doubtful=stale)


def unschedulable_topologies(now: datetime) -> Iterator[Condition]:
    """Those that the plug-in, or our reading of its snapshot, could not describe for a plan."""
    applied = modes_where(lambda mode: mode.nimbus_applies)
    fed = Topology.objects.filter(cluster__mode__in=modes_where(lambda mode: mode.fed_by_plugin))
    columns = ("cluster__name", "cluster__mode", "key", "name", "owner", "spec__unschedulable")
    for cluster, mode, key, name, owner, why in fed.filter(spec__has_key="unschedulable").values_list(
        *columns
    ):
        if why:
            result = (
                "so it gets no new worker" if mode in applied else "which matters once the cluster is managed"
            )
            summary = f"{name} of {owner} cannot be planned as Nimbus has it, {result}. {why.rstrip('.')}."
            yield Condition(cluster, Alert.Kind.TOPOLOGY_UNREADABLE, key, summary, now, tenant=owner)
