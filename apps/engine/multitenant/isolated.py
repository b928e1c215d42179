"""Isolated pools: whole supervisors for one topology, up to its tenant's limit."""

from collections import Counter
from functools import cached_property

from apps.engine import wording
from apps.engine.multitenant.drain import Drain
from apps.engine.multitenant.slots import AvailableSupervisors, Slots
from apps.engine.multitenant.spreading import assign_executors, most_new_workers, spread
from apps.engine.plans import NEVER_FITS, Obstacle, Outcome
from apps.engine.pools import wanted_slots
from apps.engine.snapshot import Topology


def _takeable(slots: Slots, topologies: list[Topology]) -> dict[str, dict[str, None]]:
    """By tenant: the supervisors that an earlier topology which asks for some may take, from the end.

    They are those of topologies that asked for none. Each keeps one for as long as possible.
    """
    takeable: dict[str, dict[str, None]] = {topology.owner: {} for topology in topologies}
    flexible = [topology for topology in topologies if not topology.isolated_nodes and not slots.hold]
    for part in slice(1), slice(1, None):
        for topology in flexible:
            takeable[topology.owner] |= dict.fromkeys(list(filter(slots.is_open, slots.held(topology)))[part])
    return takeable


class IsolatedPools:
    def __init__(self, slots: Slots, topologies: list[Topology]) -> None:
        self.slots = slots
        self.limits = {tenant.name: tenant.isolated_nodes for tenant in slots.snapshot.tenants}
        self.held: Counter[str] = Counter()
        self.members = {topology.id for topology in topologies}
        for topology in topologies:
            self.held[topology.owner] += len(slots.held(topology))
        self.takeable = _takeable(slots, topologies)
        empty = [s for s in slots.supervisors.values() if not slots.on[s.id]]
        self.free = AvailableSupervisors(s for s in empty if slots.is_open(s.id))
        self.suspect = AvailableSupervisors(s for s in empty if s.id in slots.suspect and not slots.hold)
        self.with_slots = sum(bool(s.ports) for s in slots.supervisors.values())

    @cached_property
    def shared(self) -> AvailableSupervisors:
        """The default pool's supervisors, those with the fewest workers first."""
        slots = self.slots
        names = [
            name
            for name, workers in slots.on.items()
            if workers and slots.is_open(name) and next(iter(workers.values())).topology not in self.members
        ]
        names.sort(key=lambda name: len(slots.on[name]))
        return AvailableSupervisors(() if slots.hold else map(slots.supervisors.__getitem__, names))

    def headroom(self, tenant: str) -> int:
        return max(0, self.limits[tenant] - self.held[tenant])

    def unclaimed(self) -> int:
        """The supervisors that tenants may yet take for their pools."""
        return sum(map(self.headroom, self.limits))

    def place(self, topology: Topology) -> Outcome | None:
        """Starts, repairs or spreads the topology. Gives an outcome only if it does not run.

        Counts the workers that it lacks, and uses the free ports of its own supervisors. It then takes as
        many supervisors as it asked for or, if it asked for none, the fewest that hold those workers.
        """
        slots = self.slots
        for name in slots.held(topology):
            self.takeable[topology.owner].pop(name, None)
        if slots.is_settled(topology, isolated=True):
            return None
        held, wanted = slots.held(topology), wanted_slots(topology, isolated=True)
        asked = min(topology.isolated_nodes or 0, topology.executors)
        if not held and asked and (refusal := self._refusal(topology, asked)):
            return refusal
        if len(slots.of[topology.id]) >= wanted or not (self.free.count and self.headroom(topology.owner)):
            slots.release_own(topology)
        count = min(wanted - len(slots.of[topology.id]), most_new_workers(slots, topology))
        if count < 1 and slots.needs_new_worker(topology):
            return self._waiting(topology, 1)
        ports = {name: slots.free_ports(name) for name in held if slots.is_open(name) and count > 0}
        lacking = count - sum(map(len, ports.values()))
        has_no_slot = slots.needs_new_worker(topology) and not any(ports.values())
        if asked:
            movable = sum(n - 1 for n in Counter(w.supervisor for w in slots.changeable(topology)).values())
            more = min(asked - len(held), max(count, 0) + movable)
            taken = self._take_supervisors(topology, more, lacking, has_no_slot)
            self._give_up_slots(topology, len(taken) - max(count, 0))
        else:
            taken = self._take_slots(topology, lacking, has_no_slot)
        ports = {name: slots.free_ports(name) for name in taken} | ports
        if assign_executors(slots, topology, spread(slots, topology, ports, max(count, len(taken))), wanted):
            return None
        return self._waiting(topology, 1)

    def _refusal(self, topology: Topology, asked: int) -> Outcome | None:
        """A topology that names its number of supervisors starts on all of them or not at all."""
        takeable = len(self.takeable[topology.owner])
        available = self.free.count + self.suspect.count + self.shared.count
        if asked <= takeable + min(self.headroom(topology.owner), available):
            return None
        return self._waiting(topology, asked, takeable)

    def _take_supervisors(self, topology: Topology, count: int, lacking: int, has_no_slot: bool) -> list[str]:
        taken: list[str] = []
        takeable = self.takeable[topology.owner]
        while len(taken) < count:
            name = self._take(topology, -(-lacking // (count - len(taken))), has_no_slot)
            if name is None and not takeable:
                break
            name = name or takeable.popitem()[0]
            self.slots.clear(name, topology)
            lacking -= len(self.slots.supervisors[name].ports)
            taken.append(name)
        return taken

    def _take_slots(self, topology: Topology, lacking: int, has_no_slot: bool) -> list[str]:
        taken: list[str] = []
        while lacking > 0 and (name := self._take(topology, lacking, has_no_slot and not taken)):
            self.slots.clear(name, topology)
            lacking -= len(self.slots.supervisors[name].ports)
            taken.append(name)
        return taken

    def _take(self, topology: Topology, slots: int, has_no_slot: bool) -> str | None:
        """A suspect host is released only for a topology with no slot to run on."""
        if not self.headroom(topology.owner):
            return None
        sources = [self.free, self.suspect] if has_no_slot else [self.free]
        source = next((source for source in sources if source.count), None) or self.shared
        if not source.count:
            return None
        self.held[topology.owner] += 1
        return source.take(slots).id

    def _give_up_slots(self, topology: Topology, count: int) -> None:
        """Frees workers for new supervisors, when it has all its workers on too few."""
        seen = set()
        for worker in self.slots.changeable(topology):
            if count > 0 and worker.supervisor in seen:
                self.slots.remove(worker)
                count -= 1
            seen.add(worker.supervisor)

    def _waiting(self, topology: Topology, needed: int, takeable: int = 0) -> Outcome:
        slots, tenant = self.slots, topology.owner
        before = len(slots.held(topology))
        slots.evict_if_displaced(topology)
        self.held[tenant] -= before - len(slots.held(topology))
        headroom = self.headroom(tenant) + takeable
        available = self.free.count + self.suspect.count + self.shared.count + takeable
        short = {"supervisors": float(needed - min(headroom, available))}
        causes = []
        if needed > self.with_slots:
            code, reason = NEVER_FITS, wording.too_few_supervisors(needed, self.with_slots)
        elif needed > headroom:
            code = "node_limit"
            reason = wording.over_pool_limit(needed, tenant, self.held[tenant], self.limits[tenant])
        elif needed <= available:
            return Outcome("pending", "held" if slots.hold else "full", wording.NO_WORKER_TO_CHANGE)
        else:
            causes = slots.causes("taken", available=available)
            code, reason = "full", wording.no_supervisors(needed, available, causes)
        return Outcome("pending", code, reason, None, Obstacle(None, slots.missing(topology), causes, short))

    def _falls_short(self, topology: Topology) -> bool:
        """Of the supervisors that it asked for, once it has left those that are draining."""
        staying = set(self.slots.held(topology)) - self.slots.draining
        return len(staying) < min(topology.isolated_nodes or 0, topology.executors)

    def would_displace(self, topology: Topology) -> bool:
        """Whether it would take another topology's supervisor, in place of one that it drains."""
        if self.free.count or not self._falls_short(topology):
            return False
        slots = self.slots
        return any(
            not slots.draining.issuperset(slots.held(other))
            for other in slots.snapshot.topologies
            if other.id not in self.members or (other.owner == topology.owner and not other.isolated_nodes)
        )

    def could_drain(self, topology: Topology, supervisor: str, batch: int) -> bool:
        """Whether a fresh batch would move any worker off this supervisor."""
        slots, workers = self.slots, len(self.slots.on[supervisor])
        if self.would_displace(topology):
            return False
        if any(slots.free_ports(own) for own in slots.held(topology) if slots.is_open(own)):
            return True
        swaps = workers <= min(batch, self.free.largest())
        return bool(self.free.count and (swaps or self.headroom(topology.owner)))

    def drain(self, topology: Topology, drain: Drain) -> None:
        slots = self.slots
        for name in (name for name in slots.held(topology) if name in slots.draining):
            if self.would_displace(topology):
                return
            workers = [slots.on[name][port] for port in sorted(slots.on[name])]
            ports = {own: slots.free_ports(own) for own in slots.held(topology) if slots.is_open(own)}
            lacking = len(workers) - sum(map(len, ports.values()))
            allowed = drain.allowed(slots, workers)
            # At its limit a tenant may only swap: the old supervisor must empty as the new one is taken.
            swaps = allowed == workers and lacking <= self.free.largest()
            wants_one = lacking > 0 or self._falls_short(topology)
            if wants_one and self.free.count and allowed and (swaps or self.headroom(topology.owner)):
                new = self.free.take(len(workers)).id
                ports = {new: slots.free_ports(new)} | ports
                self.held[topology.owner] += 1
            drain.move(slots, allowed, spread(slots, topology, ports, len(allowed)))
            self.held[topology.owner] -= not slots.on[name]
