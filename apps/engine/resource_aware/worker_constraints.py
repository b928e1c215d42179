"""The constraints on which executors may share a worker. To add one, list it in `worker_constraints`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from apps.engine.resource_aware.workload import Counts, Workload


class WorkerConstraint:
    def allows(self, work: Workload, counts: Counts) -> bool:
        """Whether one worker may hold these executors."""
        raise NotImplementedError

    def most(self, work: Workload, c: int) -> int | None:
        """The most executors of one component that it allows in a worker, if it has a most."""
        return None if self.allows(work, {c: 2}) else 1


class MaxHeap(WorkerConstraint):
    def allows(self, work: Workload, counts: Counts) -> bool:
        return self._left(work, counts) >= 0

    def most(self, work: Workload, c: int) -> int | None:
        return max(1, self._left(work, {c: 0}) // work.heap[c]) if work.heap[c] else None

    def _left(self, work: Workload, counts: Counts) -> int:
        shared = sum(work.regions[name].heap for name in work.regions_of(counts)) if work.shares else 0
        return work.max_heap - work.totals(counts)[2] - shared


class OneExecutorPerWorker(WorkerConstraint):
    def allows(self, work: Workload, counts: Counts) -> bool:
        return sum(counts.values()) <= 1


class OneComponentPerWorker(WorkerConstraint):
    def allows(self, work: Workload, counts: Counts) -> bool:
        return len(counts) <= 1


class Incompatible(WorkerConstraint):
    """A component that names itself allows one of its executors in a worker."""

    def __init__(self, work: Workload) -> None:
        self.others = [{work.index[name] for name in component.incompatible} for component in work.components]

    def allows(self, work: Workload, counts: Counts) -> bool:
        return all(counts[other] <= (other == c) for c in counts for other in counts.keys() & self.others[c])


def worker_constraints(work: Workload) -> list[WorkerConstraint]:
    found: list[WorkerConstraint] = [MaxHeap()]
    if work.topology.one_executor_per_worker:
        found.append(OneExecutorPerWorker())
    if work.topology.one_component_per_worker:
        found.append(OneComponentPerWorker())
    if any(component.incompatible for component in work.components):
        found.append(Incompatible(work))
    return found
