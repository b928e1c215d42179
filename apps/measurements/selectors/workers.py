"""What workers said last: whether they work, what they use, and which keep restarting."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.clusters.database import batches
from apps.clusters.models import Cluster
from apps.measurements.selectors.assignments import Slot

FRESH = timedelta(minutes=6)  # so that samples every five minutes leave no gap
RESTART_WINDOW = timedelta(hours=1)
MANY_STARTS = 4  # one rebalance may start a worker twice
SAME_START = timedelta(seconds=5)  # a start that is worked out from an uptime is this rough
OVERLOAD = 0.9  # of a host's capacity


class Readiness(NamedTuple):
    topology: str  # its name
    ready: bool  # every executor is in its loop
    since: datetime  # the first report of this process that said so
    as_of: datetime
    started: datetime | None


class WorkerLoad(NamedTuple):
    """A worker that is assigned now. Without a fresh sample, the measured figures are None."""

    topology: str  # its id
    topology_name: str
    tenant: str
    host: str
    supervisor: str
    port: int
    requested_cpu: float
    requested_memory: float
    reporting: bool = False
    cpu: float | None = None
    heap: float | None = None
    heap_max: float | None = None
    rss: float | None = None


@dataclass(frozen=True)
class RestartingWorker:
    topology: str  # its name
    supervisor: str
    port: int
    starts: int  # in the last hour
    last_started_at: datetime


@dataclass(frozen=True)
class OverloadedHost:
    host: str
    resource: str  # cpu or memory
    capacity: float
    requested: float
    measured: float  # by the workers that report, so at least this


def readiness(cluster: Cluster, slots: Iterable[Slot]) -> dict[Slot, Readiness]:
    """From each slot's latest sample that has `ready`, however old."""
    wanted = set(slots)
    columns = ("supervisor", "port", "ready_topology", "ready", "ready_since", "ready_at", "started_at")
    reports = cluster.slot_reports.exclude(ready=None)
    return {
        (supervisor, port): Readiness(*rest)
        for keys in batches({supervisor for supervisor, _ in wanted})
        for supervisor, port, *rest in reports.filter(supervisor__in=keys).values_list(*columns)
        if (supervisor, port) in wanted
    }


def topologies_reporting_traffic(cluster: Cluster, now: datetime | None = None) -> set[str]:
    """The names of those with a worker that has just reported its traffic and busy time."""
    fresh = cluster.slot_reports.filter(has_traffic=True, load_at__gte=(now or timezone.now()) - FRESH)
    return {name for name in fresh.values_list("load_topology", flat=True).distinct() if name}


def worker_loads(cluster: Cluster, now: datetime | None = None, **filters: object) -> list[WorkerLoad]:
    """`filters` choose among the cluster's `Worker` rows."""
    workers = cluster.workers.filter(**filters)
    reports = cluster.slot_reports.filter(load_at__gte=(now or timezone.now()) - FRESH)
    if filters:
        reports = reports.filter(supervisor__in=workers.values("supervisor__key"))
    latest = reports.values_list("supervisor", "port", "load_topology", "cpu", "heap", "heap_max", "rss")
    fresh = {row[:3]: (True, *row[3:]) for row in latest}
    names = ("topology__key", "topology__name", "topology__owner", "supervisor__host", "supervisor__key")
    return [
        WorkerLoad(*row, *fresh.get((row[4], row[5], row[1]), ()))
        for row in workers.values_list(*names, "port", "cpu", "memory")
    ]


def restarting_workers(
    cluster: Cluster, now: datetime | None = None, since: Mapping[str, datetime] | None = None
) -> list[RestartingWorker]:
    """Most starts first. `since` has, by topology name, a moment before which starts do not count."""
    recent = cluster.worker_starts.filter(at__gte=(now or timezone.now()) - RESTART_WINDOW).order_by("at")
    starts = defaultdict(list)
    for topology, supervisor, port, at in recent.values_list("topology", "supervisor", "port", "at"):
        if not since or at >= since.get(topology, at):
            starts[topology, supervisor, port].append(at)
    found = [
        RestartingWorker(*worker, count, times[-1])
        for worker, times in sorted(starts.items())
        if (count := 1 + sum(b - a > SAME_START for a, b in pairwise(times))) >= MANY_STARTS
    ]
    return sorted(found, key=lambda worker: -worker.starts)


def overloaded_hosts(cluster: Cluster) -> list[OverloadedHost]:
    """Hosts whose workers use nearly all of a resource, and more of it than they asked for. Worst first."""
    by_host = defaultdict(list)
    for load in _near_capacity(cluster):
        by_host[load.host].append(load)
    found = []
    capacities = cluster.supervisors.values_list("host").annotate(Sum("cpu"), Sum("memory")).order_by("host")
    for host, cpu, memory in (row for some in batches(by_host) for row in capacities.filter(host__in=some)):
        workers = by_host[host]
        resident = sum(w.rss or w.heap or 0 for w in workers)
        for resource, capacity, requested, measured in (
            ("cpu", cpu, sum(w.requested_cpu for w in workers), sum(w.cpu or 0 for w in workers)),
            ("memory", memory, sum(w.requested_memory for w in workers), resident),
        ):
            if measured >= OVERLOAD * capacity and requested < min(capacity, measured):
                found.append(
                    OverloadedHost(host, resource, capacity, round(requested, 3), round(measured, 3))
                )
    return sorted(found, key=lambda each: -each.measured / each.capacity)


def _near_capacity(cluster: Cluster) -> list[WorkerLoad]:
    """The workers of hosts with a supervisor that may be overloaded. The database sifts the rest."""
    reports = cluster.slot_reports.filter(supervisor=OuterRef("key")).values("supervisor")

    def used(figure: Any) -> Subquery:
        return Subquery(reports.annotate(total=Sum(figure)).values("total"))

    near = Q(cpu__lte=used("cpu") / OVERLOAD) | Q(memory__lte=used(Coalesce("rss", "heap")) / OVERLOAD)
    hosts = set(cluster.supervisors.filter(near).values_list("host", flat=True))
    return [load for some in batches(hosts) for load in worker_loads(cluster, supervisor__host__in=some)]
