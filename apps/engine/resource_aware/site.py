"""One node while a topology's workers are added to it. Every hard rule of a worker is enforced here."""

from apps.engine.resource_aware.workload import Counts, Shape, Workload


class Site:
    __slots__ = ("cpu", "generic", "hosted", "memory", "regions", "slots", "work")

    def __init__(self, work: Workload, cpu: int, memory: int, slots: int) -> None:
        self.work, self.cpu, self.memory, self.slots = work, cpu, memory, slots
        self.generic: dict[str, int] = {}
        self.hosted: Counts = {}  # only components with a `max_per_node`
        self.regions: set[str] = set()

    def key(self) -> tuple[object, ...]:
        """Sites with equal keys can be filled alike."""
        if not self.work.has_node_rules:
            return self.cpu, self.memory, self.slots
        rules = tuple(self.generic.items()), frozenset(self.hosted.items()), frozenset(self.regions)
        return self.cpu, self.memory, self.slots, *rules

    def is_open(self) -> bool:
        return self.slots > 0 and self.cpu >= self.work.min_cpu

    def allowance(self, c: int, wanted: int) -> int:
        """How many of the wanted executors the generic resources and `max_per_node` allow."""
        for name, amount in self.work.generic.get(c, {}).items():
            wanted = min(wanted, self.generic.get(name, 0) // amount)
        if c in self.work.max_per_node:
            wanted = min(wanted, self.work.max_per_node[c] - self.hosted.get(c, 0))
        return wanted

    def copies(self, shape: Shape, wanted: int) -> int:
        """How many of the wanted workers of this shape fit."""
        memory = self.memory - self._unpaid(shape) if shape.regions else self.memory
        if memory < 0:
            return 0
        wanted = min(wanted, self.slots, self.cpu // shape.cpu if shape.cpu else wanted)
        if shape.memory:
            wanted = min(wanted, memory // shape.memory)
        if self.work.has_node_rules:
            for name, amount in (shape.generic or {}).items():
                wanted = min(wanted, self.generic.get(name, 0) // amount)
            for c in shape.counts.keys() & self.work.max_per_node.keys():
                wanted = min(wanted, (self.work.max_per_node[c] - self.hosted.get(c, 0)) // shape.counts[c])
        return max(wanted, 0)

    def add(self, shape: Shape, times: int = 1) -> None:
        self.cpu -= shape.cpu * times
        self.memory -= shape.memory * times
        self.slots -= times
        if self.work.has_node_rules:
            self.memory -= self._unpaid(shape)
            for name, amount in (shape.generic or {}).items():
                self.generic[name] -= amount * times
            self.note(shape, times)

    def note(self, shape: Shape, times: int = 1) -> None:
        """Counts a worker for the rules, without charging it."""
        self.regions |= shape.regions
        for c in shape.counts.keys() & self.work.max_per_node.keys():
            self.hosted[c] = self.hosted.get(c, 0) + shape.counts[c] * times

    def _unpaid(self, shape: Shape) -> int:
        return sum(self.work.regions[name].per_node for name in shape.regions - self.regions)


class Draft:
    """A new worker on an open site, which pays for it as it grows."""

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
            wanted = site.allowance(c, self._company(c, wanted))
            if wanted <= 0 or memory < 0 or heap < 0:
                return 0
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
        if work.has_node_rules:
            self._add_extras(c, count)

    def _add_extras(self, c: int, count: int) -> None:
        site, work = self.site, self.site.work
        if c in work.shares:
            memory, heap = self._new_regions(c)
            site.memory -= memory
            self.heap -= heap
            self.regions |= work.shares[c]
            site.regions |= work.shares[c]
        for name, amount in work.generic.get(c, {}).items():
            site.generic[name] -= amount * count
        if c in work.max_per_node:
            site.hosted[c] = site.hosted.get(c, 0) + count

    def _company(self, c: int, wanted: int) -> int:
        """The rules about who may share a worker."""
        work, counts = self.site.work, self.counts
        if work.unmixed and counts and c not in counts:
            return 0
        enemies = work.incompatible.get(c)
        if enemies and not enemies.isdisjoint(counts):
            return 0
        if work.solitary or (enemies and c in enemies):
            return 0 if c in counts else 1
        return wanted

    def _new_regions(self, c: int) -> tuple[int, int]:
        memory = heap = 0
        for name in self.site.work.shares.get(c, ()):
            region = self.site.work.regions[name]
            if name not in self.regions:
                memory += region.per_worker + (0 if name in self.site.regions else region.per_node)
                heap += region.heap
        return memory, heap
