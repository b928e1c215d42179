"""A topology's turn in the order, and the room that it is entitled to."""

from typing import NamedTuple

from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import Ints
from apps.engine.resource_aware.topology import PlannedTopology, Workers


class Turn(NamedTuple):
    cluster: Placement
    topology: PlannedTopology
    left_by_earlier: Ints

    def room(self, kept: Workers) -> Room:
        """The room around the workers that it keeps, with later topologies gone and suspect hosts open."""
        return self.cluster.room(self.topology, self.left_by_earlier, kept, self.cluster.table.always_closed)

    def pinned(self) -> Workers:
        """Its workers on blacklisted or draining hosts, which could not start there again."""
        closed = self.cluster.table.always_closed
        return [worker for worker in self.cluster.workers[self.topology] if closed[worker.supervisor]]
