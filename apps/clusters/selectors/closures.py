"""Closed hosts: how far each drain has come, what it cannot move, and which hosts are suspect."""

from dataclasses import dataclass
from typing import Any

from django.db.models import F, IntegerField, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest

from apps.clusters.models import Advice, ClosedHost, Cluster, Supervisor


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
    trusted: bool = False  # a maintenance took it out, which explains Storm's suspicion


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
    """Hosts that Storm blacklisted. One is released when a round has had to give it work."""
    if not cluster.suspect:
        return []
    released = set(_advice(cluster, "released"))
    taken_out = cluster.maintenance_hosts.exclude(trusted_until=None)
    trusted = set(taken_out.values_list("host", flat=True)).difference(cluster.lost_hosts)
    closed = cluster.supervisors.filter(
        ~Q(status=Supervisor.Status.OPEN) | Q(host__in=taken_out.values("host"))
    )
    workers = dict(closed.values_list("host").annotate(Sum("used_slots")))
    return [Suspect(host, workers.get(host), host in released, host in trusted) for host in cluster.suspect]


def _advice(cluster: Cluster, part: str) -> list[Any]:
    return Advice.objects.filter(cluster=cluster).values_list(part, flat=True).first() or []
