"""The constraints on which executors may share a worker. To add one, list it in `worker_constraints`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apps.engine.resource_aware.topology import Counts, PlannedTopology


class WorkerConstraint:
    def __init__(self, topology: PlannedTopology) -> None:
        self.topology = topology

    def allows(self, counts: Counts) -> bool:
        """Whether one worker may hold these executors."""
        raise NotImplementedError

    def most(self, c: int, wanted: int) -> int:
        """How many of the wanted executors of one component it allows in a worker of their own."""
        return wanted if self.allows({c: wanted}) else 1


class MaxHeap(WorkerConstraint):
    def allows(self, counts: Counts) -> bool:
        return self._left(counts) >= 0

    def most(self, c: int, wanted: int) -> int:
        each = self.topology.heap[c]
        return min(wanted, max(1, self._left({c: 0}) // each)) if each else wanted

    def _left(self, counts: Counts) -> int:
        topology = self.topology
        left = topology.max_heap - topology.totals(counts)[2]
        if topology.shared_regions:
            left -= sum(topology.regions[name].heap for name in topology.regions_of(counts))
        return left


class OneExecutorPerWorker(WorkerConstraint):
    def allows(self, counts: Counts) -> bool:
        return sum(counts.values()) <= 1


class OneComponentPerWorker(WorkerConstraint):
    def allows(self, counts: Counts) -> bool:
        return len(counts) <= 1


class Incompatible(WorkerConstraint):
    """A component that names itself allows one of its executors in a worker."""

    def allows(self, counts: Counts) -> bool:
        index, components = self.topology.index, self.topology.components
        pairs = ((c, index[name]) for c in counts for name in components[c].incompatible)
        return all(counts.get(other, 0) <= (other == c) for c, other in pairs)


def worker_constraints(topology: PlannedTopology) -> list[WorkerConstraint]:
    applies = {
        MaxHeap: True,
        OneExecutorPerWorker: topology.spec.one_executor_per_worker,
        OneComponentPerWorker: topology.spec.one_component_per_worker,
        Incompatible: any(component.incompatible for component in topology.components),
    }
    return [kind(topology) for kind in applies if applies[kind]]
