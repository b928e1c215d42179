"""What one topology may use of every node, and how many of its executors that could hold."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from apps.engine.resource_aware.grid import (
    CPU,
    MEMORY,
    ORDINARY_CPU,
    ORDINARY_MEMORY,
    SLOTS,
    Grid,
    Ints,
    Mask,
)
from apps.engine.resource_aware.site import Site
from apps.engine.resource_aware.workload import CEILING, Counts, Seat, Workload


class Room:
    """A view of the free cells. It is stale once they change."""

    def __init__(self, grid: Grid, work: Workload, free: Ints, held: list[Seat], shut: Mask) -> None:
        self.grid, self.work, self.free, self.held, self.shut = grid, work, free, held, shut
        self.cpu, self.memory, self.slots = grid.row(free, CPU), grid.row(free, MEMORY), grid.row(free, SLOTS)
        if grid.lends and not work.best_effort:
            self.cpu = np.minimum(self.cpu, grid.row(free, ORDINARY_CPU))
            self.memory = np.minimum(self.memory, grid.row(free, ORDINARY_MEMORY))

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
    def _generic_names(self) -> set[str]:
        return {name for needs in self.work.generic.values() for name in needs}

    def site(self, node: int) -> Site:
        site = Site(self.work, self.cpu.item(node), self.memory.item(node), self.slots.item(node))
        if self.work.has_node_rules:
            for name in sorted(self._generic_names.intersection(self.grid.supervisors[node].resources)):
                site.generic[name] = self.free.item(self.grid.generic_cell(name, node))
            for seat in self.neighbours.get(node, ()):
                site.note(seat.shape)
        return site

    def needs(self, c: int) -> Iterator[tuple[str, Ints, int]]:
        """For each resource: what every node has left for this component, and what one executor takes."""
        work = self.work
        yield "cpu", self.cpu, work.cpu[c]
        yield "memory", self.memory - self._regions(c) if c in work.shares else self.memory, work.memory[c]
        for name, amount in work.generic.get(c, {}).items():
            yield name, self.grid.generic(self.free, name), amount

    def allowance(self, c: int) -> Ints:
        """How many more executors `max_per_node` allows on each node."""
        allowed = np.full(self.grid.size, self.work.max_per_node.get(c, CEILING))
        for node, seats in self.neighbours.items():
            allowed[node] -= sum(seat.shape.counts.get(c, 0) for seat in seats)
        return allowed

    def places(self, c: int) -> Ints:
        """An upper bound on the executors of one component that each node could take."""
        places = self.slots * self.usable * min(self.work.per_worker(c), self.work.executors[c])
        for _, left, amount in self.needs(c):
            places = np.minimum(places, left // amount) if amount else places * (left >= 0)
        if c in self.work.max_per_node:
            places = np.minimum(places, self.allowance(c))
        return np.maximum(places, 0)

    def shortfall(self, missing: Counts, *, stranded: bool = False) -> dict[str, int]:
        """What the nodes lack in total. With `stranded`, those that cannot start a worker count too."""
        nodes = (~self.shut if stranded else self.usable).astype(np.int64)
        cpu, memory, slots = self.work.least_charge(missing)
        lacks = {
            "cpu": cpu - int(self.cpu @ nodes),
            "memory": memory - int(self.memory @ nodes),
            "slots": slots - int(self.slots @ nodes),
        }
        for name, amount in self.work.generic_total(missing).items():
            lacks[name] = amount - int(self.grid.generic(self.free, name) @ nodes)
        return {name: amount for name, amount in lacks.items() if amount > 0}

    def cramped(self, missing: Counts) -> int | None:
        """One of the most demanding components, if it has fewer places than executors."""
        work = self.work
        largest = [max(missing, key=work.cpu.__getitem__), max(missing, key=work.memory.__getitem__)]
        ruled = [c for c in missing if c in work.generic or c in work.max_per_node or c in work.shares]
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

    def _regions(self, c: int) -> Ints:
        """The shared memory that the first executor of a component brings to each node."""
        regions = {name: self.work.regions[name] for name in self.work.shares[c]}
        extra = np.full(
            self.grid.size, min(sum(r.per_worker + r.per_node for r in regions.values()), CEILING)
        )
        for node, seats in self.neighbours.items():
            paid = {name for seat in seats for name in seat.shape.regions} & regions.keys()
            extra[node] -= min(sum(regions[name].per_node for name in paid), CEILING)
        return extra
