"""What one topology may use of every node, and how many of its executors that could hold."""

from functools import cached_property, reduce

import numpy as np

from apps.engine.plans import Cause
from apps.engine.resource_aware.constraints import Limit, constraints
from apps.engine.resource_aware.grid import CPU, MEMORY, ORDINARY, SLOTS, Grid, Ints, Mask
from apps.engine.resource_aware.site import Site
from apps.engine.resource_aware.workload import Counts, Seat, Shape, Workload, summed


class Room:
    """A view of the free cells. It is stale once they change."""

    def __init__(self, grid: Grid, work: Workload, free: Ints, held: list[Seat], shut: Mask) -> None:
        self.grid, self.work, self.free, self.held, self.shut = grid, work, free, held, shut
        self.cpu, self.memory, self.slots = grid.row(free, CPU), grid.row(free, MEMORY), grid.row(free, SLOTS)
        if grid.lends and not work.best_effort:
            self.cpu = np.minimum(self.cpu, grid.row(free, ORDINARY + CPU))
            self.memory = np.minimum(self.memory, grid.row(free, ORDINARY + MEMORY))

    @cached_property
    def usable(self) -> Mask:
        """The nodes on which a worker could start."""
        return (self.slots > 0) & (self.cpu >= self.work.min_cpu) & ~self.shut

    @cached_property
    def neighbours(self) -> dict[int, list[Seat]]:
        """The topology's own workers, by node, if a rule depends on them."""
        nodes: dict[int, list[Seat]] = {}
        for seat in self.held if self.work.has_node_rules else ():
            nodes.setdefault(seat.node, []).append(seat)
        return nodes

    @cached_property
    def _limits(self) -> list[Limit]:
        return list({limit for needs in self.work.limits.values() for limit in needs})

    def regions_on(self, node: int) -> set[str]:
        return {name for seat in self.neighbours.get(node, ()) for name in seat.shape.regions}

    def site(self, node: int) -> Site:
        site = Site(self.work, self.cpu.item(node), self.memory.item(node), self.slots.item(node))
        if self.work.has_node_rules:
            site.limits = {x: left for x in self._limits if (left := x.left_on(self, node)) is not None}
            site.regions = self.regions_on(node)
        return site

    def places(self, c: int) -> Ints:
        """An upper bound on the executors of one component that each node could take."""
        bounds = [constraint.places(self, c) for constraint in constraints(self.work.limits.get(c, {}))]
        return np.maximum(reduce(np.minimum, bounds), 0)

    def causes(self, shape: Shape) -> list[Cause]:
        """Counts each supervisor that could not take this worker, under the first constraint to refuse it."""
        remaining = np.ones(self.grid.size, dtype=bool)
        causes = []
        for constraint in constraints(shape.limits):
            if (refused := remaining & ~constraint.admits(self, shape)).any():
                causes += constraint.explain(self, shape, refused)
                remaining &= ~refused
        return sorted((cause for cause in causes if cause.supervisors), key=lambda cause: -cause.supervisors)

    def shortfall(self, missing: Counts, *, stranded: bool = False) -> dict[str, int]:
        """What the nodes lack in total. With `stranded`, those that cannot start a worker count too."""
        nodes = (~self.shut if stranded else self.usable).astype(np.int64)
        cpu, memory, slots = self.work.least_charge(missing)
        lacks = {
            "cpu": cpu - int(self.cpu @ nodes),
            "memory": memory - int(self.memory @ nodes),
            "slots": slots - int(self.slots @ nodes),
        }
        for name, amount in summed(self.work.generic, missing).items():
            lacks[name] = amount - int(self.grid.generic(self.free, name) @ nodes)
        return {name: amount for name, amount in lacks.items() if amount > 0}

    def cramped(self, missing: Counts) -> int | None:
        """One of the most demanding components, if it has fewer places than executors."""
        work = self.work
        largest = [max(missing, key=work.cpu.__getitem__), max(missing, key=work.memory.__getitem__)]
        ruled = [c for c in missing if c in work.limits or c in work.shares]
        return next(
            (c for c in dict.fromkeys(largest + ruled[:8]) if self.places(c).sum() < missing[c]), None
        )

    def might_hold(self, missing: Counts) -> bool:
        """False only if no packing exists. It costs a few array operations, where packing costs many."""
        return (
            not self.work.outgrows(self.grid.largest, missing)
            and not self.shortfall(missing)
            and self.cramped(missing) is None
        )
