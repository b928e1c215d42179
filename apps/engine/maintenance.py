"""Which hosts a rolling maintenance takes out next, and what the whole job will come to.

Both rehearse the planner's own moves. Empty hosts go first. Then all racks advance together, so that most
workers move to a host of their own rack that has just been patched. A rack's first hosts have no such place,
so it begins with those whose workers lose least by leaving it. Later, a host whose workers would lose much
waits for one of its rack that is out.

A host is taken out once its workers fit on hosts that are not still to come, so that each of them moves once.
Only when there is no such host, and none to wait for, do workers go where they will have to move again.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from apps.engine.charges import no_new_workers
from apps.engine.collecting import grouped
from apps.engine.order import rank
from apps.engine.pools import isolated_topologies
from apps.engine.resource_aware.layout import Steps
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.relocation import Relocation
from apps.engine.resource_aware.stuck import obstacle
from apps.engine.resource_aware.topology import PlacedWorker, WorkerContents, Workers
from apps.engine.snapshot import Component, Maintenance, Settings, Snapshot, Worker

ATTACHED = 0.02  # of a topology's pairs of workers: a host that would part more of them waits if it can


class Wave(Struct, frozen=True):
    """Hosts that are out together."""

    hosts: list[str]
    restarts: int


class StuckHost(Struct, frozen=True):
    """A host that cannot be emptied. The figures are those of the workers that have nowhere to go."""

    host: str
    workers: int
    cpu: float
    memory: float
    reason: str


class Forecast(Struct, frozen=True):
    waves: list[Wave]
    restarts: int
    stuck: list[StuckHost]


def next_hosts(snapshot: Snapshot, name: str, count: int) -> list[str]:
    """At most `count` of the hosts to come. None if those that are out should be back first, or none can."""
    rehearsal = _Rehearsal(snapshot, name)
    return rehearsal.take_out(count, may_wait=bool(rehearsal.out))


def forecast(snapshot: Snapshot, name: str, max_hosts: int) -> Forecast:
    """The rest of the job, if the cluster stays as it is. The first wave has the hosts that are out now."""
    rehearsal = _Rehearsal(snapshot, name)
    waves = []
    out = rehearsal.out
    while hosts := out + rehearsal.take_out(max_hosts - len(out), may_wait=bool(out)):
        waves.append(Wave(hosts, len(rehearsal.moved)))
        rehearsal.finish(hosts)
        out = rehearsal.empty_the_stuck()
    stuck = [rehearsal.why_stuck(host) for host in [*rehearsal.stuck, *rehearsal.queue]]
    return Forecast(waves, sum(wave.restarts for wave in waves), stuck)


class _Rehearsal:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        [job] = [maintenance for maintenance in snapshot.maintenances or () if maintenance.name == name]
        snapshot = _as_slots(snapshot) if snapshot.scheduler == "multitenant" else snapshot
        self.relocation = Relocation(Placement(snapshot, rank(snapshot), binds_ackers=False), snapshot)
        self.layout, table = self.relocation.layout, self.relocation.table
        self.supervisors = grouped(range(table.size), lambda supervisor: table.specs[supervisor].host)
        self.racks: list[int] = table.rack.tolist()
        self.closed_by_others = table.on_hosts(
            [*snapshot.blacklist, *set(snapshot.draining) - set(job.draining)]
        )
        self.moved: set[PlacedWorker] = set()  # in this wave
        self.without_room: set[WorkerContents] = set()  # on hosts that are done, in this wave
        self.under_way: set[int] = set()  # racks with a host out, in this wave
        self.waited_for: set[int] = set()  # those of them in which attached hosts wait for that room
        self.attachments = {host: self._attachment(host) for host in job.to_come}
        self.queue = self._in_turn(job)
        self.stuck = sorted(job.draining)  # out, and not empty
        self.out = self.empty_the_stuck()

    def _in_turn(self, job: Maintenance) -> list[str]:
        """The hosts to come. The others count in their rack's progress, so the order holds throughout."""
        table, to_come = self.layout.table, set(job.to_come)
        present = {*job.patched, *job.draining, *to_come} & self.supervisors.keys()
        turns: dict[str, float] = {}
        for hosts in grouped(sorted(present), lambda host: table.rack[self.supervisors[host][0]]).values():
            hosts.sort(key=lambda host: self.attachments.get(host, -1))
            turns |= {host: (place + 0.5) / len(hosts) for place, host in enumerate(hosts)}
        return sorted(to_come, key=lambda host: (turns[host] if self._workers(host) else -1, host))

    def _attachment(self, host: str) -> float:
        """How many pairs of workers it would part if its own left the rack, as shares of their topologies."""
        layout, workers = self.layout, self._workers(host)
        if not workers:
            return -1
        rack = layout.table.rack == layout.table.rack[self.supervisors[host][0]]
        here = Counter(worker.contents.topology for worker in workers)
        pairs = (
            n * (layout.counts(t)[rack].sum() - n) / len(layout.workers[t]) ** 2 for t, n in here.items()
        )
        return float(sum(pairs))

    def _workers(self, host: str) -> Workers:
        return [
            worker for supervisor in self.supervisors.get(host, ()) for worker in self.layout.on[supervisor]
        ]

    def empty_the_stuck(self) -> list[str]:
        emptied = [host for host in self.stuck if self._empty(host, once=False)]
        self.stuck = _without(self.stuck, emptied)
        return emptied

    def take_out(self, count: int, *, may_wait: bool) -> list[str]:
        hosts = self._first_that_empty(count, once=True)
        if not hosts and not may_wait:
            hosts = self._first_that_empty(count, once=False)
        self.queue = _without(self.queue, hosts)
        return hosts

    def finish(self, hosts: list[str]) -> None:
        supervisors = [supervisor for host in hosts for supervisor in self.supervisors.get(host, ())]
        self.layout.closed[supervisors] = self.closed_by_others[supervisors]
        self.layout.table.draining[supervisors] &= self.closed_by_others[supervisors]
        self.relocation.to_come[supervisors], self.relocation.patched[supervisors] = False, True
        self.moved.clear()
        self.under_way.clear()
        self.waited_for.clear()
        self.without_room.clear()

    def why_stuck(self, host: str) -> StuckHost:
        layout, workers, supervisors = self.layout, self._workers(host), self.supervisors.get(host, [])
        places, reopen = [(w, layout.where[w]) for w in workers], self._close(supervisors)
        movable = [worker for worker in workers if not no_new_workers(worker.contents.topology.spec)]
        moved = {worker for worker, has_room in self.relocation.relocate(movable) if has_room}
        left = [worker.contents for worker in workers if worker not in moved]
        largest = max(left, key=lambda contents: (contents.cpu, contents.memory))
        cause = obstacle(layout.room(largest.topology), largest)
        layout.restore(places)
        reopen()
        cpu, memory = sum(c.cpu for c in left) / 1000, sum(c.memory for c in left) / 1000
        return StuckHost(host, len(left), cpu, memory, cause[1] if cause else "")

    def _first_that_empty(self, count: int, *, once: bool) -> list[str]:
        hosts: list[str] = []
        for host in self.queue:
            if len(hosts) >= count:
                break
            if self._empty(host, once=once):
                hosts.append(host)
        return hosts

    def _empty(self, host: str, *, once: bool) -> bool:
        """Closes the host and moves all its workers, or leaves it as it was."""
        layout, supervisors = self.layout, self.supervisors.get(host)
        if not supervisors:
            return True
        rack = self.racks[supervisors[0]]
        may_wait = once and rack in self.under_way and self.attachments[host] > ATTACHED
        if may_wait and rack in self.waited_for:
            return False
        workers = self._workers(host)
        if any(no_new_workers(w.contents.topology.spec) for w in workers):
            return False
        if once and any(worker.contents in self.without_room for worker in workers):
            return False
        places, reopen = [(w, layout.where[w]) for w in workers], self._close(supervisors)
        is_emptied = self._relocate(workers, once=once)
        if is_emptied and may_wait and self._are_parted(places):
            is_emptied = False
            self.waited_for.add(rack)
        if is_emptied:
            self.moved.update(workers)
            self.under_way.add(rack)
        else:
            layout.restore(place for place in places if layout.where[place[0]] != place[1])
            reopen()
        return is_emptied

    def _close(self, supervisors: list[int]) -> Callable[[], None]:
        """Drains them, and gives the way to undo that."""
        closed, draining = self.layout.closed, self.layout.table.draining
        before = closed[supervisors], draining[supervisors]
        closed[supervisors] = draining[supervisors] = True

        def reopen() -> None:
            closed[supervisors], draining[supervisors] = before

        return reopen

    def _relocate(self, workers: Workers, *, once: bool) -> bool:
        for index, (worker, has_room) in enumerate(self.relocation.relocate(workers, once=once)):
            if not has_room:
                if once and not index:
                    self.without_room.add(worker.contents)
                return False
        return True

    def _are_parted(self, places: Steps) -> bool:
        """Whether any has left its rack, or those that shared a topology and a supervisor no longer do."""
        moves = {(w.contents.topology, source, self.layout.where[w]) for w, source in places}
        if any(self.racks[source] != self.racks[target] for _, source, target in moves):
            return True
        return len(moves) > len({move[:2] for move in moves})


def _without(hosts: list[str], gone: Iterable[str]) -> list[str]:
    gone = set(gone)
    return [host for host in hosts if host not in gone] if gone else hosts


def _as_slots(snapshot: Snapshot) -> Snapshot:
    """A multitenant cluster in resource-aware terms: only slots count, and isolated work shares with none."""
    isolated = isolated_topologies(snapshot)
    topologies = [
        replace(
            topology,
            components=[Component(c.id, c.executors, c.kind, 0, 0) for c in topology.components],
            round_robin=topology.id in isolated,
            isolated_nodes=len(snapshot.supervisors),
            one_executor_per_worker=False,
            one_component_per_worker=False,
        )
        for topology in snapshot.topologies
    ]
    workers = [Worker(w.topology, w.supervisor, w.port, w.executors) for w in snapshot.workers]
    return replace(
        snapshot, scheduler="resource-aware", settings=Settings(), topologies=topologies, workers=workers
    )
