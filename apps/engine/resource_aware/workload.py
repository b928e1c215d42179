"""A topology as numbers. A component is its index among the sorted ids."""

from collections import deque
from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from msgspec import Struct
from msgspec.msgpack import encode
from msgspec.structs import replace

from apps.engine.order import Ranked
from apps.engine.resource_aware.constraints import LIMITS, Limit
from apps.engine.resource_aware.worker_constraints import worker_constraints
from apps.engine.snapshot import Worker, milli

Key = TypeVar("Key")
Counts = dict[int, int]  # executors by component, with no zeros

# More than any supervisor holds. Capping a worker's charge here keeps every sum within 64 bits.
CEILING = 10**12


class Shape(Struct, gc=False, eq=False):
    """What a worker holds and is charged, wherever it runs."""

    counts: Counts
    cpu: int
    memory: int
    limits: dict[Limit, int]  # what it takes of each
    regions: frozenset[str] = frozenset()  # shared memory that its supervisor holds once for all workers
    reported: tuple[float | None, float | None] = (None, None)  # the CPU and memory that the cluster reports


class Seat(Struct, gc=False, eq=False):
    """A worker on a node. Ports are handed out when the round ends."""

    node: int
    shape: Shape
    origin: Worker | None = None  # the snapshot's worker, if this is one


class Region(Struct, gc=False):
    heap: int
    per_worker: int  # on-heap and off-heap
    per_node: int


class Workload:
    def __init__(self, entry: Ranked, rank: int, min_cpu: int) -> None:
        topology = self.topology = entry.topology
        self.entry, self.rank, self.min_cpu = entry, rank, min_cpu
        self.best_effort = topology.best_effort
        components = self.components = sorted(topology.components, key=lambda c: c.id)
        self.index = {component.id: c for c, component in enumerate(components)}
        self.executors = [c.executors for c in components]
        self.cpu = [round(c.cpu * 1000) for c in components]
        self.heap = [round(c.on_heap * 1000) for c in components]
        self.memory = [heap + round(c.off_heap * 1000) for heap, c in zip(self.heap, components, strict=True)]
        self.max_heap = milli(topology.max_heap)
        self.generic = {
            c: {name: milli(n) for name, n in sorted(component.resources.items()) if n}
            for c, component in enumerate(components)
            if component.resources and any(component.resources.values())
        }
        self.shares = {c: frozenset(x.shared_memory) for c, x in enumerate(components) if x.shared_memory}
        self.regions = {
            name: Region(
                milli(r.on_heap), milli(r.on_heap) + milli(r.off_heap_worker), milli(r.off_heap_node)
            )
            for name, r in topology.shared_memory.items()
        }
        self.limits: dict[int, dict[Limit, int]] = {}  # by component: what one executor takes of each
        for kind in LIMITS:
            for c, limit, amount in kind.find(self):
                self.limits.setdefault(c, {})[limit] = amount
        self.worker_constraints = worker_constraints(self)
        # These let packing skip the checks that cannot fail.
        self.unmixed = topology.one_executor_per_worker or topology.one_component_per_worker
        self.has_node_rules = bool(self.limits or self.shares)
        self.plain = not self.has_node_rules and len(self.worker_constraints) == 1

    @cached_property
    def signature(self) -> bytes:
        """Equal for topologies that fit exactly the same places, so that one failure speaks for all."""
        anonymous = replace(self.topology, id="-", name="-", owner="-", priority=0, uptime=0, workers=1)
        return encode(anonymous)

    @cached_property
    def links(self) -> list[Counts]:
        """Each component's neighbours, with the number of streams between them."""
        links: list[Counts] = [{} for _ in self.components]
        for c, component in enumerate(self.components):
            for name in sorted(component.inputs):
                source = self.index[name]
                links[c][source] = links[c].get(source, 0) + 1
                links[source][c] = links[source].get(c, 0) + 1
        return links

    @cached_property
    def riders(self) -> list[int]:
        """Unconnected components, as ackers are, that would fill many workers too light for their charge."""
        return [
            c
            for c, links in enumerate(self.links)
            if not links and not self.unmixed and self.cpu[c] * self.per_worker(c) < self.min_cpu
            if self.executors[c] > 2 * self.per_worker(c)
        ]

    def along_streams(self, counts: Counts) -> Counts:
        """The same counts, with neighbours near each other and unconnected components last."""
        seen: dict[int, None] = {}
        for first in sorted(counts, key=lambda c: not self.links[c]):
            queue = deque([] if first in seen else [first])
            seen[first] = None
            while queue:
                found = [c for c in self.links[queue.popleft()] if c not in seen]
                seen.update(dict.fromkeys(found))
                queue.extend(found)
        return {c: counts[c] for c in seen if c in counts}

    def largest_first(self, counts: Counts) -> list[int]:
        return sorted(counts, key=lambda c: (-self.cpu[c], -self.memory[c], c))

    def missing(self, seats: list[Seat]) -> Counts:
        counts = self.executors.copy()
        for seat in seats:
            for c, n in seat.shape.counts.items():
                counts[c] -= n
        return {c: n for c, n in enumerate(counts) if n}

    def totals(self, counts: Counts) -> tuple[int, int, int]:
        """CPU, memory and heap, shared memory aside."""
        cpu = memory = heap = 0
        for c, n in counts.items():
            cpu += self.cpu[c] * n
            memory += self.memory[c] * n
            heap += self.heap[c] * n
        return cpu, memory, heap

    def per_worker(self, c: int) -> int:
        """The most executors of a component that one worker holds."""
        bounds = [n for constraint in self.worker_constraints if (n := constraint.most(self, c))]
        return min(bounds) if bounds else self.executors[c]

    def outgrows(self, largest: tuple[int, int], counts: Counts) -> bool:
        """Whether one of these executors needs more CPU or memory than the largest node has."""
        return any(self.cpu[c] > largest[0] or self.memory[c] > largest[1] for c in counts)

    def least_charge(self, counts: Counts) -> tuple[int, int, int]:
        """CPU, memory and slots that no placement of these executors can go below."""
        cpu, memory, heap = self.totals(counts)
        if self.unmixed:
            slots = sum(-(-n // self.per_worker(c)) for c, n in counts.items())
        else:
            slots = max(1, -(-heap // max(self.max_heap, 1)))
        return max(cpu, slots * self.min_cpu), memory, slots

    def regions_of(self, counts: Counts) -> frozenset[str]:
        return frozenset(name for c in counts for name in self.shares.get(c, ()))

    def unpaid_memory(self, shape: Shape, paid: set[str]) -> int:
        """The shared memory that a worker adds to a supervisor that already holds the `paid` regions."""
        return min(sum(self.regions[name].per_node for name in shape.regions - paid), CEILING)

    def shape(self, counts: Counts) -> Shape:
        cpu, memory, _ = self.totals(counts)
        shape = Shape(counts, min(max(cpu, self.min_cpu), CEILING), min(memory, CEILING), {})
        if self.limits:
            shape.limits = {limit: min(n, CEILING) for limit, n in summed(self.limits, counts).items()}
        if self.shares:
            shape.regions = self.regions_of(counts)
            shape.memory = min(memory + sum(self.regions[r].per_worker for r in shape.regions), CEILING)
        return shape

    def shape_of(self, worker: Worker) -> Shape:
        shape = self.shape({self.index[name]: n for name, n in worker.executors.items()})
        if worker.cpu is not None:
            shape.cpu = milli(worker.cpu)
        if worker.memory is not None:
            shape.memory, shape.regions = milli(worker.memory), frozenset()
        shape.reported = worker.cpu, worker.memory
        return shape

    def named(self, counts: Counts) -> dict[str, int]:
        return {self.components[c].id: n for c, n in sorted(counts.items())}

    def allows(self, counts: Counts) -> bool:
        """Whether one worker may hold these executors."""
        return all(constraint.allows(self, counts) for constraint in self.worker_constraints)


def summed(needs: dict[int, dict[Key, int]], counts: Counts) -> dict[Key, int]:
    """What these executors take in all, given what one of each component takes."""
    total: dict[Key, int] = {}
    for c in sorted(counts.keys() & needs.keys()):
        for key, amount in needs[c].items():
            total[key] = total.get(key, 0) + amount * counts[c]
    return total


def executors_of(shapes: list[Shape]) -> Counts:
    total: Counts = {}
    for shape in shapes:
        for c, n in shape.counts.items():
            total[c] = total.get(c, 0) + n
    return total


def take(counts: Counts, part: Counts, times: int = 1) -> None:
    for c, n in part.items():
        if left := counts[c] - n * times:
            counts[c] = left
        else:
            del counts[c]


def times_within(counts: Counts, part: Counts) -> int:
    return min([counts.get(c, 0) // n for c, n in part.items()])


def without(seats: list[Seat], gone: Iterable[Seat]) -> list[Seat]:
    gone = set(gone)
    return [seat for seat in seats if seat not in gone]


def standing_order(seat: Seat) -> tuple[int, list[tuple[int, int]], int, int]:
    """Sorts seats by what they are, so that no decision depends on how they came to be listed."""
    return seat.node, sorted(seat.shape.counts.items()), seat.shape.cpu, seat.shape.memory
