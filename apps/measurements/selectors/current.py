"""What tenants, topologies and hosts use now, from each worker's latest sample."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import UNSET

from apps.clusters.models import Cluster
from apps.engine.snapshot import Tenant, rounded
from apps.engine.tree import Tree
from apps.measurements.selectors.workers import WorkerLoad


class MeasuredLoad(NamedTuple):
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
    reporting, asked_cpu, asked_memory, all_cpu, all_memory = 0, 0.0, 0.0, 0.0, 0.0
    cpu = heap = rss = None
    for worker in workers:
        all_cpu += worker.requested_cpu
        all_memory += worker.requested_memory
        if worker.reporting:
            reporting += 1
            asked_cpu += worker.requested_cpu
            asked_memory += worker.requested_memory
            cpu = cpu if worker.cpu is None else (cpu or 0) + worker.cpu
            heap = heap if worker.heap is None else (heap or 0) + worker.heap
            rss = rss if worker.rss is None else (rss or 0) + worker.rss
    requested = map(rounded, (all_cpu, all_memory, asked_cpu, asked_memory))
    measured = (figure and rounded(figure) for figure in (cpu, heap, rss))
    return MeasuredLoad._make((name, len(workers), reporting, *requested, *measured))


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
