"""Packs the waiting topologies into free room together, in whichever sequence lets the most start.

This displaces nobody, and keeps only the topologies ahead of the first that failed. What is left
goes through admission one by one.
"""

from typing import NamedTuple

import numpy as np

from apps.engine.resource_aware.grid import CPU, MEMORY, ORDINARY, SLOTS, Grid, Ints
from apps.engine.resource_aware.grouping import BULKY
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.packing import place, place_some
from apps.engine.resource_aware.workload import Counts, Seat, Workload

# Beyond this share of the free room, another try is unlikely to pay for its time.
WORTH_RETRYING = 0.95
# For each retry: how much more than their even share of a node the lopsided topologies may take.
LEEWAYS = (1.2, 1.35, 1.05)
# Lopsided topologies are spread if, packed densely, they would strand this share of the other resource.
STRANDING = 0.1


class _Lopsided(NamedTuple):
    """Topologies that ask for much of one resource and little of the other."""

    works: list[Workload]
    row: int
    share: float


def pack_together(cluster: Occupancy) -> Occupancy:
    waiting = cluster.waiting()
    if len(waiting) < 2 or not cluster.grid.size:
        return cluster
    batch = _Batch(cluster, waiting)
    hard = batch.bulky()
    best, stopped = batch.attempt(hard)
    failed = stopped
    for leeway in LEEWAYS:
        if failed is None or stopped is None or not batch.worth_retrying(stopped):
            break
        hard = [failed, *hard]
        trial, failed = batch.attempt(hard, leeway)
        if failed is None or failed.rank > stopped.rank:
            best, stopped = trial, failed
    return best


class _Batch:
    """The first waiting topologies whose sum the free room could hold."""

    def __init__(self, cluster: Occupancy, waiting: list[Workload]) -> None:
        self.cluster, self.grid = cluster, cluster.grid
        self.missing: dict[Workload, Counts] = {}
        self.shares: dict[Workload, list[float]] = {}  # of the free CPU, memory and slots
        self.fullness: dict[Workload, float] = {}  # the share of the free room asked for up to each
        rows = (self.grid.row(cluster.free, row) for row in (CPU, MEMORY, SLOTS))
        free = [max(1, int(np.maximum(row, 0) @ ~cluster.closed)) for row in rows]
        asked = [0.0, 0.0, 0.0]
        for work in waiting:
            missing = work.missing(cluster.seats[work])
            shares = [needs / has for needs, has in zip(work.least_charge(missing), free, strict=True)]
            asked = [a + b for a, b in zip(asked, shares, strict=True)]
            if max(asked) > 1 + 1e-9:
                break
            self.missing[work], self.shares[work], self.fullness[work] = missing, shares, max(asked)

    def bulky(self) -> list[Workload]:
        """Those with executors so large that they need the nodes before others break them up."""
        cpu, memory = (self.grid.row(self.grid.capacity, row).mean() + 1 for row in (CPU, MEMORY))
        sizes = {work: max(max(work.cpu) / cpu, max(work.memory) / memory) for work in self.missing}
        for work in self.missing:
            for name, amount in (pair for needs in work.generic.values() for pair in needs.items()):
                sizes[work] = max(sizes[work], amount / self.grid.largest_offer.get(name, amount))
        return sorted((work for work in self.missing if sizes[work] > BULKY), key=lambda work: -sizes[work])

    def worth_retrying(self, work: Workload) -> bool:
        if self.fullness[work] > WORTH_RETRYING or work is next(iter(self.missing)):
            return False
        return self.cluster.free_room(work).might_hold(self.missing[work])

    def attempt(self, first: list[Workload], leeway: float = 0) -> tuple[Occupancy, Workload | None]:
        """The cluster with the batch placed up to the earliest topology that failed, and that topology."""
        trial = self.cluster.copy()
        failed: Workload | None = None
        placed = {}
        lopsided = self._lopsided() if leeway else None
        thin = dict.fromkeys(lopsided.works if lopsided else ())
        reserve = _reserve(self.grid, trial.free, lopsided, leeway) if lopsided else None
        if thin:  # the small and hard still go first, but the large must fit around what is spread
            small = [w for w in first if w not in thin and max(self.shares[w]) < STRANDING]
            first = [*small, *thin, *first]
        for work in dict.fromkeys([*first, *self.missing]):
            if failed and work.rank > failed.rank:
                continue
            missing = self.missing[work]
            seats = _thinly(trial, work, missing, reserve) if reserve is not None and work in thin else None
            if seats := seats or place(trial.free_room(work), missing):
                trial.start(work, trial.seats[work], seats)
                placed[work] = seats
            elif trial.room(work, self.grid.capacity, [], self.grid.barred).might_hold(work.missing([])):
                failed = work
        if failed and any(work.rank > failed.rank for work in placed):
            trial = self.cluster.copy()
            for work in (work for work in placed if work.rank < failed.rank):
                trial.start(work, trial.seats[work], placed[work])
        return trial, failed

    def _lopsided(self) -> _Lopsided | None:
        """The CPU-heavy topologies or the memory-heavy ones, whichever would strand more."""
        best, most = None, STRANDING
        for row, other in (CPU, MEMORY), (MEMORY, CPU):
            shares = {
                work: share
                for work, share in self.shares.items()
                if share[row] > 2 * share[other] and share[row] * self.grid.size > 2
            }
            stranded = sum(share[row] - share[other] for share in shares.values())
            if stranded > most:
                best, most = _Lopsided(list(shares), row, sum(s[row] for s in shares.values())), stranded
        return best


def _reserve(grid: Grid, free: Ints, lopsided: _Lopsided, leeway: float) -> Ints:
    """What the lopsided topologies leave on every node, for work that is heavy on the other resource."""
    reserve = np.zeros_like(free)
    for row in lopsided.row, ORDINARY + lopsided.row:
        grid.row(reserve, row)[:] = np.maximum(grid.row(free, row), 0) * max(0, 1 - lopsided.share * leeway)
    return reserve


def _thinly(cluster: Occupancy, work: Workload, missing: Counts, reserve: Ints) -> list[Seat] | None:
    free, held = cluster.free_without([work]), cluster.seats[work]
    allowed = cluster.free - np.clip(cluster.free, 0, reserve)
    seats, left = place_some(cluster.free_room(work, allowed), missing)
    if not left:
        return seats
    rest = place(cluster.room(work, free, held + seats, cluster.closed), left)
    return seats + rest if rest else None
