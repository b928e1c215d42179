"""Packs the waiting topologies into free room together, in whichever sequence lets the most start.

This displaces nobody, and keeps only the topologies ahead of the first that failed. What is left
goes through admission one by one.
"""

import numpy as np

from apps.engine.resource_aware.grid import CPU, MEMORY, SLOTS
from apps.engine.resource_aware.grouping import BULKY
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.packing import place, place_some
from apps.engine.resource_aware.siting import portions
from apps.engine.resource_aware.workload import Counts, Seat, Workload

# Beyond this share of the free room, another sequence is unlikely to pay for its time.
WORTH_RETRYING = 0.95
# A topology that takes more than this share of the free room is spread thinly in the last try.
LARGE = 1 / 4


def pack_together(cluster: Occupancy) -> Occupancy:
    missing, fullness = _batch(cluster)
    if not missing:
        return cluster
    hard = _bulky(cluster, missing)
    best, stopped = _attempt(cluster, missing, hard, thin=False)
    failed = stopped
    for thin in (False, True):
        if failed is None or stopped is None or fullness[stopped] > WORTH_RETRYING:
            break
        if stopped is next(iter(missing)) or not cluster.free_room(stopped).might_hold(missing[stopped]):
            break
        hard = [failed, *(work for work in hard if work is not failed)]
        trial, failed = _attempt(cluster, missing, hard, thin=thin)
        if failed is None or failed.rank > stopped.rank:
            best, stopped = trial, failed
    return best


def _batch(cluster: Occupancy) -> tuple[dict[Workload, Counts], dict[Workload, float]]:
    """The first waiting topologies whose sum the free room could hold, and the share used up to each."""
    grid, waiting = cluster.grid, cluster.waiting()
    missing: dict[Workload, Counts] = {}
    fullness = {}
    if len(waiting) < 2 or not grid.size:
        return {}, {}
    free = [int(np.maximum(grid.row(cluster.free, row), 0) @ ~cluster.closed) for row in (CPU, MEMORY, SLOTS)]
    asked = [0, 0, 0]
    for work in waiting:
        counts = work.missing(cluster.seats[work])
        asked = [a + b for a, b in zip(asked, work.least_charge(counts), strict=True)]
        fullness[work] = max(a / max(b, 1) for a, b in zip(asked, free, strict=True))
        if fullness[work] > 1:
            break
        missing[work] = counts
    return missing, fullness


def _bulky(cluster: Occupancy, missing: dict[Workload, Counts]) -> list[Workload]:
    """Those with executors so large that they need the nodes before others break them up."""
    cpu, memory = (cluster.grid.row(cluster.grid.capacity, row).mean() + 1 for row in (CPU, MEMORY))
    sizes = {work: max(max(work.cpu) / cpu, max(work.memory) / memory) for work in missing}
    return sorted((work for work in missing if sizes[work] > BULKY), key=lambda work: -sizes[work])


def _attempt(
    cluster: Occupancy, missing: dict[Workload, Counts], first: list[Workload], *, thin: bool
) -> tuple[Occupancy, Workload | None]:
    """The cluster with the batch placed up to the earliest topology that failed, and that topology."""
    trial = cluster.copy()
    failed: Workload | None = None
    placed = {}
    sequence = list(dict.fromkeys([*first, *missing]))
    large = {work for work in missing if thin and _share(cluster, work, missing[work]) > LARGE}
    for work in sorted(sequence, key=lambda work: work not in large):
        if failed and work.rank > failed.rank:
            continue
        seats = _thinly(trial, work, missing[work]) if work in large else None
        if seats := seats or place(trial.free_room(work), missing[work]):
            trial.start(work, trial.seats[work], seats)
            placed[work] = seats
        elif trial.room(work, trial.grid.capacity, [], trial.grid.barred).might_hold(work.missing([])):
            failed = work
    if failed and any(work.rank > failed.rank for work in placed):
        trial = cluster.copy()
        for work in (work for work in placed if work.rank < failed.rank):
            trial.start(work, trial.seats[work], placed[work])
    return trial, failed


def _share(cluster: Occupancy, work: Workload, missing: Counts) -> float:
    return 1 / (float(portions(cluster.free_room(work), missing).sum()) + 1e-9)


def _thinly(cluster: Occupancy, work: Workload, missing: Counts) -> list[Seat] | None:
    """Takes part of many nodes, so that work which is heavy on another resource can have the rest."""
    share = min(1.0, 1.2 * _share(cluster, work, missing))
    seats, left = place_some(cluster.free_room(work).scaled(share), missing)
    if not left:
        return seats
    room = cluster.room(work, cluster.free_without([work]), cluster.seats[work] + seats, cluster.closed)
    rest = place(room, left)
    return seats + rest if rest else None
