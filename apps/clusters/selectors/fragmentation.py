"""How much of the free capacity an executor of a given size can use, and what strands the rest."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from apps.clusters.models import Cluster, Supervisor
from apps.engine.accounting import Amounts
from apps.engine.snapshot import milli, rounded

Column = NDArray[np.int64]

STORM_DEFAULT_EXECUTOR = Amounts(10, 128)


@dataclass(frozen=True)
class Stranded:
    cause: str  # what ran out: slots, cpu or memory
    supervisors: int
    amounts: Amounts


@dataclass(frozen=True)
class Gap:
    """The room on one supervisor."""

    supervisor: str
    host: str
    amounts: Amounts


@dataclass(frozen=True)
class RackRoom:
    rack: str
    usable: Amounts
    stranded: Amounts


@dataclass(frozen=True)
class Fragmentation:
    executor: Amounts
    fits: int
    free: Amounts
    usable: Amounts
    stranded: Amounts
    causes: list[Stranded]
    most_cpu: Gap | None
    most_memory: Gap | None
    racks: list[RackRoom]  # the most stranded CPU first


def fragmentation(
    cluster: Cluster, *, cpu: float | None = None, memory: float | None = None
) -> Fragmentation:
    """For ordinary work on open hosts. The executor is the cluster's average one, unless given."""
    average = _average_executor(cluster)
    executor = Amounts(cpu or average.cpu, memory or average.memory)
    names, free, has_slot = _room(cluster)
    size = np.array([[max(1, milli(executor.cpu))], [max(1, milli(executor.memory))]])
    each = free // size
    worker_fits = free[0] >= milli(cluster.min_worker_cpu)
    fits = np.where(has_slot & worker_fits, each.min(axis=0), 0)
    usable = fits * size
    stranded = free - usable
    cpu_ran_out = ~worker_fits | (each[0] <= each[1])
    causes = {"slots": ~has_slot, "cpu": has_slot & cpu_ran_out, "memory": has_slot & ~cpu_ran_out}
    can_start = has_slot & worker_fits & free.all(axis=0)
    return Fragmentation(
        executor=executor,
        fits=int(fits.sum()),
        free=_total(free),
        usable=_total(usable),
        stranded=_total(stranded),
        causes=[
            Stranded(cause, int((where & stranded.any(axis=0)).sum()), _total(stranded[:, where]))
            for cause, where in causes.items()
        ],
        most_cpu=_largest_gap(names, free, can_start, resource=0),
        most_memory=_largest_gap(names, free, can_start, resource=1),
        racks=_racks([rack for _, _, rack in names], usable, stranded),
    )


def _average_executor(cluster: Cluster) -> Amounts:
    totals = cluster.totals
    if not (totals.requested.cpu and totals.requested.memory):
        return STORM_DEFAULT_EXECUTOR
    return Amounts(
        rounded(totals.requested.cpu / totals.executors), rounded(totals.requested.memory / totals.executors)
    )


def _room(cluster: Cluster) -> tuple[list[tuple[str, str, str]], Column, NDArray[np.bool_]]:
    """Each open supervisor's id, host and rack; its free amounts in thousandths; whether a slot is free."""
    amounts = [
        f"{part}{r}" for part in ("", "revocable_", "used_", "best_effort_") for r in ("cpu", "memory")
    ]
    rows = list(
        cluster.supervisors.filter(status=Supervisor.Status.OPEN)
        .order_by("key")
        .values_list("key", "host", "rack", "total_slots", "used_slots", *amounts)
    )
    table = np.array([row[3:] for row in rows], dtype=float).reshape(len(rows), 2 + len(amounts)).T
    capacity, revocable, used, best_effort = (
        np.rint(table[2:] * 1000).astype(np.int64).reshape(4, 2, len(rows))
    )
    # Best-effort work takes the revocable capacity first.
    free = np.maximum(capacity - used + np.minimum(best_effort, revocable), 0)
    return [row[:3] for row in rows], free, table[0] > table[1]


def _total(amounts: Column) -> Amounts:
    return Amounts.of(*amounts.sum(axis=1).tolist())


def _largest_gap(
    names: list[tuple[str, str, str]], free: Column, can_start: NDArray[np.bool_], *, resource: int
) -> Gap | None:
    if not can_start.any():
        return None
    best = int(np.lexsort((-free[1 - resource], -free[resource], ~can_start))[0])
    return Gap(names[best][0], names[best][1], Amounts.of(*free[:, best].tolist()))


def _racks(racks: list[str], usable: Column, stranded: Column) -> list[RackRoom]:
    names, index = np.unique(np.array(racks, dtype=object), return_inverse=True)
    sums = np.zeros((len(names), 4), dtype=np.int64)
    np.add.at(sums, index, np.vstack([usable, stranded]).T)
    rooms = [
        RackRoom(name, Amounts.of(*row[:2]), Amounts.of(*row[2:]))
        for name, row in zip(names, sums.tolist(), strict=True)
    ]
    return sorted(rooms, key=lambda room: -room.stranded.cpu)
