"""A draft of a placement in which whole workers move one at a time, cheaply, and can be moved back."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from apps.engine.plans import Move
from apps.engine.resource_aware.constraints import constraints
from apps.engine.resource_aware.placement import Load, Placement, load_of
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import Ints, Mask, ints
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers, stable_order

Steps = list[tuple[PlacedWorker, int]]  # each worker, and the supervisor that it goes to


class MovedWorker(PlacedWorker, kw_only=True):
    """A worker that this round has moved by its own choice."""

    move: Move


def moves_of(cluster: Placement) -> list[Move]:
    changed = (workers for t, workers in cluster.workers.items() if workers is not cluster.found[t])
    return [worker.move for workers in changed for worker in workers if isinstance(worker, MovedWorker)]


class Layout:
    """A worker keeps the `supervisor` that the placement gave it. `where` has the one that it is on here."""

    def __init__(self, cluster: Placement) -> None:
        self.table, self.free = cluster.table, cluster.free.copy()
        self.workers = cluster.workers.copy()
        # A move is planned work, so it never releases a suspect host.
        self.closed = self.table.always_closed | self.table.suspect
        if cluster.overcommitted:
            self.closed = self.closed | self.table.overdrawn(self.free)
        self.on: list[Workers] = [[] for _ in range(self.table.size)]
        self.where: dict[PlacedWorker, int] = {}
        for topology in cluster.order:
            for worker in sorted(self.workers[topology], key=stable_order):
                self.on[worker.supervisor].append(worker)
                self.where[worker] = worker.supervisor
        self._counts: dict[PlannedTopology, Ints] = {}

    def counts(self, topology: PlannedTopology) -> Ints:
        """Its workers on each supervisor."""
        if topology not in self._counts:
            supervisors = ints(self.where[w] for w in self.workers[topology] if w in self.where)
            self._counts[topology] = np.bincount(supervisors, minlength=self.table.size)
        return self._counts[topology]

    def room(self, topology: PlannedTopology) -> Room:
        """For whole workers only: it lists the topology's own just if some rule depends on them."""
        own = self.workers[topology] if topology.has_supervisor_rules or topology.round_robin else []
        existing = [PlacedWorker(self.where[w], w.contents) for w in own if w in self.where]
        return Room(self.table, topology, self.free, existing, self.closed)

    def takers(self, worker: PlacedWorker, room: Room | None = None) -> Mask:
        """The open supervisors that have room for it."""
        room, contents = room or self.room(worker.contents.topology), worker.contents
        return reduce(np.logical_and, (c.admits(room, contents) for c in constraints(room, contents.limits)))

    def lift(self, worker: PlacedWorker) -> int:
        """Takes it off its supervisor, and gives that."""
        supervisor = self.where.pop(worker)
        self.on[supervisor].remove(worker)
        np.add.at(self.free, *self._load(worker, supervisor))
        self._count(worker, supervisor, -1)
        return supervisor

    def put(self, worker: PlacedWorker, supervisor: int) -> None:
        np.subtract.at(self.free, *self._load(worker, supervisor))
        self.where[worker] = supervisor
        self.on[supervisor].append(worker)
        self._count(worker, supervisor, 1)

    def move(self, worker: PlacedWorker, supervisor: int) -> None:
        self.lift(worker)
        self.put(worker, supervisor)

    def move_together(self, steps: Steps) -> bool:
        """All or none. Each may take the room that any of them leaves."""
        places = [(worker, self.lift(worker)) for worker, _ in steps]
        for worker, target in steps:
            if not self.takers(worker)[target]:
                self.restore(places)
                return False
            self.put(worker, target)
        return True

    def restore(self, places: Iterable[tuple[PlacedWorker, int]]) -> None:
        """Puts workers where they were, from wherever they are, if anywhere."""
        for worker, supervisor in places:
            if worker in self.where:
                self.lift(worker)
            self.put(worker, supervisor)

    def _count(self, worker: PlacedWorker, supervisor: int, change: int) -> None:
        if (counts := self._counts.get(worker.contents.topology)) is not None:
            counts[supervisor] += change

    def _load(self, worker: PlacedWorker, supervisor: int) -> Load:
        """What it adds to a supervisor that it is not on."""
        topology = worker.contents.topology
        beside = self.on[supervisor] if topology.shared_regions else ()
        paid = {name for w in beside if w.contents.topology is topology for name in w.contents.regions}
        return load_of(self.table, [PlacedWorker(supervisor, worker.contents)], paid)
