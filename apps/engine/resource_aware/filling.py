"""Two ways to fill one supervisor with workers. Both take what they place out of `missing`."""

from collections.abc import Callable
from itertools import islice
from operator import le

from apps.engine.resource_aware import ackers
from apps.engine.resource_aware.grouping import WINDOW, choose_executors
from apps.engine.resource_aware.supervisor_room import NewWorker, SupervisorRoom
from apps.engine.resource_aware.topology import Counts, WorkerContents, executors_of, take, times_within

Filler = Callable[[SupervisorRoom, Counts], list[WorkerContents]]

# After this many supervisors, weighing every component gains almost no pairs, so only a few are weighed.
MANY_SUPERVISORS = 500
FEW_COMPONENTS = 6


class CloseFiller:
    """`fill_closely` for one topology, with less effort once it has filled many supervisors."""

    def __init__(self, acker_quota: int = 0) -> None:
        self.acker_quota = acker_quota
        self.supervisors = 0

    def __call__(self, room: SupervisorRoom, missing: Counts) -> list[WorkerContents]:
        self.supervisors += 1
        if self.supervisors <= MANY_SUPERVISORS or len(missing) <= WINDOW:
            return fill_closely(room, missing, self.acker_quota)
        few, acker = dict(islice(missing.items(), FEW_COMPONENTS)), room.topology.acker
        if self.acker_quota and acker in missing:
            few[acker] = missing[acker]
        workers = fill_closely(room, few, self.acker_quota)
        take(missing, executors_of(workers))
        return workers


def fill_closely(room: SupervisorRoom, missing: Counts, acker_quota: int) -> list[WorkerContents]:
    """Chooses the supervisor's executors, then splits them into workers, keeping neighbours together.

    With a quota, ackers are not chosen. They only join the workers of other executors.
    """
    workers: list[WorkerContents] = []
    acker = room.topology.acker
    while missing and room.is_open():
        unplaced, to_bind = missing, 0
        if acker_quota and acker in missing:
            unplaced = missing.copy()
            to_bind = unplaced.pop(acker)
        choice = _ExecutorChoice(
            room, ackers.heap_beside(room.topology, unplaced, acker_quota if to_bind else 0)
        )
        choose_executors(choice, unplaced, whole_supervisor=True)
        choice.use_last_cpu(unplaced)
        new = split(room, choice.counts, to_bind, acker_quota)
        for contents in new:
            take(missing, contents.counts)
        workers += new
        if not new or not choice.counts:
            break
    return workers


def split(
    room: SupervisorRoom, counts: Counts, to_bind: int = 0, acker_quota: int = 0
) -> list[WorkerContents]:
    """Groups executors into workers, and repeats each worker while its executors and the room last.

    Each worker also gets its quota of `to_bind` more ackers, while those last.
    """
    topology = room.topology
    workers: list[WorkerContents] = []
    while counts and room.is_open():
        worker = NewWorker(room)
        bound = ackers.bind(worker, counts, min(acker_quota, to_bind)) if to_bind else 0
        if topology.one_component:
            c = next(iter(counts))
            if not (count := worker.fit(c, counts[c])):
                del counts[c]
                continue
            worker.add(c, count)
        elif topology.unconstrained and all(map(le, topology.totals(counts), worker.budget())):
            for c, count in counts.items():
                worker.add(c, count)
        else:
            choose_executors(worker, counts)
        if not worker.counts:
            break
        contents = topology.contents(worker.counts)
        chosen = {c: n for c, n in contents.counts.items() if c in counts}
        times = min(times_within(counts, chosen), to_bind // bound) if bound else times_within(counts, chosen)
        copies = room.copies(contents, times - 1)
        if copies:
            room.add(contents, copies)
        take(counts, chosen, copies + 1)
        to_bind -= bound * (copies + 1)
        workers += [contents] * (copies + 1)
    return workers


def split_all(room: SupervisorRoom, counts: Counts, acker_quota: int) -> list[WorkerContents]:
    """Workers for all of these executors, or none if the room does not hold them."""
    topology, left = room.topology, counts.copy()
    workers = []
    if acker_quota:
        others = {c: n for c, n in left.items() if c != topology.acker}
        if topology.allows(others | {topology.acker: 1}):
            acker_quota = 1  # executors that can share one worker are not split to make room for more ackers
        workers = split(room, others, left[topology.acker], acker_quota)
        take(left, executors_of(workers))
    workers += split(room, left)
    return [] if left else workers


def add_first_fit(room: SupervisorRoom, workers: list[NewWorker], c: int, wanted: int) -> int:
    """Adds executors to these workers and then to new ones, which join the list. Says how many fitted."""
    left = wanted
    for worker in workers:
        if left and (count := worker.fit(c, left)):
            worker.add(c, count)
            left -= count
    while left and room.is_open() and (count := (worker := NewWorker(room)).fit(c, left)):
        worker.add(c, count)
        left -= count
        workers.append(worker)
    return wanted - left


def fill_largest_first(room: SupervisorRoom, missing: Counts) -> list[WorkerContents]:
    """Plain first fit, given `missing` with its largest component first."""
    topology = room.topology
    workers: list[NewWorker] = []
    roomy: list[NewWorker] = []
    least_heap = min(map(topology.heap.__getitem__, missing))
    for c in [c for c in missing if topology.memory[c] <= room.memory and topology.cpu[c] <= room.cpu]:
        known = len(roomy)
        take(missing, {c: add_first_fit(room, roomy, c, missing[c])})
        workers += roomy[known:]
        roomy[known:] = [w for w in roomy[known:] if w.heap >= least_heap and not topology.one_component]
    return [topology.contents(worker.counts) for worker in workers]


class _ExecutorChoice:
    """The executors that a supervisor should get. Its budget is an estimate, which `split` checks."""

    def __init__(self, room: SupervisorRoom, worker_heap: int) -> None:
        topology = self.topology = room.topology
        self.room = room
        self.counts: Counts = {}
        self.workers = min(room.slots, room.cpu // topology.min_cpu) if topology.min_cpu else room.slots
        self.cpu, self.memory, self.heap = room.cpu, room.memory, self.workers * worker_heap

    def budget(self) -> tuple[int, int, int]:
        return self.cpu, self.memory, self.heap

    def fit(self, c: int, wanted: int) -> int:
        topology = self.topology
        if not topology.unconstrained:
            taken = self.counts.get(c, 0)
            most = self.room.within_limits(topology.limits.get(c, {}), self.workers * topology.per_worker(c))
            wanted = max(0, min(wanted, most - taken))
        if topology.cpu[c] * wanted > self.cpu:
            wanted = self.cpu // topology.cpu[c]
        if topology.memory[c] * wanted > self.memory:
            wanted = self.memory // topology.memory[c]
        if topology.heap[c] * wanted > self.heap:
            wanted = self.heap // topology.heap[c]
        return wanted

    def add(self, c: int, count: int) -> None:
        self.counts[c] = self.counts.get(c, 0) + count
        self.cpu -= self.topology.cpu[c] * count
        self.memory -= self.topology.memory[c] * count
        self.heap -= self.topology.heap[c] * count

    def use_last_cpu(self, unplaced: Counts) -> None:
        """Trades one executor for a larger one, if the CPU left would be too little for any worker."""
        topology, counts = self.topology, self.counts
        if not 0 < self.cpu < topology.min_cpu:
            return
        spare = {topology.cpu[c]: c for c in islice(unplaced, WINDOW) if unplaced[c] > counts.get(c, 0)}
        given = {topology.cpu[c]: c for c in sorted(counts, key=counts.__getitem__)}
        trades = [
            (more - less, less, more) for less in given for more in spare if 0 < more - less <= self.cpu
        ]
        if trades:
            _, less, more = max(trades)
            self.add(given[less], -1)
            self.add(spare[more] if self.fit(spare[more], 1) else given[less], 1)
            self.counts = {c: n for c, n in counts.items() if n}
