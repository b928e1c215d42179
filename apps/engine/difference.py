"""What happens to each topology between two layouts of workers."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from apps.engine.pools import wanted_slots
from apps.engine.snapshot import Snapshot, Topology, Worker
from apps.engine.wording import counted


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

    @property
    def kinds(self) -> set[tuple[str, str]]:
        """Each topology with the name of its list."""
        return {
            (key, kind) for kind in ("started", "repaired", "moved", "evicted") for key in getattr(self, kind)
        }

    def __bool__(self) -> bool:
        return bool(self.stopped_workers or self.new_workers)


def compare(
    topologies: Iterable[Topology],
    before: list[Worker],
    after: list[Worker],
    stopped_earlier: Mapping[str, int] | None = None,
) -> Difference:
    """Workers of topologies that are not given, such as killed ones, are left out.

    `stopped_earlier` counts, by topology, the workers that changes have already taken out of `before`.
    """
    earlier = Counter(stopped_earlier)
    if before == after and not earlier:
        return Difference()
    stopped, new = earlier + by_topology(missing(before, after)), by_topology(missing(after, before))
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
        elif had[name] == executors or earlier[name]:
            difference.moved.append(name)
        else:
            (difference.repaired if had[name] else difference.started).append(name)
    return difference


def missing(workers: list[Worker], others: list[Worker]) -> list[Worker]:
    """Those whose slot in `others` is empty, or holds other executors."""
    slots = {(w.supervisor, w.port): (w.topology, w.executors) for w in others}
    return [w for w in workers if slots.get((w.supervisor, w.port)) != (w.topology, w.executors)]


def in_both(workers: list[Worker], others: list[Worker]) -> list[Worker]:
    return missing(workers, missing(workers, others))


def squeezed(snapshot: Snapshot, had: Counter[str], has: Counter[str]) -> dict[str, str]:
    """A reason for each topology that has fewer workers than it had and than it wants."""
    if snapshot.scheduler != "multitenant":
        return {}
    return {
        t.id: f"It is squeezed from {counted(had[t.id], 'worker')} to {has[t.id]:,}"
        for t in snapshot.topologies
        if 0 < has[t.id] < min(had[t.id], wanted_slots(t, isolated=False))
    }


def by_topology(workers: list[Worker]) -> Counter[str]:
    return Counter(worker.topology for worker in workers)


def _placed(workers: list[Worker]) -> Counter[str]:
    placed: Counter[str] = Counter()
    for worker in workers:
        placed[worker.topology] += sum(worker.executors.values())
    return placed
