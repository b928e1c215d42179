"""The room on one supervisor while a topology's workers are added to it.

Packing asks about CPU, memory, slots and heap at every step, so those are plain numbers here.
"""

from apps.engine.resource_aware.constraints import Limit
from apps.engine.resource_aware.workload import Counts, Shape, Workload


class Site:
    __slots__ = ("cpu", "limits", "memory", "regions", "slots", "work")

    def __init__(self, work: Workload, cpu: int, memory: int, slots: int) -> None:
        self.work, self.cpu, self.memory, self.slots = work, cpu, memory, slots
        self.limits: dict[Limit, int] = {}  # what is left of each
        self.regions: set[str] = set()

    def key(self) -> tuple[object, ...]:
        """Supervisors with equal keys can be filled alike."""
        if not self.work.has_node_rules:
            return self.cpu, self.memory, self.slots
        return self.cpu, self.memory, self.slots, tuple(self.limits.items()), frozenset(self.regions)

    def is_open(self) -> bool:
        return self.slots > 0 and self.cpu >= self.work.min_cpu

    def within_limits(self, needs: dict[Limit, int], wanted: int) -> int:
        """How many of the wanted executors or workers the limits allow, if each has these needs."""
        for limit, amount in needs.items():
            wanted = min(wanted, self.limits.get(limit, 0) // amount)
        return max(wanted, 0)

    def use_limits(self, needs: dict[Limit, int], times: int) -> None:
        for limit, amount in needs.items():
            self.limits[limit] -= amount * times

    def copies(self, shape: Shape, wanted: int) -> int:
        """How many of the wanted workers with these contents fit."""
        memory = self.memory - self.work.unpaid_memory(shape, self.regions) if shape.regions else self.memory
        if memory < 0:
            return 0
        wanted = min(wanted, self.slots, self.cpu // shape.cpu if shape.cpu else wanted)
        if shape.memory:
            wanted = min(wanted, memory // shape.memory)
        return self.within_limits(shape.limits, wanted)

    def add(self, shape: Shape, times: int = 1) -> None:
        self.cpu -= shape.cpu * times
        self.memory -= shape.memory * times
        self.slots -= times
        if self.work.has_node_rules:
            self.memory -= self.work.unpaid_memory(shape, self.regions)
            self.regions |= shape.regions
            self.use_limits(shape.limits, times)


class Draft:
    """A new worker on an open supervisor, which pays for it as it grows."""

    __slots__ = ("counts", "heap", "prepaid", "regions", "site")

    def __init__(self, site: Site) -> None:
        self.site = site
        self.counts: Counts = {}
        self.heap = site.work.max_heap
        self.prepaid = 0  # CPU that `min_worker_cpu` has charged and no executor uses yet
        self.regions: frozenset[str] = frozenset()

    def budget(self) -> tuple[int, int, int]:
        return self.site.cpu + self.prepaid, self.site.memory, self.heap

    def fit(self, c: int, wanted: int) -> int:
        """How many of the wanted executors can join."""
        site, work = self.site, self.site.work
        cpu, memory, heap = site.cpu + self.prepaid, site.memory, self.heap
        if not work.plain:
            region_memory, region_heap = self._new_regions(c)
            memory, heap = memory - region_memory, heap - region_heap
            has = self.counts.get(c, 0)
            if memory < 0 or not work.allows(self.counts | {c: has + 1}):
                return 0
            wanted = site.within_limits(work.limits.get(c, {}), min(wanted, work.per_worker(c) - has))
        if work.heap[c] * wanted > heap:
            wanted = heap // work.heap[c]
        if work.cpu[c] * wanted > cpu:
            wanted = cpu // work.cpu[c]
        if work.memory[c] * wanted > memory:
            wanted = memory // work.memory[c]
        return wanted

    def add(self, c: int, count: int) -> None:
        site, work = self.site, self.site.work
        if not self.counts:
            site.slots -= 1
            site.cpu -= work.min_cpu
            self.prepaid = work.min_cpu
        self.counts[c] = self.counts.get(c, 0) + count
        self.prepaid -= work.cpu[c] * count
        if self.prepaid < 0:
            site.cpu += self.prepaid
            self.prepaid = 0
        site.memory -= work.memory[c] * count
        self.heap -= work.heap[c] * count
        if c in work.shares:
            memory, heap = self._new_regions(c)
            site.memory -= memory
            self.heap -= heap
            self.regions |= work.shares[c]
            site.regions |= work.shares[c]
        if c in work.limits:
            site.use_limits(work.limits[c], count)

    def _new_regions(self, c: int) -> tuple[int, int]:
        memory = heap = 0
        for name in self.site.work.shares.get(c, ()):
            region = self.site.work.regions[name]
            if name not in self.regions:
                memory += region.per_worker + (0 if name in self.site.regions else region.per_node)
                heap += region.heap
        return memory, heap
