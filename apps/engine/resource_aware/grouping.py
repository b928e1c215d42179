"""Which executors belong together: the most connected pairs for the room that they take.

The same choice fills a supervisor and then each of its workers. It works on counts, so its cost depends
on the number of components and not of executors.
"""

from itertools import islice
from math import ceil
from typing import Protocol

from apps.engine.resource_aware.topology import Counts, PlannedTopology

# Components weighed at once. Choosing is quadratic in this, and a topology may have a thousand.
WINDOW = 64
# An executor that takes this share of a supervisor is placed before the small ones use part of its room.
LARGE = 1 / 3
# A set that would use less than this share of a supervisor's scarcer resource is mixed with the rest.
STRANDED = 0.9
# A little above 1, so that of two sets that keep as many pairs together the smaller is taken.
DENSITY = 1.1
TINY = 1e-9


class Target(Protocol):
    """A supervisor or a worker that is being filled."""

    topology: PlannedTopology
    counts: Counts

    def budget(self) -> tuple[int, int, int]:
        """The CPU, memory and heap left."""

    def fit(self, c: int, wanted: int) -> int: ...

    def add(self, c: int, count: int) -> None: ...


def choose_executors(target: Target, unplaced: Counts, *, whole_supervisor: bool = False) -> None:
    """Fills the target from the unplaced executors, and leaves that dict unchanged.

    On a whole supervisor, executors that are large or need a generic resource go first. A target with
    nothing but ackers starts with its share of those too light for workers of their own, then takes the
    most connected group of components, each in proportion to its count. What room is left goes to whatever
    gains the most pairs.
    """
    topology, sizes = target.topology, _sizes(target, unplaced)
    left = {c: unplaced[c] for c in sizes}
    if whole_supervisor:
        large = [c for c, size in sizes.items() if size > LARGE or c in topology.generic]
        for c in sorted(large, key=lambda c: (c not in topology.generic, -sizes[c])):
            _move(target, left, c, left[c])
    group = None
    if left and target.counts.keys() <= {topology.acker}:
        if too_light_alone := [c for c in topology.too_light_alone if c in left]:
            share = _share_that_fits(target, left)
            for c in too_light_alone:
                _move(target, left, c, min(left[c], ceil(left[c] * share)))
        group = _most_connected(topology, left, sizes)
        if whole_supervisor and group and _strands(target, group, left):
            group = left.copy()
        share = _share_that_fits(target, group)
        for c, n in group.items():
            if n * share >= 1:
                _move(target, left, c, min(n, int(n * share)))
    _add_by_gain(target, left, sizes, group)


def _sizes(target: Target, unplaced: Counts) -> dict[int, float]:
    """The share of the target that one executor takes, for the components that fit it."""
    cpu, memory, heap = (amount + TINY for amount in target.budget())
    cpus, memories, heaps = target.topology.cpu, target.topology.memory, target.topology.heap
    fitting = (c for c in unplaced if cpus[c] <= cpu and memories[c] <= memory and heaps[c] <= heap)
    return {
        c: max(cpus[c] / cpu, memories[c] / memory, heaps[c] / heap, TINY) for c in islice(fitting, WINDOW)
    }


def _move(target: Target, left: Counts, c: int, wanted: int) -> None:
    if count := target.fit(c, wanted):
        target.add(c, count)
        left[c] -= count
        if not left[c]:
            del left[c]


def _most_connected(topology: PlannedTopology, counts: Counts, sizes: dict[int, float]) -> Counts:
    """The components that are best placed together, each in proportion to its count.

    A set spread over k targets keeps 1/k of its pairs together. Remove the component with the
    fewest pairs for its size, again and again, and keep the best set on the way.
    """
    links = topology.links
    pairs_each = {c: sum([n * counts[o] for o, n in links[c].items() if o in counts]) for c in counts}
    density = {c: pairs_each[c] / sizes[c] for c in counts}
    pairs = sum([pairs_each[c] * n for c, n in counts.items()]) / 2
    size = sum([sizes[c] * n for c, n in counts.items()])
    if not pairs:
        return {}
    removed: list[int] = []
    best, best_removed = 0.0, 0
    while density:
        if (value := pairs / max(size, 1) ** DENSITY) >= best:
            best, best_removed = value, len(removed)
        if size <= 1 or pairs < best:
            break
        c = min(density, key=density.__getitem__)
        removed.append(c)
        del density[c]
        pairs -= counts[c] * (pairs_each[c] - links[c].get(c, 0) * counts[c] / 2)
        size -= counts[c] * sizes[c]
        for other, streams in links[c].items():
            if other in density:
                pairs_each[other] -= streams * counts[c]
                density[other] = pairs_each[other] / sizes[other]
    gone = set(removed[:best_removed])
    return {c: n for c, n in counts.items() if c not in gone}


def _share_that_fits(target: Target, counts: Counts) -> float:
    pairs = zip(target.budget(), target.topology.totals(counts), strict=True)
    return min([1.0, *[has / needs for has, needs in pairs if needs]]) + TINY


def _strands(target: Target, group: Counts, unplaced: Counts) -> bool:
    """Whether the group alone would leave idle much of the resource that limits all the unplaced."""
    cpu, memory, _ = (amount + TINY for amount in target.budget())
    (group_cpu, group_memory, _), (all_cpu, all_memory, _) = map(target.topology.totals, (group, unplaced))
    needed, other = group_cpu / cpu, group_memory / memory
    if all_cpu / cpu < all_memory / memory:
        needed, other = other, needed
    return other > 1 and needed < STRANDED * other


def _add_by_gain(target: Target, left: Counts, sizes: dict[int, float], group: Counts | None) -> None:
    """Adds whatever gains the most pairs for its size, until nothing more fits."""
    links, acker = target.topology.links, target.topology.acker
    gain: dict[int, float] = {}

    def credit_neighbours(c: int, count: int) -> None:
        for other, streams in links[c].items():
            if other in left:
                gain[other] = gain.get(other, 0) + streams * count / sizes[other]

    for c, count in target.counts.items():
        credit_neighbours(c, count)
    while left:
        if gain:
            c = max(gain, key=gain.__getitem__)
        elif group and target.counts.keys() <= {acker} and (starts := [c for c in group if c in left]):
            c = max(starts, key=lambda c: sum([n * group.get(o, 0) for o, n in links[c].items()]))
        elif _drop_too_large(target, left):
            c = next(iter(left))
        else:
            return
        count = target.fit(c, left.pop(c))
        gain.pop(c, None)
        if count:
            target.add(c, count)
            credit_neighbours(c, count)


def _drop_too_large(target: Target, left: Counts) -> bool:
    """Says whether anything is left to fill the gap with."""
    cpu, memory, heap = target.budget()
    cpus, memories, heaps = target.topology.cpu, target.topology.memory, target.topology.heap
    for c in [c for c in left if heaps[c] > heap or cpus[c] > cpu or memories[c] > memory]:
        del left[c]
    return bool(left)
