"""Closed hosts: how far each drain has come, which hosts are suspect, and how many were closed when."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, F, IntegerField, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest

from apps.clusters.models import Advice, ClosedHost, Cluster, Supervisor

MOST_STEPS = 500


@dataclass(frozen=True)
class StuckWorker:
    host: str
    supervisor: str
    port: int
    topology: str
    topology_name: str
    code: str
    reason: str

    @property
    def next_batch(self) -> bool:
        """Whether it only waits for its turn."""
        return self.code == "next_batch"


@dataclass(frozen=True)
class Suspect:
    host: str
    workers: int | None  # None for a host that is not in the cluster
    released: bool


@dataclass(frozen=True)
class ClosedCount:
    at: datetime
    blacklisted: int
    draining: int


def closed_hosts(cluster: Cluster) -> QuerySet[ClosedHost, Any]:
    """With the `workers` still on the host (None if it is not in the cluster), and how many have `moved`."""
    on_host = Supervisor.objects.filter(cluster=cluster, host=OuterRef("host")).values("host")
    workers = Subquery(on_host.annotate(total=Sum("used_slots")).values("total"), IntegerField())
    moved = Greatest(F("workers_when_closed") - Coalesce("workers", 0), 0, output_field=IntegerField())
    return cluster.closed_hosts.annotate(workers=workers, moved=moved).order_by("host")


def stuck_workers(cluster: Cluster) -> list[StuckWorker]:
    """Workers that the latest plan left on draining hosts, and that are still there."""
    stuck = {(entry["supervisor"], entry["port"]): entry for entry in _advice(cluster, "stuck")}
    if not stuck:
        return []
    rows = cluster.workers.filter(supervisor__status=Supervisor.Status.DRAINING).values_list(
        "supervisor__host", "supervisor__key", "port", "topology__key", "topology__name"
    )
    return [
        StuckWorker(host, supervisor, port, key, name, entry.get("code", ""), entry["reason"])
        for host, supervisor, port, key, name in sorted(rows)
        if (entry := stuck.get((supervisor, port)))
    ]


def suspects(cluster: Cluster) -> list[Suspect]:
    """Hosts that Storm blacklisted. One is released when the latest plan had to give it work."""
    if not cluster.suspect:
        return []
    released = set(_advice(cluster, "released"))
    closed = cluster.supervisors.exclude(status=Supervisor.Status.OPEN)
    workers = dict(closed.values_list("host").annotate(Sum("used_slots")))
    return [Suspect(host, workers.get(host), host in released) for host in cluster.suspect]


def closed_counts(cluster: Cluster, *, since: datetime, now: datetime) -> list[ClosedCount]:
    """Each count holds until the next. They come from today's entries, by undoing the audit step by step."""
    kinds = (ClosedHost.Kind.BLACKLIST.value, ClosedHost.Kind.DRAIN.value)
    counts = cluster.closed_hosts.aggregate(**{kind: Count("pk", filter=Q(kind=kind)) for kind in kinds})
    gains = {
        f"{kind}_gain": Count("pk", filter=Q(after__as=kind)) - Count("pk", filter=Q(before__as=kind))
        for kind in kinds
    }
    entries = cluster.audit.filter(action__in=["close_host", "open_host"], at__gt=since)
    steps = list(entries.values_list("at").annotate(**gains).order_by("-at")[:MOST_STEPS])
    blacklisted, draining = (counts[kind] for kind in kinds)
    found = [ClosedCount(now, blacklisted, draining)]
    for at, blacklist_gain, drain_gain in steps:
        found.append(ClosedCount(at, blacklisted, draining))
        blacklisted, draining = blacklisted - blacklist_gain, draining - drain_gain
    if len(steps) < MOST_STEPS:
        found.append(ClosedCount(max(since, cluster.created_at), blacklisted, draining))
    return found[::-1]


def _advice(cluster: Cluster, part: str) -> list[Any]:
    return Advice.objects.filter(cluster=cluster).values_list(part, flat=True).first() or []
