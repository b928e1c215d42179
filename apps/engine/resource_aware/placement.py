"""Where every worker is, and what that leaves free."""

from collections.abc import Iterable, Set
from copy import copy
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from apps.engine.collecting import grouped
from apps.engine.order import Ranked
from apps.engine.plans import Breach
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import (
    CPU,
    ISOLATED,
    MEMORY,
    ORDINARY,
    SLOTS,
    Ints,
    Mask,
    SupervisorTable,
    ints,
)
from apps.engine.resource_aware.topology import CEILING, PlannedTopology, Workers, summed
from apps.engine.snapshot import Snapshot, milli


class Load(NamedTuple):
    """What some workers use. A cell may be listed more than once."""

    cells: Ints
    amounts: Ints


NO_LOAD = Load(ints([]), ints([]))


def load_of(table: SupervisorTable, workers: Workers, paid: Set[str] = frozenset()) -> Load:
    """What one topology's workers use, if their supervisors already hold the `paid` regions."""
    if not workers:
        return NO_LOAD
    topology, supervisors = workers[0].contents.topology, [worker.supervisor for worker in workers]
    cpu, memory = [worker.contents.cpu for worker in workers], [worker.contents.memory for worker in workers]
    if topology.shared_regions:
        held: dict[int, Set[str]] = dict.fromkeys(supervisors, paid)
        for i, worker in enumerate(workers):
            memory[i] = min(memory[i] + worker.contents.unpaid_memory(held[worker.supervisor]), CEILING)
            held[worker.supervisor] = worker.contents.regions | held[worker.supervisor]
    rows, amounts = [CPU, MEMORY, SLOTS], cpu + memory + [1] * len(workers)
    if table.lends and not topology.best_effort:
        rows += [ORDINARY + CPU, ORDINARY + MEMORY]
        amounts += cpu + memory
    if topology.isolated_nodes:
        rows.append(ISOLATED)
        amounts += [1] * len(workers)
    cells = [start + supervisor for start in (row * table.size for row in rows) for supervisor in supervisors]
    for worker in workers if topology.generic else ():
        for name, amount in summed(topology.generic, worker.contents.counts).items():
            cells.append(table.generic_cell(name, worker.supervisor))
            amounts.append(min(amount, CEILING))
    return Load(ints(cells), ints(amounts))


def room_after(room: Room, new: Workers) -> Room:
    """What is left of the room once these workers have started in it."""
    free, existing = room.free.copy(), room.existing + new
    np.add.at(free, *load_of(room.table, room.existing))
    np.subtract.at(free, *load_of(room.table, existing))
    return replace(room, free=free, existing=existing)


class Placement:
    """A topology's list of workers is replaced and never edited, so copies are cheap."""

    def __init__(self, snapshot: Snapshot, order: list[Ranked], *, binds_ackers: bool) -> None:
        self.table = SupervisorTable(snapshot)
        self.settings = snapshot.settings
        min_cpu = milli(snapshot.settings.min_worker_cpu)
        self.order = [
            PlannedTopology(entry, rank, min_cpu, binds_ackers=binds_ackers)
            for rank, entry in enumerate(order)
        ]
        self.free = self.table.capacity.copy()
        self.workers: dict[PlannedTopology, Workers] = {topology: [] for topology in self.order}
        self.loads = dict.fromkeys(self.order, NO_LOAD)
        self.incomplete = set(self.order)
        by_slot = sorted(snapshot.workers, key=attrgetter("supervisor", "port"))
        by_topology = grouped(by_slot, attrgetter("topology"))
        for topology in self.order:
            if topology.spec.id in by_topology:
                workers = topology.placed(by_topology[topology.spec.id], self.table.index)
                self.assign(topology, workers, complete=not topology.missing(workers))
        self.found = self.workers.copy()
        self.overcommitted = bool((self.free < 0).any())
        self.close_suspects()
        self.claimed: dict[int, PlannedTopology] = {}  # who last put new work on each supervisor
        self.evicted: dict[PlannedTopology, tuple[int, PlannedTopology | None]] = {}  # where, and for whom
        self.capped: dict[PlannedTopology, tuple[Breach, PlannedTopology | None]] = {}  # evicted by a limit

    def reorder(self, order: list[Ranked]) -> None:
        """Copies share their topologies, so none made before this may be used again."""
        by_id = {topology.spec.id: topology for topology in self.order}
        self.order = [by_id[entry.topology.id] for entry in order]
        for rank, (topology, entry) in enumerate(zip(self.order, order, strict=True)):
            topology.rank, topology.entry = rank, entry

    def close_suspects(self) -> None:
        self.closed: Mask = self.table.always_closed | self.table.suspect

    def release(self, workers: Workers) -> None:
        """Opens the suspect hosts that these workers are on, with all their supervisors."""
        if opened := [worker.supervisor for worker in workers if self.closed[worker.supervisor]]:
            self.closed = self.closed & ~np.isin(self.table.host, self.table.host[opened])

    def copy(self) -> Self:
        other = copy(self)
        other.free, other.workers, other.loads = self.free.copy(), self.workers.copy(), self.loads.copy()
        other.incomplete, other.claimed = self.incomplete.copy(), self.claimed.copy()
        other.evicted, other.capped = self.evicted.copy(), self.capped.copy()
        return other

    def differs_from(self, other: Self) -> bool:
        return any(
            workers is not other.workers[topology] and set(workers) != set(other.workers[topology])
            for topology, workers in self.workers.items()
        )

    def assign(self, topology: PlannedTopology, workers: Workers, *, complete: bool) -> None:
        if self.workers[topology]:
            np.add.at(self.free, *self.loads[topology])
        self.workers[topology], self.loads[topology] = workers, load_of(self.table, workers)
        np.subtract.at(self.free, *self.loads[topology])
        if complete:
            self.incomplete.discard(topology)
        else:
            self.incomplete.add(topology)

    def start(self, topology: PlannedTopology, kept: Workers, new: Workers) -> None:
        self.assign(topology, kept + new, complete=True)
        self.claimed.update({worker.supervisor: topology for worker in new})

    def waiting(self) -> list[PlannedTopology]:
        """Valid topologies with executors to place, in order."""
        return sorted((t for t in self.incomplete if not t.entry.invalid), key=attrgetter("rank"))

    def free_without(self, gone: Iterable[PlannedTopology]) -> Ints:
        free = self.free.copy()
        if loads := [self.loads[topology] for topology in gone]:
            cells, amounts = zip(*loads, strict=True)
            np.add.at(free, np.concatenate(cells), np.concatenate(amounts))
        return free

    def free_room(self, topology: PlannedTopology, part: Ints | None = None) -> Room:
        """The room in the free cells, or in a part of them."""
        free = self.free if part is None else part
        return Room(self.table, topology, free, self.workers[topology], self._excluded(free, self.closed))

    def room(self, topology: PlannedTopology, free: Ints, existing: Workers, closed: Mask) -> Room:
        """The room around `existing`, where `free` counts none of this topology's workers."""
        if existing:
            free = free.copy()
            is_current = existing is self.workers[topology]
            np.subtract.at(free, *(self.loads[topology] if is_current else load_of(self.table, existing)))
        others_now = self.table.used(self.free_without([topology]), SLOTS) if topology.round_robin else None
        return Room(self.table, topology, free, existing, self._excluded(free, closed), others_now)

    def _excluded(self, free: Ints, closed: Mask) -> Mask:
        return closed | self.table.overdrawn(free) if self.overcommitted else closed
