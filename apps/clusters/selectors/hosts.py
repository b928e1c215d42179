"""Supervisors, summed by host, rack and pool."""

from typing import NamedTuple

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


class PoolSize(NamedTuple):
    pool: str
    supervisors: int = 0
    slots: int = 0
    used_slots: int = 0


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


def hosts_in_rack(cluster: Cluster, rack: str) -> set[str]:
    return set(cluster.supervisors.filter(rack=rack).values_list("host", flat=True))


def pool_sizes(cluster: Cluster) -> list[PoolSize]:
    """Empty unless the scheduler is multitenant."""
    if cluster.scheduler != "multitenant":
        return []
    sums = cluster.supervisors.values_list("pool").annotate(
        Count("pk"), Sum("total_slots"), Sum("used_slots")
    )
    found = {row[0]: PoolSize(*row) for row in sums}
    return [found.get(pool, PoolSize(pool)) for pool in ("isolated", "default", "free")]
