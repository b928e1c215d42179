"""The supervisors as numbers. A supervisor is its index here; a *cell* is one resource on one of them."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from apps.engine.snapshot import Snapshot, Topology, milli

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Every supervisor's rows of cells. ORDINARY + CPU and ORDINARY + MEMORY leave out revocable capacity and
# best-effort work. ABSENT has no capacity, and is charged for a generic resource that is not offered.
# ISOLATED is the slots again, but only the workers of isolated topologies take them.
CPU, MEMORY, SLOTS, ORDINARY, ABSENT, ISOLATED = 0, 1, 2, 3, 5, 6
ROWS = 7


def isolated_nodes(topology: Topology) -> int:
    """The most supervisors that it may use, all to itself. 0 if it is not isolated."""
    return topology.isolated_nodes or 0 if topology.round_robin else 0


def ints(values: Iterable[int]) -> Ints:
    return np.fromiter(values, dtype=np.int64)


def _thousandths(amounts: list[float]) -> Ints:
    return np.array(np.rint(np.array(amounts, dtype=float) * 1000), dtype=np.int64)


class SupervisorTable:
    """What never changes in a round. Supervisors are sorted so that each rack, and each host, is one run."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.specs = sorted(snapshot.supervisors, key=lambda s: (s.rack, s.host, s.id))
        self.size = len(self.specs)
        self.index = {spec.id: supervisor for supervisor, spec in enumerate(self.specs)}
        self.by_id = ints(self.index[name] for name in sorted(self.index))
        self.rack, _ = _numbered(s.rack for s in self.specs)
        self.host, self._hosts = _numbered(s.host for s in self.specs)
        self.rack_starts = np.flatnonzero(np.diff(self.rack, prepend=-1))
        self.rack_bounds: list[int] = [*self.rack_starts.tolist(), self.size]
        self.shares_hosts = len(self._hosts) < self.size
        self.blacklisted, self.draining = self.on_hosts(snapshot.blacklist), self.on_hosts(snapshot.draining)
        self.always_closed = self.blacklisted | self.draining
        self.suspect = self.on_hosts(snapshot.suspect) & ~self.always_closed
        self.lends = any(s.revocable for s in self.specs)
        self.isolates = any(map(isolated_nodes, snapshot.topologies))
        self._lay_out_cells()

    def on_hosts(self, hosts: Iterable[str]) -> Mask:
        chosen = np.zeros(len(self._hosts), dtype=bool)
        chosen[[self._hosts[host] for host in hosts if host in self._hosts]] = True
        return chosen[self.host]

    def row(self, cells: Ints, row: int) -> Ints:
        return cells[row * self.size : (row + 1) * self.size]

    def used(self, free: Ints, row: int) -> Ints:
        return self.row(self.capacity, row) - self.row(free, row)

    def generic(self, cells: Ints, name: str) -> Ints:
        """One generic resource on every supervisor."""
        column = np.zeros(self.size, dtype=np.int64)
        if name in self._spans:
            column[self._cell_supervisors[self._spans[name]]] = cells[self._spans[name]]
        return column

    def generic_cell(self, name: str, supervisor: int) -> int:
        return self._generic_cells.get(name, {}).get(supervisor, ABSENT * self.size + supervisor)

    def overdrawn(self, free: Ints) -> Mask:
        supervisors = np.zeros(self.size, dtype=bool)
        supervisors[self._cell_supervisors[free < 0]] = True
        return supervisors

    def _lay_out_cells(self) -> None:
        """Generic resources get cells only where they are offered, so many names cost little."""
        cpu = _thousandths([s.cpu for s in self.specs])
        memory = _thousandths([s.memory for s in self.specs])
        lent_cpu = _thousandths([s.revocable.get("cpu", 0) for s in self.specs])
        lent_memory = _thousandths([s.revocable.get("memory", 0) for s in self.specs])
        slots = ints(len(s.ports) for s in self.specs)
        rows = [cpu + lent_cpu, memory + lent_memory, slots, cpu, memory, np.zeros_like(cpu), slots]
        self.largest = int(rows[CPU].max(initial=0)), int(rows[MEMORY].max(initial=0))
        supervisors = [np.arange(self.size, dtype=np.int64)] * ROWS
        offers: dict[str, dict[int, int]] = {}
        for supervisor, spec in enumerate(self.specs):
            for name, amount in spec.resources.items():
                if amount:
                    offers.setdefault(name, {})[supervisor] = milli(amount)
        self._spans: dict[str, slice] = {}
        self._generic_cells: dict[str, dict[int, int]] = {}
        self.rare_count = np.zeros(self.size, dtype=np.int64)  # of resources that some lack
        self.rare: dict[str, Ints] = {}
        self.largest_offer = {name: max(offer.values()) for name, offer in offers.items()}
        start = ROWS * self.size
        for name, offer in offers.items():
            self._spans[name] = slice(start, start + len(offer))
            self._generic_cells[name] = {supervisor: cell for cell, supervisor in enumerate(offer, start)}
            start += len(offer)
            rows.append(ints(offer.values()))
            supervisors.append(ints(offer))
            if len(offer) < self.size:
                self.rare[name] = supervisors[-1]
                self.rare_count[supervisors[-1]] += 1
        self.capacity = np.concatenate(rows)
        self._cell_supervisors = np.concatenate(supervisors)


def _numbered(names: Iterable[str]) -> tuple[Ints, dict[str, int]]:
    numbers: dict[str, int] = {}
    return ints(numbers.setdefault(name, len(numbers)) for name in names), numbers
