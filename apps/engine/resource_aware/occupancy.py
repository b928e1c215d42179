"""Where every worker is, and what that leaves free."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from apps.engine.order import Ranked
from apps.engine.resource_aware.constraints import GenericResource
from apps.engine.resource_aware.grid import CPU, MEMORY, ORDINARY, SLOTS, Grid, Ints, Mask, ints
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.workload import CEILING, Seat, Shape, Workload
from apps.engine.snapshot import Snapshot, Worker, milli


class Load(NamedTuple):
    """What some workers use. A cell may be listed more than once."""

    cells: Ints
    amounts: Ints


NO_LOAD = Load(ints([]), ints([]))


def charges(grid: Grid, work: Workload, seat: Seat, paid: set[str]) -> list[tuple[int, int]]:
    """One worker's cells and amounts, given the regions that its node already holds."""
    node, shape = seat.node, seat.shape
    memory = min(shape.memory + work.unpaid_memory(shape, paid), CEILING)
    rows = [(CPU, shape.cpu), (MEMORY, memory), (SLOTS, 1)]
    if grid.lends and not work.best_effort:
        rows += [(ORDINARY + CPU, shape.cpu), (ORDINARY + MEMORY, memory)]
    return [(row * grid.size + node, amount) for row, amount in rows] + _generic_charges(grid, [seat])


def _generic_charges(grid: Grid, seats: list[Seat]) -> list[tuple[int, int]]:
    return [
        (grid.generic_cell(limit.cause, seat.node), amount)
        for seat in seats
        for limit, amount in seat.shape.limits.items()
        if isinstance(limit, GenericResource)
    ]


def load_of(grid: Grid, work: Workload, seats: list[Seat]) -> Load:
    if not seats:
        return NO_LOAD
    if work.shares:
        paid: defaultdict[int, set[str]] = defaultdict(set)
        pairs = []
        for seat in seats:
            pairs += charges(grid, work, seat, paid[seat.node])
            paid[seat.node] |= seat.shape.regions
        return Load(ints(cell for cell, _ in pairs), ints(amount for _, amount in pairs))
    nodes = [seat.node for seat in seats]
    cpu, memory = [seat.shape.cpu for seat in seats], [seat.shape.memory for seat in seats]
    rows, amounts = [CPU, MEMORY, SLOTS], cpu + memory + [1] * len(seats)
    if grid.lends and not work.best_effort:
        rows += [ORDINARY + CPU, ORDINARY + MEMORY]
        amounts += cpu + memory
    cells = [start + node for start in (row * grid.size for row in rows) for node in nodes]
    for cell, amount in _generic_charges(grid, seats) if work.generic else ():
        cells.append(cell)
        amounts.append(amount)
    return Load(ints(cells), ints(amounts))


class Occupancy:
    """A topology's list of seats is replaced and never edited, so copies are cheap."""

    def __init__(self, snapshot: Snapshot, order: list[Ranked]) -> None:
        self.grid = Grid(snapshot)
        self.settings = snapshot.settings
        min_cpu = milli(snapshot.settings.min_worker_cpu)
        self.order = [Workload(entry, rank, min_cpu) for rank, entry in enumerate(order)]
        self.free = self.grid.capacity.copy()
        self.seats: dict[Workload, list[Seat]] = {work: [] for work in self.order}
        self.loads = dict.fromkeys(self.order, NO_LOAD)
        self.incomplete = set(self.order)
        for work, seats in self._found(snapshot.workers):
            self.assign(work, seats, complete=not work.missing(seats))
        self.found = self.seats.copy()
        self.overcommitted = bool((self.free < 0).any())
        self.close_suspects()
        self.claimed: dict[int, Workload] = {}  # by node: the last topology to put new work there
        self.evicted: dict[Workload, tuple[int, Workload | None]] = {}  # the node it lost, and to whom

    def _found(self, workers: list[Worker]) -> Iterator[tuple[Workload, list[Seat]]]:
        by_topology: dict[str, list[Worker]] = {}
        for worker in sorted(workers, key=attrgetter("supervisor", "port")):
            by_topology.setdefault(worker.topology, []).append(worker)
        for work in self.order:
            shapes: dict[object, Shape] = {}
            seats = []
            for worker in by_topology.get(work.topology.id, ()):
                key = (worker.cpu, worker.memory, *worker.executors.items())
                shape = shapes.get(key) or shapes.setdefault(key, work.shape_of(worker))
                seats.append(Seat(self.grid.index[worker.supervisor], shape, worker))
            if seats:
                yield work, seats

    def close_suspects(self) -> None:
        self.closed: Mask = self.grid.barred | self.grid.suspect

    def release(self, seats: list[Seat]) -> None:
        """Opens the suspect hosts that these workers are on, with all their supervisors."""
        if opened := [seat.node for seat in seats if self.closed[seat.node]]:
            self.closed = self.closed & ~np.isin(self.grid.host, self.grid.host[opened])

    def copy(self) -> Self:
        other = copy(self)
        other.free, other.seats, other.loads = self.free.copy(), self.seats.copy(), self.loads.copy()
        other.incomplete, other.claimed = self.incomplete.copy(), self.claimed.copy()
        other.evicted = self.evicted.copy()
        return other

    def differs_from(self, other: "Occupancy") -> bool:
        return any(
            seats is not other.seats[work] and set(seats) != set(other.seats[work])
            for work, seats in self.seats.items()
        )

    def assign(self, work: Workload, seats: list[Seat], *, complete: bool) -> None:
        if self.seats[work]:
            np.add.at(self.free, *self.loads[work])
        self.seats[work], self.loads[work] = seats, load_of(self.grid, work, seats)
        np.subtract.at(self.free, *self.loads[work])
        if complete:
            self.incomplete.discard(work)
        else:
            self.incomplete.add(work)

    def start(self, work: Workload, kept: list[Seat], new: list[Seat]) -> None:
        self.assign(work, kept + new, complete=True)
        self.claimed.update({seat.node: work for seat in new})

    def waiting(self) -> list[Workload]:
        """Valid topologies with executors to place, in order."""
        return sorted((work for work in self.incomplete if not work.entry.invalid), key=lambda w: w.rank)

    def free_without(self, gone: Iterable[Workload]) -> Ints:
        free = self.free.copy()
        if loads := [self.loads[work] for work in gone]:
            np.add.at(
                free, np.concatenate([x.cells for x in loads]), np.concatenate([x.amounts for x in loads])
            )
        return free

    def free_room(self, work: Workload, part: Ints | None = None) -> Room:
        """The room in the free cells, or in a part of them."""
        free = self.free if part is None else part
        return Room(self.grid, work, free, self.seats[work], self._shut(free, self.closed))

    def room(self, work: Workload, free: Ints, held: list[Seat], closed: Mask) -> Room:
        """The room around `held`, where `free` counts none of this topology's workers."""
        if held:
            free = free.copy()
            np.subtract.at(
                free, *(self.loads[work] if held is self.seats[work] else load_of(self.grid, work, held))
            )
        return Room(self.grid, work, free, held, self._shut(free, closed))

    def _shut(self, free: Ints, closed: Mask) -> Mask:
        return closed | self.grid.overdrawn(free) if self.overcommitted else closed
