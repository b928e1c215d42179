"""Finds the next few workers to move, so that more of a waiting topology's executors have a place.

A layout's *worth* is a sum over the shapes of those executors: the logarithm of how many places the shape
has, weighted by its part of the topology. So a place counts for most where places are scarce. An *opening*
takes some workers off one supervisor, and puts each where it costs the least worth. The best one gains the
most for each move. If none gains, two workers trade places instead, as when one host has only CPU to spare
and another only memory. Worth only ever rises, so no run of openings leads back to an earlier layout.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from apps.engine.resource_aware.layout import Layout, Steps
from apps.engine.resource_aware.supervisors import CPU, MEMORY, SLOTS, Floats, Ints, ints
from apps.engine.resource_aware.topology import Counts, PlacedWorker, PlannedTopology, summed

# These bound the cost of one opening, however large the cluster and the topology are.
MOST_SUPERVISORS = 200
MOST_SHAPES = 8
MOST_TRADERS = 400
MOST_TRIES = 20
NEW_WORKER_COST = 0.25  # one that this round placed restarts nothing, but ends up further from its own
HALF_A_PLACE = 0.5  # so that a shape with no place has a logarithm
TINY = 1e-9


class _Shapes:
    """The kinds of executor that matter most. Amounts have rows: CPU, memory, slots, generic resources."""

    def __init__(self, topology: PlannedTopology, missing: Counts, generic: list[str], most: Floats) -> None:
        self.topology = topology
        shapes: Counter[tuple[float, ...]] = Counter()
        for c, count in missing.items():
            needs = topology.cpu[c], topology.memory[c], 1 / topology.per_worker(c)
            resources = (topology.generic.get(c, {}).get(name, 0) for name in generic)
            shapes[topology.components[c].max_per_node or np.inf, *needs, *resources] += count
        figures, counts = np.array(list(shapes), dtype=float), np.array(list(shapes.values()))
        size = (figures[:, 1:] / most).max(axis=1)
        chosen = np.argsort(-size * size * counts, kind="stable")[:MOST_SHAPES]
        self.per_supervisor, self.needs = np.minimum(figures[:, 0], counts)[chosen], figures[chosen, 1:]
        self.weights = (size * counts)[chosen] / (size * counts).sum()

    def places(self, free: Floats, slots: Floats) -> Floats:
        """By shape, how many fit in each free room. `slots` are all that its supervisor has."""
        places = np.empty((len(self.needs), *free.shape[1:]))
        for own, need, most in zip(places, self.needs, self.per_supervisor, strict=True):
            own.fill(most)
            for row in np.flatnonzero(need):
                np.minimum(own, free[row] / need[row], out=own)
        has_slots = free[SLOTS] >= (slots if self.topology.round_robin else 1)
        whole: Floats = np.floor(places + TINY) * (has_slots & (free[CPU] >= self.topology.min_cpu))
        return whole


class Openings:
    """Its arrays have a column for each supervisor that it tries, or for each movable worker on those."""

    def __init__(
        self,
        layout: Layout,
        topology: PlannedTopology,
        missing: Counts,
        is_movable: Callable[[PlacedWorker], bool],
    ) -> None:
        self.layout, self.table = layout, layout.table
        self.generic = sorted(summed(topology.generic, missing))
        self.supervisors = self._worth_trying()
        columns = {supervisor: column for column, supervisor in enumerate(self.supervisors.tolist())}
        self.workers = [worker for s in columns for worker in layout.on[s] if is_movable(worker)]
        self.source = ints(columns[layout.where[worker]] for worker in self.workers)
        self.costs = np.array([1 if worker.origin else NEW_WORKER_COST for worker in self.workers])
        self.unmoved = np.ones(len(self.workers), dtype=bool)
        sizes = np.array([self._size(worker) for worker in self.workers], dtype=float)
        self.sizes = sizes.reshape(-1, 3 + len(self.generic)).T
        self.kinds, self.kind = np.unique(self.sizes, axis=1, return_inverse=True)
        capacity = self._rows(self.table.capacity)
        self.slots = capacity[SLOTS]
        self.shapes = _Shapes(topology, missing, self.generic, capacity.max(axis=1, initial=1))
        self.rates = self.shapes.weights  # what a place of each shape adds to the worth

    def take_best(self, most_restarts: int) -> Steps:
        """Makes the moves of the best opening, and gives them. There are none if nothing gains."""
        if len(self.supervisors) < 2 or not self.unmoved.any():
            return []
        free, places = self._rows(self.layout.free), self._places()
        self.rates = self.shapes.weights / places
        for candidates, take in (self._runs, self._spread), (self._trades, self._trade):
            for chosen in islice(candidates(free, most_restarts), MOST_TRIES):
                steps = take(chosen)
                if len(steps) == len(chosen) and self.shapes.weights @ np.log(self._places() / places) > TINY:
                    self.unmoved[chosen] = False
                    return steps
                self.layout.restore((worker, worker.supervisor) for worker, _ in steps)
        return []

    def _runs(self, free: Floats, most_restarts: int) -> Iterator[Ints]:
        """Each worker alone, and the largest few of a supervisor by each resource. The best come first."""
        losses = self._losses(free, self.kinds)
        least, second = np.partition(losses, 1, axis=1)[:, :2].T
        loss = np.where(losses.argmin(axis=1)[self.kind] == self.source, second[self.kind], least[self.kind])
        able = np.flatnonzero(self.unmoved & np.isfinite(loss))
        if not len(able):
            return
        keys = [-self.sizes[row, able] for row in range(len(self.sizes)) if row != SLOTS]
        workers = np.concatenate([able, *(able[np.lexsort((key, self.source[able]))] for key in keys)])
        source, index = self.source[workers], np.arange(len(workers))
        begins_a_run = (np.diff(source, prepend=-1) != 0) | (index < len(able)) | (index % len(able) == 0)
        first = np.maximum.accumulate(index * begins_a_run)

        def so_far(amounts: Floats) -> Floats:
            sums = np.cumsum(amounts[..., workers], axis=-1)
            in_run: Floats = sums - sums[..., first] + amounts[..., workers[first]]
            return in_run

        gain = self._worth(free[:, source] + so_far(self.sizes), self.slots[source])
        gain -= self._worth(free, self.slots)[source] + so_far(np.where(np.isfinite(loss), loss, 0))
        gain[so_far(np.floor(self.costs)) > most_restarts] = 0
        for last in _best_first(gain / so_far(self.costs)):
            yield workers[first[last] : last + 1]

    def _spread(self, chosen: Ints) -> Steps:
        """Moves each to where it costs least, and of such places to one near its topology and tight."""
        layout, steps = self.layout, []
        for index in chosen.tolist():
            worker, free = self.workers[index], self._rows(layout.free)
            losses = self._losses(free, self.sizes[:, [index]])[0]
            losses[~layout.takers(worker)[self.supervisors]] = losses[self.source[index]] = np.inf
            own = np.add.reduceat(layout.counts(worker.contents.topology), self.table.rack_starts)
            best = np.lexsort((free[CPU], -own[self.table.rack[self.supervisors]], np.round(losses, 12)))[0]
            if np.isinf(losses[best]):
                break
            steps.append((worker, int(self.supervisors[best])))
            layout.move(*steps[-1])
        return steps

    def _trades(self, free: Floats, most_restarts: int) -> Iterator[Ints]:
        """Pairs, the best first. Never two of one topology: the pace may allow it one move at a time."""
        able = np.flatnonzero(self.unmoved)
        _, distinct = np.unique(np.array([self.source[able], self.kind[able]]), axis=1, return_index=True)
        able = able[distinct[:: -(-len(distinct) // MOST_TRADERS)]]
        source, sizes, costs = self.source[able], self.sizes[:, able], self.costs[able]
        left = (free[:, source] + sizes)[:, :, None] - sizes[:, None, :]  # once the second replaces the first
        ranks = ints(self.workers[index].contents.topology.rank for index in able)
        fits = (left >= 0).all(axis=0) & (source[:, None] != source) & (ranks[:, None] != ranks)
        one, other = np.nonzero(np.triu(fits & fits.T))
        gain, before = np.zeros(len(one)), self._worth(free, self.slots)
        for leaves, arrives in (one, other), (other, one):
            gain += self._worth(left[:, leaves, arrives], self.slots[source[leaves]]) - before[source[leaves]]
        gain[np.floor(costs[one]) + np.floor(costs[other]) > most_restarts] = 0
        for pair in _best_first(gain / (costs[one] + costs[other])):
            yield able[[one[pair], other[pair]]]

    def _trade(self, chosen: Ints) -> Steps:
        one, other = (self.workers[index] for index in chosen)
        steps = [(one, other.supervisor), (other, one.supervisor)]
        return steps if self.layout.move_together(steps) else []

    def _worth_trying(self) -> Ints:
        """The most idle of those with workers to give, and a sample of all the others to take them."""
        table, free = self.table, self.layout.free
        cpu, memory = table.largest
        idle = table.row(free, CPU) / max(1, cpu) + table.row(free, MEMORY) / max(1, memory)
        supervisors = np.flatnonzero(~self.layout.closed)
        if len(supervisors) <= MOST_SUPERVISORS:
            return supervisors
        supervisors = supervisors[np.argsort(-idle[supervisors], kind="stable")]
        givers = supervisors[table.used(free, SLOTS)[supervisors] > 0][: MOST_SUPERVISORS // 2]
        others = supervisors[~np.isin(supervisors, givers)]
        return np.sort(
            np.concatenate([givers, others[:: -(-len(others) // (MOST_SUPERVISORS - len(givers)))]])
        )

    def _size(self, worker: PlacedWorker) -> list[int]:
        contents = worker.contents
        generic = summed(contents.topology.generic, contents.counts) if self.generic else {}
        return [contents.cpu, contents.memory, 1, *(generic.get(name, 0) for name in self.generic)]

    def _rows(self, cells: Ints) -> Floats:
        rows = [self.table.row(cells, row) for row in (CPU, MEMORY, SLOTS)]
        rows += [self.table.generic(cells, name) for name in self.generic]
        return np.array(rows, dtype=float)[:, self.supervisors]

    def _places(self) -> Floats:
        """For each shape, on all the supervisors."""
        places: Floats = self.shapes.places(self._rows(self.layout.free), self.slots).sum(axis=1)
        return places + HALF_A_PLACE

    def _worth(self, free: Floats, slots: Floats) -> Floats:
        """Of each free room, at the rates of the layout before this opening."""
        return np.tensordot(self.rates, self.shapes.places(free, slots), 1)

    def _losses(self, free: Floats, sizes: Floats) -> Floats:
        """By size and supervisor: the worth that such a worker would take there, or infinity if too large."""
        left = free[:, None, :] - sizes[:, :, None]
        losses = self._worth(free, self.slots) - self._worth(left, self.slots)
        return np.where((left >= 0).all(axis=0), losses, np.inf)


def _best_first(gains: Floats) -> Ints:
    """The indexes of those that gain. Rounding keeps the last digits of a sum from breaking a tie."""
    return np.argsort(-np.round(gains, 12), kind="stable")[: np.count_nonzero(gains > TINY)]
