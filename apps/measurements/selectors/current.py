"""What tenants, topologies and hosts use now, from each worker's latest sample."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec import UNSET

from apps.clusters.models import Cluster
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree
from apps.measurements.selectors.workers import WorkerLoad


@dataclass(frozen=True)
class MeasuredLoad:
    """Of some workers. What is measured is the sum over those that report, and null if none does."""

    name: str
    workers: int
    reporting: int
    requested_cpu: float
    requested_memory: float
    reporting_requested_cpu: float  # the figures to compare with
    reporting_requested_memory: float
    cpu: float | None
    heap: float | None
    rss: float | None

    @property
    def cpu_ratio(self) -> float | None:
        known = self.cpu is not None and self.reporting_requested_cpu
        return (self.cpu or 0) / self.reporting_requested_cpu if known else None


def summed(name: str, workers: Sequence[WorkerLoad]) -> MeasuredLoad:
    reporting = [worker for worker in workers if worker.at]
    return MeasuredLoad(
        name=name,
        workers=len(workers),
        reporting=len(reporting),
        requested_cpu=_sum(worker.requested_cpu for worker in workers) or 0,
        requested_memory=_sum(worker.requested_memory for worker in workers) or 0,
        reporting_requested_cpu=_sum(worker.requested_cpu for worker in reporting) or 0,
        reporting_requested_memory=_sum(worker.requested_memory for worker in reporting) or 0,
        cpu=_sum(worker.cpu for worker in reporting),
        heap=_sum(worker.heap for worker in reporting),
        rss=_sum(worker.rss for worker in reporting),
    )


def by_topology(workers: Iterable[WorkerLoad]) -> list[MeasuredLoad]:
    """Named by id."""
    return _grouped((worker.topology, worker) for worker in workers)


def by_host(workers: Iterable[WorkerLoad]) -> list[MeasuredLoad]:
    return _grouped((worker.host, worker) for worker in workers)


def by_owner(workers: Iterable[WorkerLoad]) -> list[MeasuredLoad]:
    return _grouped((worker.tenant, worker) for worker in workers)


def by_tenant(cluster: Cluster, workers: Iterable[WorkerLoad]) -> list[MeasuredLoad]:
    """A parent's figures include those of the tenants below it."""
    tree = tenant_tree(cluster)
    return _grouped((name, worker) for worker in workers for name in tree.path(worker.tenant))


def tenant_tree(cluster: Cluster) -> Tree:
    rows = cluster.tenants.values_list("name", "parent")
    return Tree(Tenant(name, parent=parent or UNSET) for name, parent in rows)


def _grouped(named: Iterable[tuple[str, WorkerLoad]]) -> list[MeasuredLoad]:
    groups = defaultdict(list)
    for name, worker in named:
        groups[name].append(worker)
    return [summed(name, groups[name]) for name in sorted(groups)]


def _sum(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return round(sum(known), 3) if known else None
