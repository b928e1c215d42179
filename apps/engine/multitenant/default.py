"""The default pool: supervisors that any topology without isolation shares."""

from collections import deque

from apps.engine import wording
from apps.engine.multitenant.drain import Drain
from apps.engine.multitenant.isolated import IsolatedPools
from apps.engine.multitenant.slots import AvailableSupervisors, Slot, Slots
from apps.engine.multitenant.spreading import assign_executors, most_new_workers, spread
from apps.engine.plans import NEVER_FITS, Obstacle, Outcome
from apps.engine.pools import wanted_slots
from apps.engine.snapshot import Supervisor, Topology


class DefaultPool:
    def __init__(self, slots: Slots, isolated: IsolatedPools) -> None:
        self.slots, self.free, self.reserve = slots, isolated.free, isolated.unclaimed()
        self.with_slots = isolated.with_slots
        self.ports: dict[str, list[int]] = {}
        self.rotation: deque[str] = (
            deque()
        )  # the pool's supervisors with a free port, least recently used first
        self.vacant = 0
        suspects = []
        for name, workers in slots.on.items():
            shared = workers and next(iter(workers.values())).topology not in isolated.members
            if name in slots.suspect and (shared or not workers) and slots.free_ports(name):
                suspects.append(slots.supervisors[name])
            elif shared and slots.is_open(name):
                self._join(name)
        self.suspect = AvailableSupervisors(() if slots.hold else suspects)

    def available(self) -> int:
        return self.vacant + self.free.slots

    def place(self, topology: Topology, *, leave: int = 0) -> Outcome | None:
        """Starts, repairs or spreads the topology, leaving some slots for others if it can."""
        slots, wanted = self.slots, wanted_slots(topology, isolated=False)
        if len(slots.of[topology.id]) >= wanted or not (self.available() or self.suspect.count):
            slots.release_own(topology)
        count = min(wanted - len(slots.of[topology.id]), most_new_workers(slots, topology))
        has_no_slot = slots.needs_new_worker(topology)
        if has_no_slot and count > 0 and not self.available() and self.suspect.count:
            name = self.suspect.take(count).id
            slots.suspect.discard(name)
            self._join(name)
        new = self._take(topology, min(count, max(self.available() - leave, has_no_slot)))
        if assign_executors(slots, topology, new, wanted):
            return None
        return self._waiting(topology, wanted, has_all_slots=count < 1)

    def drain(self, topology: Topology, drain: Drain) -> None:
        own = self.slots.of[topology.id]
        workers = drain.allowed(self.slots, [own[s] for s in sorted(own) if s[0] in self.slots.draining])
        drain.move(self.slots, workers, self._take(topology, len(workers)))

    def _join(self, name: str) -> None:
        if ports := self.slots.free_ports(name):
            self.ports[name] = ports
            self.rotation.append(name)
            self.vacant += len(ports)

    def _take(self, topology: Topology, count: int) -> list[Slot]:
        if count < 1:
            return []
        own = self.slots.held(topology)
        hosts = {self.slots.supervisors[name].host for name in own}
        wanted_hosts = len(hosts) + count  # a host for each new worker, if possible
        names: list[str] = []
        while self.rotation and (len(names) < 2 * count + len(own) or len(hosts) < wanted_hosts):
            names.append(self.rotation.popleft())
            hosts.add(self.slots.supervisors[names[-1]].host)
        if len(hosts) < wanted_hosts:
            self._grow(count, hosts, wanted_hosts)
            names += self.rotation  # those that have just joined
            self.rotation.clear()
        chosen = spread(self.slots, topology, {name: self.ports[name] for name in names}, count)
        used = {name for name, _ in chosen}
        self.rotation.extendleft(name for name in reversed(names) if name not in used)
        self.rotation.extend(name for name in names if name in used and self.ports[name])
        self.vacant -= len(chosen)
        return chosen

    def _grow(self, slots: int, hosts: set[str], wanted_hosts: int) -> None:
        """Takes free supervisors until the pool has this many vacant slots, first those on other hosts.

        It takes more to reach `wanted_hosts`, but not those that isolated pools may still claim.
        """
        passed_over: list[Supervisor] = []
        while self.free.count and len(hosts) < wanted_hosts:
            if self.vacant >= slots and self.free.count + len(passed_over) <= self.reserve:
                break
            supervisor = self.free.take(slots - self.vacant)
            if supervisor.host in hosts:
                passed_over.append(supervisor)
            else:
                hosts.add(supervisor.host)
                self._join(supervisor.id)
        self.free.put_first(passed_over)
        while self.free.count and self.vacant < slots:
            self._join(self.free.take(slots - self.vacant).id)

    def _waiting(self, topology: Topology, wanted: int, *, has_all_slots: bool) -> Outcome:
        slots = self.slots
        slots.evict_if_displaced(topology)
        if has_all_slots:
            return Outcome("pending", "held" if slots.hold else "full", wording.NO_WORKER_TO_CHANGE)
        obstacle = Obstacle(None, slots.missing(topology), slots.causes("no_shared_slot"), {"slots": 1.0})
        code = "full" if self.with_slots else NEVER_FITS
        return Outcome("pending", code, wording.no_slots(wanted, obstacle.causes), None, obstacle)
