"""Two ways to fill one node with workers. Both take what they place out of `missing`."""

from collections.abc import Callable
from itertools import islice

from apps.engine.resource_aware.grouping import WINDOW, gather
from apps.engine.resource_aware.site import Draft, Site
from apps.engine.resource_aware.workload import Counts, Shape, executors_of, take, times_within

Filler = Callable[[Site, Counts], list[Shape]]

# A topology that has had this many nodes worked out weighs only a few components for each further one.
CAREFUL_NODES = 500
FEW_COMPONENTS = 6


class CloseFiller:
    """Fills nodes closely. Over thousands of nodes, care gains almost no pairs, so it takes less."""

    def __init__(self) -> None:
        self.nodes = 0

    def __call__(self, site: Site, missing: Counts) -> list[Shape]:
        self.nodes += 1
        if self.nodes <= CAREFUL_NODES or len(missing) <= WINDOW:
            return fill_closely(site, missing)
        shapes = fill_closely(site, dict(islice(missing.items(), FEW_COMPONENTS)))
        take(missing, executors_of(shapes))
        return shapes


def fill_closely(site: Site, missing: Counts) -> list[Shape]:
    """Chooses the node's executors, then splits them into workers, keeping neighbours together."""
    shapes: list[Shape] = []
    while missing and site.is_open():
        wish = _Wish(site)
        gather(site.work, wish, missing, whole_node=True)
        wish.close_gap(missing)
        workers = split(site, wish.counts)
        for shape in workers:
            take(missing, shape.counts)
        shapes += workers
        if not workers or not wish.counts:
            break
    return shapes


def split(site: Site, counts: Counts) -> list[Shape]:
    work = site.work
    shapes: list[Shape] = []
    while counts and site.is_open():
        draft = Draft(site)
        if work.unmixed:
            c = next(iter(counts))
            if not (count := draft.fit(c, counts[c])):
                del counts[c]
                continue
            draft.add(c, count)
        elif work.plain and all(a <= b for a, b in zip(work.totals(counts), draft.budget(), strict=True)):
            shapes.append(work.shape(counts.copy()))
            site.add(shapes[-1])
            counts.clear()
            break
        else:
            gather(work, draft, counts)
        if not draft.counts:
            break
        shape = work.shape(draft.counts)
        copies = site.copies(shape, times_within(counts, shape.counts) - 1)
        if copies:
            site.add(shape, copies)
        take(counts, shape.counts, copies + 1)
        shapes += [shape] * (copies + 1)
    return shapes


def fill_largest_first(site: Site, missing: Counts) -> list[Shape]:
    """Plain first fit, given `missing` with its largest component first."""
    work = site.work
    drafts: list[Draft] = []
    roomy: list[Draft] = []
    least_heap = min(map(work.heap.__getitem__, missing))
    for c in [c for c in missing if work.memory[c] <= site.memory and work.cpu[c] <= site.cpu]:
        left = missing[c]
        for draft in roomy:
            if left and (count := draft.fit(c, left)):
                draft.add(c, count)
                left -= count
        while left and site.is_open() and (count := (draft := Draft(site)).fit(c, left)):
            draft.add(c, count)
            left -= count
            drafts.append(draft)
            if draft.heap >= least_heap and not work.unmixed:
                roomy.append(draft)
        take(missing, {c: missing[c] - left})
    return [work.shape(draft.counts) for draft in drafts]


class _Wish:
    """The executors that a node should get. Its budget is an estimate: `split` has the last word."""

    def __init__(self, site: Site) -> None:
        work = self.work = site.work
        self.site = site
        self.counts: Counts = {}
        self.workers = min(site.slots, site.cpu // work.min_cpu) if work.min_cpu else site.slots
        self.cpu, self.memory, self.heap = site.cpu, site.memory, self.workers * work.max_heap

    def budget(self) -> tuple[int, int, int]:
        return self.cpu, self.memory, self.heap

    def fit(self, c: int, wanted: int) -> int:
        work = self.work
        if not work.plain:
            taken = self.counts.get(c, 0)
            most = self.site.within_limits(work.limits.get(c, {}), self.workers * work.per_worker(c))
            wanted = max(0, min(wanted, most - taken))
        if work.cpu[c] * wanted > self.cpu:
            wanted = self.cpu // work.cpu[c]
        if work.memory[c] * wanted > self.memory:
            wanted = self.memory // work.memory[c]
        if work.heap[c] * wanted > self.heap:
            wanted = self.heap // work.heap[c]
        return wanted

    def add(self, c: int, count: int) -> None:
        self.counts[c] = self.counts.get(c, 0) + count
        self.cpu -= self.work.cpu[c] * count
        self.memory -= self.work.memory[c] * count
        self.heap -= self.work.heap[c] * count

    def close_gap(self, pool: Counts) -> None:
        """Trades one executor for a larger one, if the CPU left would be too little for any worker."""
        work, counts = self.work, self.counts
        if not 0 < self.cpu < work.min_cpu:
            return
        spare = {work.cpu[c]: c for c in islice(pool, WINDOW) if pool[c] > counts.get(c, 0)}
        given = {work.cpu[c]: c for c in sorted(counts, key=counts.__getitem__)}
        trades = [
            (more - less, less, more) for less in given for more in spare if 0 < more - less <= self.cpu
        ]
        if trades:
            _, less, more = max(trades)
            self.add(given[less], -1)
            self.add(spare[more] if self.fit(spare[more], 1) else given[less], 1)
            self.counts = {c: n for c, n in counts.items() if n}
