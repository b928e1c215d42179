"""Who has which slot, and the supervisors that nobody has."""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter

from apps.engine.plans import Cause
from apps.engine.pools import wanted_slots
from apps.engine.snapshot import Snapshot, Supervisor, Topology, Worker

Slot = tuple[str, int]


class Slots:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.hold = snapshot, snapshot.settings.hold
        # Pools take supervisors in this sequence, so a topology's are in few racks whatever their names.
        self.supervisors = {s.id: s for s in sorted(snapshot.supervisors, key=attrgetter("rack", "id"))}
        self.draining = self._on_hosts(snapshot.draining)
        self.always_closed = self.draining | self._on_hosts(snapshot.blacklist)
        self.suspect = self._on_hosts(snapshot.suspect) - self.always_closed  # until released
        self.on: dict[str, dict[int, Worker]] = {name: {} for name in self.supervisors}
        self.of: dict[str, dict[Slot, Worker]] = {topology.id: {} for topology in snapshot.topologies}
        for worker in sorted(snapshot.workers, key=lambda w: (w.supervisor, w.port)):
            self.add(worker)
        self.changed = False
        self.displaced: dict[str, tuple[Topology, str]] = {}  # by whom, and from which host

    def _on_hosts(self, hosts: list[str]) -> set[str]:
        chosen = set(hosts)
        return {s.id for s in self.snapshot.supervisors if s.host in chosen}

    def add(self, worker: Worker) -> None:
        self.on[worker.supervisor][worker.port] = worker
        self.of[worker.topology][worker.supervisor, worker.port] = worker
        self.changed = True

    def remove(self, worker: Worker) -> None:
        del self.on[worker.supervisor][worker.port]
        del self.of[worker.topology][worker.supervisor, worker.port]
        self.changed = True

    def move(self, worker: Worker, slot: Slot) -> None:
        self.remove(worker)
        self.add(Worker(worker.topology, *slot, worker.executors))

    def clear(self, supervisor: str, taker: Topology) -> None:
        for worker in list(self.on[supervisor].values()):
            self.displaced[worker.topology] = taker, self.supervisors[supervisor].host
            self.remove(worker)

    def evict_if_displaced(self, topology: Topology) -> None:
        if topology.id in self.displaced:
            for worker in list(self.of[topology.id].values()):
                self.remove(worker)

    def is_open(self, supervisor: str) -> bool:
        return supervisor not in self.always_closed and supervisor not in self.suspect

    def release_own(self, topology: Topology) -> None:
        """Opens one of its suspect supervisors, if it is degraded and has no other worker to restart."""
        if not self.hold and self.needs_new_worker(topology):
            self.suspect.difference_update([name for name in self.held(topology) if name in self.suspect][:1])

    def free_ports(self, supervisor: str) -> list[int]:
        taken = self.on[supervisor]
        return sorted(port for port in self.supervisors[supervisor].ports if port not in taken)

    def held(self, topology: Topology) -> list[str]:
        return sorted({supervisor for supervisor, _ in self.of[topology.id]})

    def changeable(self, topology: Topology) -> list[Worker]:
        """The workers that may restart with other executors. On a closed host that would be new work."""
        workers = self.of[topology.id]
        return [] if self.hold else [workers[slot] for slot in sorted(workers) if self.is_open(slot[0])]

    def missing(self, topology: Topology) -> int:
        return topology.executors - sum(sum(w.executors.values()) for w in self.of[topology.id].values())

    def needs_new_worker(self, topology: Topology) -> bool:
        """Whether it has missing executors, and no worker that could restart to take them."""
        return self.missing(topology) > 0 and not self.changeable(topology)

    def is_settled(self, topology: Topology, *, isolated: bool) -> bool:
        """Whether it runs, on all the slots and supervisors that it wants."""
        if len(self.of[topology.id]) < wanted_slots(topology, isolated=isolated) or self.missing(topology):
            return False
        asked = min(topology.isolated_nodes or 0, topology.executors) if isolated else 0
        return not asked or len(self.held(topology)) >= asked

    def workers(self) -> list[Worker]:
        return [ports[port] for _, ports in sorted(self.on.items()) for port in sorted(ports)]

    def causes(self, otherwise: str, available: int = 0) -> list[Cause]:
        """The closed supervisors by cause, and all the rest under one."""
        counts = Counter(
            blacklisted=len(self.always_closed) - len(self.draining),
            draining=len(self.draining),
            suspect=len(self.suspect),
        )
        counts[otherwise] = len(self.supervisors) - counts.total() - available
        return [Cause(cause, count) for cause, count in counts.most_common() if count > 0]


class AvailableSupervisors:
    """Supervisors to be taken whole, by their number of slots. Of equals, the first given goes first."""

    def __init__(self, supervisors: Iterable[Supervisor]) -> None:
        self.by_size: dict[int, list[Supervisor]] = {}
        self.count = self.slots = 0
        self.put_first([s for s in supervisors if s.ports])

    def put_first(self, supervisors: list[Supervisor]) -> None:
        for supervisor in reversed(supervisors):
            self.by_size.setdefault(len(supervisor.ports), []).append(supervisor)
            self.count += 1
            self.slots += len(supervisor.ports)

    def largest(self) -> int:
        return max(self.by_size, default=0)

    def take(self, slots: int) -> Supervisor:
        """The smallest that has this many slots, or else the largest."""
        size = min((size for size in self.by_size if size >= slots), default=self.largest())
        supervisor = self.by_size[size].pop()
        if not self.by_size[size]:
            del self.by_size[size]
        self.count -= 1
        self.slots -= size
        return supervisor
