"""Packs the waiting topologies into free room together, in whichever sequence lets the most start.

The first attempt places topologies with large executors first. Each retry starts with the one that failed,
and spreads CPU-heavy or memory-heavy work so that the other kind can share its supervisors. The attempt
that gets furthest through the order wins. It displaces nobody, and keeps only the topologies ahead of the
first that failed. The rest go through admission one by one.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from apps.engine.resource_aware.grouping import LARGE
from apps.engine.resource_aware.limiting import within_limits
from apps.engine.resource_aware.packing import place, place_some
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.supervisors import CPU, MEMORY, ORDINARY, SLOTS, Ints, SupervisorTable
from apps.engine.resource_aware.topology import Counts, PlannedTopology, Workers
from apps.engine.resource_aware.turn import Turn

# Beyond this share of the free room, another try is unlikely to pay for its time.
WORTH_RETRYING = 0.95
# For each retry: how much more than their even share of a supervisor the unbalanced topologies may take.
LEEWAYS = (1.2, 1.35, 1.05)
# Unbalanced topologies are spread if, packed densely, they would strand this share of the other resource.
STRANDING = 0.1


class _Unbalanced(NamedTuple):
    """Topologies that ask for much of one resource and little of the other."""

    topologies: list[PlannedTopology]
    row: int
    share: float


def pack_together(cluster: Placement) -> Placement:
    waiting = within_limits(cluster, cluster.waiting())
    if len(waiting) < 2 or not cluster.table.size:
        return cluster
    batch = _Batch(cluster, waiting)
    first = batch.large()
    best, stopped = batch.attempt(first)
    failed = stopped
    for leeway in LEEWAYS:
        if failed is None or stopped is None or not batch.worth_retrying(stopped):
            break
        first = [failed, *first]
        trial, failed = batch.attempt(first, leeway)
        if failed is None or failed.rank > stopped.rank:
            best, stopped = trial, failed
    return best


class _Batch:
    """The first waiting topologies whose sum the free room could hold."""

    def __init__(self, cluster: Placement, waiting: list[PlannedTopology]) -> None:
        self.cluster, self.table = cluster, cluster.table
        self.missing: dict[PlannedTopology, Counts] = {}
        self.shares: dict[PlannedTopology, list[float]] = {}  # of the free CPU, memory and slots
        self.fullness: dict[PlannedTopology, float] = {}  # the share of the free room asked for up to each
        rows = (self.table.row(cluster.free, row) for row in (CPU, MEMORY, SLOTS))
        free = [max(1, int(np.maximum(row, 0) @ ~cluster.closed)) for row in rows]
        asked = [0.0, 0.0, 0.0]
        for topology in waiting:
            missing = topology.missing(cluster.workers[topology])
            shares = [needs / has for needs, has in zip(topology.least_charge(missing), free, strict=True)]
            asked = [a + b for a, b in zip(asked, shares, strict=True)]
            if max(asked) > 1 + 1e-9:
                break
            self.missing[topology], self.shares[topology] = missing, shares
            self.fullness[topology] = max(asked)

    def large(self) -> list[PlannedTopology]:
        """Those with executors so large that they need the supervisors before others fill them in part.

        The topology whose large executors take the most supervisors has the least choice, and goes first.
        """
        cpu, memory = (self.table.row(self.table.capacity, row).mean() + 1 for row in (CPU, MEMORY))
        supervisors: dict[PlannedTopology, float] = {}
        for topology, missing in self.missing.items():
            for c, count in missing.items():
                size = max(topology.cpu[c] / cpu, topology.memory[c] / memory)
                for name, amount in topology.generic.get(c, {}).items():
                    size = max(size, amount / self.table.largest_offer.get(name, amount))
                if size > LARGE:
                    supervisors[topology] = supervisors.get(topology, 0) + size * count
        return sorted(supervisors, key=lambda topology: -supervisors[topology])

    def worth_retrying(self, topology: PlannedTopology) -> bool:
        if self.fullness[topology] > WORTH_RETRYING or topology is next(iter(self.missing)):
            return False
        return self.cluster.free_room(topology).might_hold(self.missing[topology])

    def attempt(
        self, first: list[PlannedTopology], leeway: float = 0
    ) -> tuple[Placement, PlannedTopology | None]:
        """The cluster with the batch placed up to the earliest topology that failed, and that topology."""
        trial = self.cluster.copy()
        failed: PlannedTopology | None = None
        placed = {}
        unbalanced = self._unbalanced() if leeway else None
        spread = dict.fromkeys(unbalanced.topologies if unbalanced else ())
        reserve = _reserve(self.table, trial.free, unbalanced, leeway) if unbalanced else None
        if spread:  # small ones that were to go first still do, and the large fit around the spread
            small = [t for t in first if t not in spread and max(self.shares[t]) < STRANDING]
            first = [*small, *spread, *first]
        for topology in self._sequence(first):
            if failed and topology.rank > failed.rank:
                continue
            missing, workers = self.missing[topology], None
            if reserve is not None and topology in spread:
                workers = _place_spread(trial, topology, missing, reserve)
            if workers := workers or place(trial.free_room(topology), missing):
                trial.start(topology, trial.workers[topology], workers)
                placed[topology] = workers
            elif Turn(trial, topology, self.table.capacity).room([]).might_hold(topology.missing([])):
                failed = topology
        if failed and any(topology.rank > failed.rank for topology in placed):
            trial = self.cluster.copy()
            for topology in (topology for topology in placed if topology.rank < failed.rank):
                trial.start(topology, trial.workers[topology], placed[topology])
        return trial, failed

    def _sequence(self, first: list[PlannedTopology]) -> list[PlannedTopology]:
        """Nobody passes a round-robin topology either way: it gets what earlier ones leave vacant."""
        ranks = [topology.rank for topology in self.missing if topology.round_robin]
        sequence = dict.fromkeys([*first, *self.missing])
        return sorted(sequence, key=lambda t: (bisect_right(ranks, t.rank), not t.round_robin))

    def _unbalanced(self) -> _Unbalanced | None:
        """The CPU-heavy topologies or the memory-heavy ones, whichever would strand more."""
        best, most = None, STRANDING
        for row, other in (CPU, MEMORY), (MEMORY, CPU):
            shares = {
                topology: share
                for topology, share in self.shares.items()
                if share[row] > 2 * share[other] and share[row] * self.table.size > 2
            }
            stranded = sum(share[row] - share[other] for share in shares.values())
            if stranded > most:
                best, most = _Unbalanced(list(shares), row, sum(s[row] for s in shares.values())), stranded
        return best


def _reserve(table: SupervisorTable, free: Ints, unbalanced: _Unbalanced, leeway: float) -> Ints:
    """What the unbalanced leave on every supervisor, for work that is heavy on the other resource."""
    reserve, share = np.zeros_like(free), max(0, 1 - unbalanced.share * leeway)
    for row in unbalanced.row, ORDINARY + unbalanced.row:
        table.row(reserve, row)[:] = np.maximum(table.row(free, row), 0) * share
    return reserve


def _place_spread(
    cluster: Placement, topology: PlannedTopology, missing: Counts, reserve: Ints
) -> Workers | None:
    free, existing = cluster.free_without([topology]), cluster.workers[topology]
    allowed = cluster.free - np.clip(cluster.free, 0, reserve)
    workers, left = place_some(cluster.free_room(topology, allowed), missing)
    if not left:
        return workers
    rest = place(cluster.room(topology, free, existing + workers, cluster.closed), left)
    return workers + rest if rest else None
