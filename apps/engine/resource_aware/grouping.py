"""Which executors belong together: the most connected pairs for the room that they take.

The same choice fills a node and then each of its workers. It works on counts, so its cost depends
on the number of components and not of executors.
"""

from itertools import islice
from math import ceil
from typing import Protocol

from apps.engine.resource_aware.workload import Counts, Workload

# Components weighed at once. Choosing is quadratic in this, and a topology may have a thousand.
WINDOW = 64
# An executor that takes this share of a node is placed before the small ones can break up its room.
BULKY = 1 / 3
# A set that would use less than this share of a node's scarcer resource is mixed with the rest.
STRANDED = 0.9
# A little above 1, so that of two sets that keep as many pairs together the smaller is taken.
DENSITY = 1.1
TINY = 1e-9


class Container(Protocol):
    counts: Counts

    def budget(self) -> tuple[int, int, int]:
        """The CPU, memory and heap left."""

    def fit(self, c: int, wanted: int) -> int: ...

    def add(self, c: int, count: int) -> None: ...


def gather(work: Workload, container: Container, pool: Counts, *, whole_node: bool = False) -> None:
    """Fills the container from the pool, which it leaves unchanged."""
    sizes = _sizes(work, container, pool)
    left = {c: pool[c] for c in sizes}
    if whole_node:
        bulky = [c for c, size in sizes.items() if size > BULKY or c in work.generic]
        for c in sorted(bulky, key=lambda c: (c not in work.generic, -sizes[c])):
            _move(container, left, c, left[c])
    core = None
    if not container.counts and left:
        if riders := [c for c in work.riders if c in left]:
            share = _share_that_fits(work, container, left)
            for c in riders:
                _move(container, left, c, min(left[c], ceil(left[c] * share)))
        core = _densest(work, left, sizes)
        if whole_node and core and _strands(work, container, core, left):
            core = left.copy()
        share = _share_that_fits(work, container, core)
        for c, n in core.items():
            if n * share >= 1:
                _move(container, left, c, min(n, int(n * share)))
    _grow(work, container, left, sizes, core)


def _sizes(work: Workload, container: Container, pool: Counts) -> dict[int, float]:
    """The share of the container that one executor takes, for the components that fit it."""
    cpu, memory, heap = (amount + TINY for amount in container.budget())
    cpus, memories, heaps = work.cpu, work.memory, work.heap
    fitting = (c for c in pool if cpus[c] <= cpu and memories[c] <= memory and heaps[c] <= heap)
    return {
        c: max(cpus[c] / cpu, memories[c] / memory, heaps[c] / heap, TINY) for c in islice(fitting, WINDOW)
    }


def _move(container: Container, left: Counts, c: int, wanted: int) -> int:
    if count := container.fit(c, wanted):
        container.add(c, count)
        left[c] -= count
        if not left[c]:
            del left[c]
    return count


def _densest(work: Workload, counts: Counts, sizes: dict[int, float]) -> Counts:
    """The components that are best dealt out together, each in proportion to its count.

    A set spread over k containers keeps 1/k of its pairs together. Peel off the component with the
    fewest pairs for its size, and keep the best set on the way.
    """
    links = work.links
    pull = {c: sum([n * counts[o] for o, n in links[c].items() if o in counts]) for c in counts}
    density = {c: pull[c] / sizes[c] for c in counts}
    pairs = sum([pull[c] * n for c, n in counts.items()]) / 2
    size = sum([sizes[c] * n for c, n in counts.items()])
    if not pairs:
        return {}
    peeled: list[int] = []
    best, best_peeled = 0.0, 0
    while density:
        if (value := pairs / max(size, 1) ** DENSITY) >= best:
            best, best_peeled = value, len(peeled)
        if size <= 1 or pairs < best:
            break
        c = min(density, key=density.__getitem__)
        peeled.append(c)
        del density[c]
        pairs -= counts[c] * (pull[c] - links[c].get(c, 0) * counts[c] / 2)
        size -= counts[c] * sizes[c]
        for other, streams in links[c].items():
            if other in density:
                pull[other] -= streams * counts[c]
                density[other] = pull[other] / sizes[other]
    gone = set(peeled[:best_peeled])
    return {c: n for c, n in counts.items() if c not in gone}


def _share_that_fits(work: Workload, container: Container, counts: Counts) -> float:
    shares = [
        has / needs for has, needs in zip(container.budget(), work.totals(counts), strict=True) if needs
    ]
    return min([1.0, *shares]) + TINY


def _strands(work: Workload, container: Container, core: Counts, pool: Counts) -> bool:
    """Whether the core alone would leave idle much of the resource that the whole pool is short of."""
    cpu, memory, _ = (amount + TINY for amount in container.budget())
    (core_cpu, core_memory, _), (pool_cpu, pool_memory, _) = work.totals(core), work.totals(pool)
    needed, other = core_cpu / cpu, core_memory / memory
    if pool_cpu / cpu < pool_memory / memory:
        needed, other = other, needed
    return other > 1 and needed < STRANDED * other


def _grow(
    work: Workload, container: Container, left: Counts, sizes: dict[int, float], core: Counts | None
) -> None:
    """Adds whatever gains the most pairs for its size, until nothing more fits."""
    links = work.links
    gain: dict[int, float] = {}

    def attract(c: int, count: int) -> None:
        for other, streams in links[c].items():
            if other in left:
                gain[other] = gain.get(other, 0) + streams * count / sizes[other]

    for c, count in container.counts.items():
        attract(c, count)
    while left:
        if gain:
            c = max(gain, key=gain.__getitem__)
        elif not container.counts and core and (seeds := [c for c in core if c in left]):
            c = max(seeds, key=lambda c: sum([n * core.get(o, 0) for o, n in links[c].items()]))
        elif _drop_too_large(work, container, left):
            c = next(iter(left))
        else:
            return
        count = container.fit(c, left.pop(c))
        gain.pop(c, None)
        if count:
            container.add(c, count)
            attract(c, count)


def _drop_too_large(work: Workload, container: Container, left: Counts) -> bool:
    """Says whether anything is left to fill the gap with."""
    cpu, memory, heap = container.budget()
    for c in [c for c in left if work.heap[c] > heap or work.cpu[c] > cpu or work.memory[c] > memory]:
        del left[c]
    return bool(left)
