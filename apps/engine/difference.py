"""What happens to each topology between two layouts of workers."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from apps.engine.snapshot import Topology, Worker


class Difference(Struct):
    """Topology ids, each in at most one of the four lists."""

    started: list[str] = []  # had no workers, and runs
    repaired: list[str] = []  # was degraded, and runs
    moved: list[str] = []  # ran, and still does, with some workers restarted
    evicted: list[str] = []  # had workers, lost some, and does not run
    stopped_workers: dict[str, int] = {}
    new_workers: dict[str, int] = {}

    @property
    def restarted(self) -> int:
        return sum(self.stopped_workers.values())

    def __bool__(self) -> bool:
        return bool(self.stopped_workers or self.new_workers)


def compare(topologies: Iterable[Topology], before: list[Worker], after: list[Worker]) -> Difference:
    """Workers of topologies that are not given, such as killed ones, are left out."""
    if before == after:
        return Difference()
    stopped, new = _missing(before, after), _missing(after, before)
    had, has = _placed(before), _placed(after)
    difference = Difference()
    for topology in sorted((t for t in topologies if t.id in stopped or t.id in new), key=lambda t: t.id):
        name, executors = topology.id, topology.executors
        if stopped[name]:
            difference.stopped_workers[name] = stopped[name]
        if new[name]:
            difference.new_workers[name] = new[name]
        if has[name] < executors:
            difference.evicted += [name] if stopped[name] else []
        elif had[name] == executors:
            difference.moved.append(name)
        else:
            (difference.repaired if had[name] else difference.started).append(name)
    return difference


def _missing(workers: list[Worker], others: list[Worker]) -> Counter[str]:
    slots = {(w.supervisor, w.port): w for w in others}
    missing: Counter[str] = Counter()
    for worker in workers:
        other = slots.get((worker.supervisor, worker.port))
        if other is None or other.topology != worker.topology or other.executors != worker.executors:
            missing[worker.topology] += 1
    return missing


def _placed(workers: list[Worker]) -> Counter[str]:
    placed: Counter[str] = Counter()
    for worker in workers:
        placed[worker.topology] += sum(worker.executors.values())
    return placed
