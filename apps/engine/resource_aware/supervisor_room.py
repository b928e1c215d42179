"""The room on one supervisor while a topology's workers are added to it.

Packing asks about CPU, memory, slots and heap at every step, so those are plain numbers here.
"""

from apps.engine.resource_aware.constraints import Limit
from apps.engine.resource_aware.topology import Counts, PlannedTopology, WorkerContents


class SupervisorRoom:
    __slots__ = ("cpu", "limits", "memory", "regions", "slots", "topology")

    def __init__(self, topology: PlannedTopology, cpu: int, memory: int, slots: int) -> None:
        self.topology, self.cpu, self.memory, self.slots = topology, cpu, memory, slots
        self.limits: dict[Limit, int] = {}  # what is left of each
        self.regions: set[str] = set()

    def key(self) -> tuple[object, ...]:
        """Supervisors with equal keys can be filled alike."""
        if not self.topology.has_supervisor_rules:
            return self.cpu, self.memory, self.slots
        return self.cpu, self.memory, self.slots, tuple(self.limits.items()), frozenset(self.regions)

    def is_open(self) -> bool:
        return self.slots > 0 and self.cpu >= self.topology.min_cpu

    def within_limits(self, needs: dict[Limit, int], wanted: int) -> int:
        """How many of the wanted executors or workers the limits allow, if each has these needs."""
        for limit, amount in needs.items():
            wanted = min(wanted, self.limits.get(limit, 0) // amount)
        return max(wanted, 0)

    def use_limits(self, needs: dict[Limit, int], times: int) -> None:
        for limit, amount in needs.items():
            self.limits[limit] -= amount * times

    def copies(self, contents: WorkerContents, wanted: int) -> int:
        """How many of the wanted workers with these contents fit."""
        memory = self.memory - contents.unpaid_memory(self.regions) if contents.regions else self.memory
        if memory < 0:
            return 0
        wanted = min(wanted, self.slots, self.cpu // contents.cpu if contents.cpu else wanted)
        if contents.memory:
            wanted = min(wanted, memory // contents.memory)
        return self.within_limits(contents.limits, wanted) if contents.limits else max(wanted, 0)

    def add(self, contents: WorkerContents, times: int = 1) -> None:
        self.cpu -= contents.cpu * times
        self.memory -= contents.memory * times
        self.slots -= times
        if self.topology.has_supervisor_rules:
            self.memory -= contents.unpaid_memory(self.regions)
            self.regions |= contents.regions
            self.use_limits(contents.limits, times)


class NewWorker:
    """A new worker on an open supervisor, which pays for it as it grows."""

    __slots__ = ("counts", "heap", "prepaid", "regions", "room", "topology")

    def __init__(self, room: SupervisorRoom) -> None:
        self.room, self.topology = room, room.topology
        self.counts: Counts = {}
        self.heap = room.topology.max_heap
        self.prepaid = 0  # CPU that `min_worker_cpu` has charged and no executor uses yet
        self.regions: frozenset[str] = frozenset()

    def budget(self) -> tuple[int, int, int]:
        return self.room.cpu + self.prepaid, self.room.memory, self.heap

    def fit(self, c: int, wanted: int) -> int:
        """How many of the wanted executors can join."""
        room, topology = self.room, self.topology
        cpu, memory, heap = room.cpu + self.prepaid, room.memory, self.heap
        if not topology.unconstrained:
            region_memory, region_heap = self._new_regions(c)
            memory, heap = memory - region_memory, heap - region_heap
            if memory < 0 or heap < 0:
                return 0
            if topology.restricts_sharing:
                has = self.counts.get(c, 0)
                joins = topology.allows(self.counts | {c: has + 1})
                wanted = min(wanted, topology.per_worker(c) - has) if joins else 0
            if c in topology.limits:
                wanted = room.within_limits(topology.limits[c], wanted)
        if topology.heap[c] * wanted > heap:
            wanted = heap // topology.heap[c]
        if topology.cpu[c] * wanted > cpu:
            wanted = cpu // topology.cpu[c]
        if topology.memory[c] * wanted > memory:
            wanted = memory // topology.memory[c]
        return wanted

    def add(self, c: int, count: int) -> None:
        room, topology = self.room, self.topology
        if not self.counts:
            room.slots -= 1
            room.cpu -= topology.min_cpu
            self.prepaid = topology.min_cpu
        self.counts[c] = self.counts.get(c, 0) + count
        self.prepaid -= topology.cpu[c] * count
        if self.prepaid < 0:
            room.cpu += self.prepaid
            self.prepaid = 0
        room.memory -= topology.memory[c] * count
        self.heap -= topology.heap[c] * count
        if c in topology.shared_regions:
            memory, heap = self._new_regions(c)
            room.memory -= memory
            self.heap -= heap
            self.regions |= topology.shared_regions[c]
            room.regions |= topology.shared_regions[c]
        if c in topology.limits:
            room.use_limits(topology.limits[c], count)

    def _new_regions(self, c: int) -> tuple[int, int]:
        memory = heap = 0
        for name in self.topology.shared_regions.get(c, ()):
            region = self.topology.regions[name]
            if name not in self.regions:
                memory += region.per_worker + (0 if name in self.room.regions else region.per_supervisor)
                heap += region.heap
        return memory, heap
