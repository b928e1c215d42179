"""Isolated pools: whole supervisors for one topology, up to its tenant's limit."""

from collections import Counter
from functools import cached_property

from msgspec.structs import replace

from apps.engine import wording
from apps.engine.multitenant.dealing import most_new_workers, occupy, spread
from apps.engine.multitenant.slots import Slots, Spare
from apps.engine.plans import NEVER_FITS, Obstacle, Outcome
from apps.engine.pools import wanted_slots
from apps.engine.snapshot import Topology


def _lendable(slots: Slots, topologies: list[Topology]) -> dict[str, dict[str, None]]:
    """By tenant: the supervisors that an earlier topology which asks for some may take, from the end.

    They are those of topologies that asked for none. Each keeps one for as long as possible.
    """
    lendable: dict[str, dict[str, None]] = {topology.owner: {} for topology in topologies}
    lenders = [topology for topology in topologies if not topology.isolated_nodes and not slots.hold]
    for part in slice(1), slice(1, None):
        for topology in lenders:
            lendable[topology.owner] |= dict.fromkeys(list(filter(slots.is_open, slots.held(topology)))[part])
    return lendable


class IsolatedPools:
    def __init__(self, slots: Slots, topologies: list[Topology]) -> None:
        self.slots = slots
        self.limits = {tenant.name: tenant.isolated_nodes for tenant in slots.snapshot.tenants}
        self.held: Counter[str] = Counter()
        self.members = {topology.id for topology in topologies}
        for topology in topologies:
            self.held[topology.owner] += len(slots.held(topology))
        self.lendable = _lendable(slots, topologies)
        empty = [s for s in slots.supervisors.values() if not slots.on[s.id]]
        self.free = Spare(s for s in empty if slots.is_open(s.id))
        self.suspect = Spare(s for s in empty if s.id in slots.suspect and not slots.hold)
        self.with_slots = sum(bool(s.ports) for s in slots.supervisors.values())

    @cached_property
    def shared(self) -> Spare:
        """The default pool's supervisors, those with the fewest workers first."""
        slots = self.slots
        names = [
            name
            for name, workers in slots.on.items()
            if workers and slots.is_open(name) and next(iter(workers.values())).topology not in self.members
        ]
        names.sort(key=lambda name: len(slots.on[name]))
        return Spare(() if slots.hold else map(slots.supervisors.__getitem__, names))

    def headroom(self, tenant: str) -> int:
        return max(0, self.limits[tenant] - self.held[tenant])

    def unclaimed(self) -> int:
        """The supervisors that tenants may yet take for their pools."""
        return sum(map(self.headroom, self.limits))

    def place(self, topology: Topology) -> Outcome | None:
        """Starts, repairs or spreads the topology. Gives an outcome only if it does not run."""
        slots = self.slots
        for name in slots.held(topology):
            self.lendable[topology.owner].pop(name, None)
        if slots.is_settled(topology, isolated=True):
            return None
        held, wanted = slots.held(topology), wanted_slots(topology, isolated=True)
        asked = min(topology.isolated_nodes or 0, topology.executors)
        if not held and asked and (refusal := self._refusal(topology, asked)):
            return refusal
        if len(slots.of[topology.id]) >= wanted or not (self.free.count and self.headroom(topology.owner)):
            slots.release_own(topology)
        most = most_new_workers(slots, topology)
        count = min(wanted - len(slots.of[topology.id]), most)
        if count < 1 and slots.missing(topology) and not slots.changeable(topology):
            return self._waiting(topology, 1)
        ports = {name: slots.free_ports(name) for name in held if slots.is_open(name) and count > 0}
        lacking = count - sum(map(len, ports.values()))
        needy = slots.missing(topology) > 0 and not slots.changeable(topology) and not any(ports.values())
        if asked:
            spares = sum(n - 1 for n in Counter(w.supervisor for w in slots.changeable(topology)).values())
            taken = self._take_nodes(topology, min(asked - len(held), max(count, 0) + spares), lacking, needy)
            self._give_up_slots(topology, len(taken) - max(count, 0))
        else:
            taken = self._take_slots(topology, lacking, needy)
        ports = {name: slots.free_ports(name) for name in taken} | ports
        if occupy(slots, topology, spread(slots, topology, ports, max(count, len(taken))), wanted):
            return None
        return self._waiting(topology, 1)

    def _refusal(self, topology: Topology, asked: int) -> Outcome | None:
        """A topology that names its number of supervisors starts on all of them or not at all."""
        lent = len(self.lendable[topology.owner])
        available = self.free.count + self.suspect.count + self.shared.count
        if asked <= lent + min(self.headroom(topology.owner), available):
            return None
        return self._waiting(topology, asked, lent)

    def _take_nodes(self, topology: Topology, count: int, lacking: int, needy: bool) -> list[str]:
        taken: list[str] = []
        lendable = self.lendable[topology.owner]
        while len(taken) < count:
            name = self._take(topology, -(-lacking // (count - len(taken))), needy)
            if name is None and not lendable:
                break
            name = name or lendable.popitem()[0]
            self.slots.clear(name, topology)
            lacking -= len(self.slots.supervisors[name].ports)
            taken.append(name)
        return taken

    def _take_slots(self, topology: Topology, lacking: int, needy: bool) -> list[str]:
        taken: list[str] = []
        while lacking > 0 and (name := self._take(topology, lacking, needy and not taken)):
            self.slots.clear(name, topology)
            lacking -= len(self.slots.supervisors[name].ports)
            taken.append(name)
        return taken

    def _take(self, topology: Topology, slots: int, needy: bool) -> str | None:
        """A suspect host is released only for a topology with no slot to run on."""
        if not self.headroom(topology.owner):
            return None
        source = (
            self.free if self.free.count else self.suspect if needy and self.suspect.count else self.shared
        )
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

    def _waiting(self, topology: Topology, needed: int, lent: int = 0) -> Outcome:
        slots, tenant = self.slots, topology.owner
        before = len(slots.held(topology))
        slots.evict_if_displaced(topology)
        self.held[tenant] -= before - len(slots.held(topology))
        headroom = self.headroom(tenant) + lent
        available = self.free.count + self.suspect.count + self.shared.count + lent
        short = {"supervisors": float(needed - min(headroom, available))}
        obstacle = Obstacle(unplaced=slots.missing(topology), shortfall=short)
        if needed > self.with_slots:
            return Outcome(
                "pending", NEVER_FITS, wording.too_few_nodes(needed, self.with_slots), None, obstacle
            )
        if needed > headroom:
            reason = wording.over_node_limit(needed, tenant, self.held[tenant], self.limits[tenant])
            return Outcome("pending", "node_limit", reason, None, obstacle)
        if needed <= available:
            return Outcome("pending", "held" if slots.hold else "full", wording.NO_WORKER_TO_CHANGE)
        obstacle = replace(obstacle, causes=slots.causes("taken", available=available))
        return Outcome(
            "pending", "full", wording.no_nodes(needed, available, obstacle.causes), None, obstacle
        )

    def could_drain(self, topology: Topology, supervisor: str, batch: int) -> bool:
        """Whether a fresh batch would move any worker off this supervisor."""
        slots, workers = self.slots, len(self.slots.on[supervisor])
        if any(slots.free_ports(own) for own in slots.held(topology) if slots.is_open(own)):
            return True
        swaps = workers <= min(batch, self.free.largest())
        return bool(self.free.count and (swaps or self.headroom(topology.owner)))

    def drain(self, topology: Topology, allowed: int) -> int:
        slots, moved = self.slots, 0
        for name in (name for name in slots.held(topology) if name in slots.draining):
            workers = [slots.on[name][port] for port in sorted(slots.on[name])]
            ports = {own: slots.free_ports(own) for own in slots.held(topology) if slots.is_open(own)}
            lacking = len(workers) - sum(map(len, ports.values()))
            # At its limit a tenant may only swap: the old supervisor must empty as the new one is taken.
            swaps = len(workers) <= allowed - moved and lacking <= self.free.largest()
            wants_one = lacking > 0 or topology.isolated_nodes
            if wants_one and self.free.count and moved < allowed and (swaps or self.headroom(topology.owner)):
                new = self.free.take(len(workers)).id
                ports = {new: slots.free_ports(new)} | ports
                self.held[topology.owner] += 1
            places = spread(slots, topology, ports, min(len(workers), allowed - moved))
            for worker, slot in zip(workers, places, strict=False):
                slots.move(worker, slot)
            moved += len(places)
            self.held[topology.owner] -= not slots.on[name]
        return moved
