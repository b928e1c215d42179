"""Finds the waiting topologies that would fit in the room of the work that has passed them."""

from collections.abc import Iterator, Set

import numpy as np
from msgspec.structs import replace

from apps.engine.order import Ranked
from apps.engine.plans import NEVER_FITS, REPACKING, Plan
from apps.engine.resource_aware.limiting import Tally
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.supervisors import Ints
from apps.engine.resource_aware.topology import PlannedTopology, Workers
from apps.engine.resource_aware.turn import Turn
from apps.engine.snapshot import Snapshot


def challengers(
    snapshot: Snapshot, order: list[Ranked], plan: Plan, withdrawn: Set[str]
) -> Iterator[tuple[str, bool]]:
    """Each challenger, and whether it needs the room of work that was there before this round."""
    passed = {
        entry
        for entry in order
        if plan.topologies[entry.topology.id].state == "pending"
        and plan.topologies[entry.topology.id].code not in (NEVER_FITS, REPACKING)
        and entry.topology.id not in withdrawn
        and any(start < len(covered) for covered, start in entry.passed_at)
    }
    if not passed:
        return
    walk = _Walk(replace(snapshot, workers=plan.workers), order)
    old = {worker.topology for worker in snapshot.workers}
    for topology in walk.cluster.order:
        if topology.entry in passed and (yielding := walk.would_yield(topology)):
            new = [other for other in yielding if snapshot.settings.hold and other.spec.id not in old]
            if new and walk.takes_room(topology, new, free_only=True):
                yield topology.spec.id, False
            elif walk.takes_room(topology, yielding):
                yield topology.spec.id, True
        walk.take_turn(topology)


class _Walk:
    """Goes through a planned cluster in order, and keeps count of what the earlier topologies leave."""

    def __init__(self, snapshot: Snapshot, order: list[Ranked]) -> None:
        self.cluster = Placement(snapshot, order, binds_ackers=False)
        self.left, self.tally = self.cluster.table.capacity.copy(), Tally(self.cluster)
        self.earlier: dict[Ranked, PlannedTopology] = {}  # those with workers

    def take_turn(self, topology: PlannedTopology) -> None:
        if self.cluster.workers[topology]:
            np.subtract.at(self.left, *self.cluster.loads[topology])
            self.tally.count(topology)
            self.earlier[topology.entry] = topology

    def would_yield(self, topology: PlannedTopology) -> list[PlannedTopology]:
        return [self.earlier[entry] for entry in topology.entry.passed_by if entry in self.earlier]

    def takes_room(
        self, topology: PlannedTopology, yielding: list[PlannedTopology], *, free_only: bool = False
    ) -> bool:
        """Puts it in their place, if it fits there."""
        cluster, left = self.cluster, self.left.copy()
        for other in yielding:
            np.add.at(left, *cluster.loads[other])
            self.tally.count(other, -1)
        cells = cluster.free_without([topology, *yielding]) if free_only else left
        if self.tally.breach(topology) or not (workers := self._placed(topology, cells)):
            for other in yielding:
                self.tally.count(other)
            return False
        for other in yielding:
            del self.earlier[other.entry]
        self.left = left
        cluster.assign(topology, workers, complete=True)
        return True

    def _placed(self, topology: PlannedTopology, cells: Ints) -> Workers | None:
        # An earlier challenger may have overdrawn a supervisor, whose later workers it would displace.
        turn = Turn(self.cluster, topology, cells if self.cluster.overcommitted else np.maximum(cells, 0))
        existing = self.cluster.workers[topology]
        for kept in [existing, turn.pinned()] if existing else [existing]:
            if new := place(turn.room(kept), topology.missing(kept)):
                return kept + new
        return None
