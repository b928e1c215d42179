"""Supervisors, summed by host, rack and pool."""

from typing import Any, NamedTuple

from django.db.models import Count, F, Min, QuerySet, Sum

from apps.clusters.models import Cluster, Supervisor


class Load(NamedTuple):
    """Of a host or a rack. Its CPU and memory include revocable capacity."""

    name: str
    rack: str
    status: str  # of a host
    cpu: float
    used_cpu: float
    memory: float
    used_memory: float
    slots: int
    used_slots: int


def loads(supervisors: QuerySet[Supervisor], *, by: str) -> list[Load]:
    """One for each `host` or `rack`, sorted by rack and name."""
    sums = (
        supervisors.order_by()
        .values_list(by)
        .annotate(
            first_rack=Min("rack"),
            first_status=Min("status"),
            all_cpu=Sum(F("cpu") + F("revocable_cpu")),
            all_used_cpu=Sum("used_cpu"),
            all_memory=Sum(F("memory") + F("revocable_memory")),
            all_used_memory=Sum("used_memory"),
            all_slots=Sum("total_slots"),
            all_used_slots=Sum("used_slots"),
        )
    )
    return sorted(map(Load._make, sums), key=lambda load: (load.rack, load.name))


def pool_sizes(cluster: Cluster) -> list[dict[str, Any]]:
    """Empty unless the scheduler is multitenant."""
    if cluster.scheduler != "multitenant":
        return []
    sums = cluster.supervisors.values("pool").annotate(
        supervisors=Count("pk"), slots=Sum("total_slots"), used=Sum("used_slots")
    )
    found = {row["pool"]: dict(row) for row in sums}
    empty = {"supervisors": 0, "slots": 0, "used": 0}
    return [found.get(pool, {"pool": pool, **empty}) for pool in ("isolated", "default", "free")]
