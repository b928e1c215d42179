"""What one topology may use of every supervisor, and how many of its executors that could hold."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from apps.engine.collecting import grouped
from apps.engine.plans import Cause
from apps.engine.resource_aware.constraints import Limit, constraints, sharing_constraints
from apps.engine.resource_aware.supervisor_room import SupervisorRoom
from apps.engine.resource_aware.supervisors import (
    CPU,
    MEMORY,
    ORDINARY,
    SLOTS,
    Ints,
    Mask,
    SupervisorTable,
    ints,
)
from apps.engine.resource_aware.topology import Counts, PlannedTopology, WorkerContents, Workers, summed


@dataclass
class Room:
    """A view of the free cells. It is stale once they change."""

    table: SupervisorTable
    topology: PlannedTopology
    free: Ints
    existing: Workers  # the topology's own, which `free` has paid for
    closed: Mask  # or over capacity
    others_now: Ints | None = None  # other topologies' workers on each supervisor, if `free` has some gone

    def __post_init__(self) -> None:
        table, free = self.table, self.free
        self.cpu, self.memory = table.row(free, CPU), table.row(free, MEMORY)
        self.slots = table.row(free, SLOTS)
        if table.lends and not self.topology.best_effort:
            self.cpu = np.minimum(self.cpu, table.row(free, ORDINARY + CPU))
            self.memory = np.minimum(self.memory, table.row(free, ORDINARY + MEMORY))
        self.excluded = self.closed  # whatever the worker
        for constraint in sharing_constraints(self):
            self.excluded = self.excluded | ~constraint.allowed(self)

    @cached_property
    def own_counts(self) -> Ints:
        """The topology's workers on each supervisor."""
        return np.bincount(ints(worker.supervisor for worker in self.existing), minlength=self.table.size)

    @cached_property
    def more_supervisors(self) -> int | None:
        """How many more an isolated topology may take. One that it is draining from does not count."""
        if not self.topology.isolated_nodes:
            return None
        return max(
            0, self.topology.isolated_nodes - int(np.count_nonzero(self.own_counts * ~self.table.draining))
        )

    def total(self, amounts: Ints) -> int:
        """The sum over as many supervisors as it may use."""
        if self.more_supervisors is None:
            return int(amounts.sum())
        is_own = self.own_counts > 0
        return int(amounts[is_own].sum() + np.sort(amounts[~is_own])[::-1][: self.more_supervisors].sum())

    @cached_property
    def usable(self) -> Mask:
        """The supervisors on which a worker could start."""
        return (self.slots > 0) & (self.cpu >= self.topology.min_cpu) & ~self.excluded

    @cached_property
    def own_workers(self) -> dict[int, Workers]:
        return grouped(self.existing, lambda worker: worker.supervisor)

    @cached_property
    def _limits(self) -> list[Limit]:
        return list({limit for needs in self.topology.limits.values() for limit in needs})

    def regions_on(self, supervisor: int) -> set[str]:
        return {name for worker in self.own_workers.get(supervisor, ()) for name in worker.contents.regions}

    def on(self, supervisor: int) -> SupervisorRoom:
        free = self.cpu.item(supervisor), self.memory.item(supervisor), self.slots.item(supervisor)
        room = SupervisorRoom(self.topology, *free)
        if self.topology.has_supervisor_rules:
            room.limits = {x: left for x in self._limits if (left := x.left_on(self, supervisor)) is not None}
            room.regions = self.regions_on(supervisor)
        return room

    def places(self, c: int) -> Ints:
        """An upper bound on the executors of one component that each supervisor could take."""
        bounds = [
            constraint.places(self, c) for constraint in constraints(self, self.topology.limits.get(c, {}))
        ]
        return np.maximum(reduce(np.minimum, bounds), 0)

    def causes(self, contents: WorkerContents) -> list[Cause]:
        """Counts each supervisor that could not take this worker, under the first constraint to refuse it."""
        remaining = np.ones(self.table.size, dtype=bool)
        causes = []
        for constraint in constraints(self, contents.limits):
            if (refused := remaining & ~constraint.admits(self, contents)).any():
                causes += constraint.explain(self, contents, refused)
                remaining &= ~refused
        return sorted((cause for cause in causes if cause.supervisors), key=lambda cause: -cause.supervisors)

    def shortfall(self, missing: Counts, *, stranded: bool = False) -> dict[str, int]:
        """What the supervisors lack in total. With `stranded`, those that cannot start a worker count too."""
        supervisors = ~self.excluded if stranded else self.usable
        cpu, memory, slots = self.topology.least_charge(missing)
        lacks = {
            "cpu": cpu - self.total(self.cpu * supervisors),
            "memory": memory - self.total(self.memory * supervisors),
            "slots": slots - self.total(self.slots * supervisors),
        }
        for name, amount in summed(self.topology.generic, missing).items():
            lacks[name] = amount - self.total(self.table.generic(self.free, name) * supervisors)
        return {name: amount for name, amount in lacks.items() if amount > 0}

    def short_of_places(self, missing: Counts) -> int | None:
        """One of the most demanding components, if it has fewer places than executors."""
        topology = self.topology
        largest = [max(missing, key=topology.cpu.__getitem__), max(missing, key=topology.memory.__getitem__)]
        ruled = [c for c in missing if c in topology.limits or c in topology.shared_regions]
        demanding = dict.fromkeys(largest + ruled[:8])
        return next((c for c in demanding if self.total(self.places(c)) < missing[c]), None)

    def might_hold(self, missing: Counts) -> bool:
        """False only if no packing exists. It costs a few array operations, where packing costs many."""
        return (
            not self.topology.exceeds(self.table.largest, missing)
            and not self.shortfall(missing)
            and self.short_of_places(missing) is None
        )
