"""A topology as numbers. A component is its index among the sorted ids."""

from collections import deque
from collections.abc import Iterable, Set
from functools import cached_property
from typing import TypeVar

from msgspec import Struct
from msgspec.msgpack import encode
from msgspec.structs import replace

from apps.engine.order import Ranked
from apps.engine.resource_aware.constraints import LIMITS, Limit
from apps.engine.resource_aware.supervisors import isolated_nodes
from apps.engine.resource_aware.worker_constraints import worker_constraints
from apps.engine.snapshot import Worker, milli

Key = TypeVar("Key")
Counts = dict[int, int]  # executors by component, with no zeros

# More than any supervisor holds. Capping a worker's charge here keeps every sum within 64 bits.
CEILING = 10**12
ACKER = "__acker"
NO_ACKER = -1  # no component has this index


class WorkerContents(Struct, gc=False, eq=False):
    """What a worker holds and is charged, wherever it runs."""

    topology: "PlannedTopology"
    counts: Counts
    cpu: int
    memory: int
    limits: dict[Limit, int] = {}  # what it takes of each
    regions: frozenset[str] = frozenset()  # shared memory that its supervisor holds once for all workers
    reported: tuple[float | None, float | None] = (None, None)  # the CPU and memory that the cluster reports

    def unpaid_memory(self, paid: Set[str] = frozenset()) -> int:
        """The shared memory that it adds to a supervisor that already holds the `paid` regions."""
        return min(sum(self.topology.regions[name].per_supervisor for name in self.regions - paid), CEILING)

    def named(self) -> dict[str, int]:
        return {self.topology.components[c].id: n for c, n in sorted(self.counts.items())}


class PlacedWorker(Struct, gc=False, eq=False):
    """A worker on a supervisor, equal only to itself. It gets its port when the round ends."""

    supervisor: int
    contents: WorkerContents
    origin: Worker | None = None  # the snapshot's worker, if this is one


Workers = list[PlacedWorker]


class Region(Struct, gc=False):
    heap: int
    per_worker: int  # on-heap and off-heap
    per_supervisor: int


class PlannedTopology:
    def __init__(self, entry: Ranked, rank: int, min_cpu: int, *, binds_ackers: bool) -> None:
        spec = self.spec = entry.topology
        self.entry, self.rank, self.min_cpu = entry, rank, min_cpu
        self.best_effort, self.round_robin = spec.best_effort, spec.round_robin
        self.isolated_nodes = isolated_nodes(spec)
        components = self.components = sorted(spec.components, key=lambda c: c.id)
        self.index = {component.id: c for c, component in enumerate(components)}
        self.acker = self.index.get(ACKER, NO_ACKER)
        self.binds_ackers = binds_ackers
        self.executors = [c.executors for c in components]
        self.cpu = [round(c.cpu * 1000) for c in components]
        self.heap = [round(c.on_heap * 1000) for c in components]
        self.memory = [heap + round(c.off_heap * 1000) for heap, c in zip(self.heap, components, strict=True)]
        self.max_heap = milli(spec.max_heap)
        self.generic: dict[int, dict[str, int]] = {}
        self.shared_regions: dict[int, frozenset[str]] = {}
        for c, component in enumerate(components):
            if component.resources and any(component.resources.values()):
                self.generic[c] = {name: milli(n) for name, n in sorted(component.resources.items()) if n}
            if component.shared_memory:
                self.shared_regions[c] = frozenset(component.shared_memory)
        self.regions = {
            name: Region(
                milli(r.on_heap), milli(r.on_heap) + milli(r.off_heap_worker), milli(r.off_heap_node)
            )
            for name, r in spec.shared_memory.items()
        }
        self.limits: dict[int, dict[Limit, int]] = {}  # by component: what one executor takes of each
        for kind in LIMITS:
            for c, limit, amount in kind.find(self):
                self.limits.setdefault(c, {})[limit] = amount
        self.worker_constraints = worker_constraints(self)
        # These let packing skip the checks that cannot fail.
        self.one_component = spec.one_executor_per_worker or spec.one_component_per_worker
        self.has_supervisor_rules = bool(self.limits or self.shared_regions)
        self.restricts_sharing = len(self.worker_constraints) > 1  # by more than `max_heap`
        self.unconstrained = not (self.has_supervisor_rules or self.restricts_sharing)
        self._per_worker: Counts = {}

    @cached_property
    def signature(self) -> bytes:
        """Equal for topologies that fit exactly the same places, so that only one of them need be tried."""
        anonymous = replace(self.spec, id="-", name="-", owner="-")
        return encode(replace(anonymous, priority=0, uptime=0, workers=1, traffic={}))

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
    def too_light_alone(self) -> list[int]:
        """Unconnected components that would fill many workers too light for their charge."""
        unconnected = [] if self.one_component else [c for c, links in enumerate(self.links) if not links]
        most = {c: self.per_worker(c) for c in unconnected}
        return [c for c, n in most.items() if self.cpu[c] * n < self.min_cpu and self.executors[c] > 2 * n]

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

    def missing(self, workers: Workers) -> Counts:
        counts = self.executors.copy()
        for worker in workers:
            for c, n in worker.contents.counts.items():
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
        if c not in self._per_worker:
            most = CEILING if self.heap[c] else self.executors[c]
            for constraint in self.worker_constraints:
                most = constraint.most(c, most)
            self._per_worker[c] = most
        return self._per_worker[c]

    def exceeds(self, largest: tuple[int, int], counts: Counts) -> bool:
        """Whether one of these executors needs more CPU or memory than the largest supervisor has."""
        return any(self.cpu[c] > largest[0] or self.memory[c] > largest[1] for c in counts)

    def least_charge(self, counts: Counts) -> tuple[int, int, int]:
        """CPU, memory and slots that no placement of these executors can go below."""
        cpu, memory, heap = self.totals(counts)
        if self.one_component:
            slots = sum(-(-n // self.per_worker(c)) for c, n in counts.items())
        else:
            slots = max(1, -(-heap // max(self.max_heap, 1)))
        return max(cpu, slots * self.min_cpu), memory, slots

    def regions_of(self, counts: Counts) -> frozenset[str]:
        return frozenset(name for c in counts for name in self.shared_regions.get(c, ()))

    def contents(self, counts: Counts) -> WorkerContents:
        cpu, memory, _ = self.totals(counts)
        contents = WorkerContents(self, counts, min(max(cpu, self.min_cpu), CEILING), min(memory, CEILING))
        if self.limits:
            contents.limits = {limit: min(n, CEILING) for limit, n in summed(self.limits, counts).items()}
        if self.shared_regions:
            contents.regions = self.regions_of(counts)
            contents.memory = min(memory + sum(self.regions[r].per_worker for r in contents.regions), CEILING)
        return contents

    def placed(self, workers: list[Worker], supervisors: dict[str, int]) -> Workers:
        """Its workers in the snapshot. Those that are alike share their contents."""
        known: dict[object, WorkerContents] = {}
        placed = []
        for worker in workers:
            key = (worker.cpu, worker.memory, *worker.executors.items())
            contents = known.get(key) or known.setdefault(key, self._contents_of(worker))
            placed.append(PlacedWorker(supervisors[worker.supervisor], contents, worker))
        return placed

    def _contents_of(self, worker: Worker) -> WorkerContents:
        contents = self.contents({self.index[name]: n for name, n in worker.executors.items()})
        if worker.cpu is not None:
            contents.cpu = milli(worker.cpu)
        if worker.memory is not None:
            contents.memory, contents.regions = milli(worker.memory), frozenset()
        contents.reported = worker.cpu, worker.memory
        return contents

    def allows(self, counts: Counts) -> bool:
        """Whether one worker may hold these executors."""
        return all(constraint.allows(counts) for constraint in self.worker_constraints)


def summed(needs: dict[int, dict[Key, int]], counts: Counts) -> dict[Key, int]:
    """What these executors take in all, given what one of each component takes."""
    total: dict[Key, int] = {}
    for c in sorted(counts.keys() & needs.keys()):
        for key, amount in needs[c].items():
            total[key] = total.get(key, 0) + amount * counts[c]
    return total


def executors_of(workers: list[WorkerContents]) -> Counts:
    total: Counts = {}
    for contents in workers:
        for c, n in contents.counts.items():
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


def without(workers: Workers, gone: Iterable[PlacedWorker]) -> Workers:
    gone = set(gone)
    return [worker for worker in workers if worker not in gone]


def stable_order(worker: PlacedWorker) -> tuple[int, list[tuple[int, int]], int, int]:
    """Sorts workers by what they are, so that no decision depends on how they came to be listed."""
    contents = worker.contents
    return worker.supervisor, sorted(contents.counts.items()), contents.cpu, contents.memory
