"""A multitenant round."""

from itertools import filterfalse

from msgspec.structs import replace

from apps.engine import wording
from apps.engine.charges import no_new_workers
from apps.engine.multitenant.default import DefaultPool
from apps.engine.multitenant.isolated import IsolatedPools
from apps.engine.multitenant.slots import Slots
from apps.engine.order import Ranked
from apps.engine.plans import Eviction, Outcome, Plan, Stuck
from apps.engine.pools import isolated_topologies
from apps.engine.snapshot import Snapshot, Topology, Worker

# Rounds settle in two or three sweeps. The limit only makes sure that one ends.
MAX_SWEEPS = 12


def plan_slots(snapshot: Snapshot, order: list[Ranked]) -> Plan:
    state = snapshot
    drains_left = 0 if snapshot.settings.hold else snapshot.settings.drain_batch or len(snapshot.workers)
    displaced: dict[str, tuple[Topology, str]] = {}
    # A sweep can free supervisors and change who is isolated, so repeat until nothing changes.
    for _ in range(MAX_SWEEPS):
        sweep = _Sweep(state, order)
        drains_left -= sweep.run(drains_left)
        displaced |= sweep.slots.displaced
        state = replace(state, workers=sweep.slots.workers())
        if not sweep.slots.changed:
            break
    slots = sweep.slots
    had = {worker.topology for worker in snapshot.workers}
    outcomes = {entry.topology.id: sweep.outcome(entry) for entry in order}
    return Plan(
        seconds=0,
        order=[entry.topology.id for entry in order],
        topologies=_mark_held(outcomes, snapshot, order) if snapshot.settings.hold else outcomes,
        workers=state.workers,
        evictions=[
            Eviction(name, taker.id, "isolated", wording.taken_for_pool(taker, host))
            for name, (taker, host) in sorted(displaced.items())
            if name in had and not slots.of[name]
        ],
        released=_released(snapshot, slots),
        stuck=[sweep.stuck(w, drains_left) for w in state.workers if w.supervisor in slots.draining],
    )


def _mark_held(outcomes: dict[str, Outcome], snapshot: Snapshot, order: list[Ranked]) -> dict[str, Outcome]:
    """Marks the waiting topologies that would run if the hold were lifted."""
    waiting = [name for name, o in outcomes.items() if o.state == "pending" and o.code != "held"]
    if not waiting:
        return outcomes
    lifted = plan_slots(replace(snapshot, settings=replace(snapshot.settings, hold=False)), order).topologies
    return outcomes | {
        name: replace(outcomes[name], code="held", reason=f"{wording.ON_HOLD} {outcomes[name].reason}")
        for name in waiting
        if lifted[name].state == "running"
    }


def _released(snapshot: Snapshot, slots: Slots) -> list[str]:
    suspects = set(snapshot.suspect)
    before = {(w.supervisor, w.port): (w.topology, w.executors) for w in snapshot.workers if suspects}
    return sorted(
        {
            supervisor.host
            for supervisor in slots.supervisors.values()
            if supervisor.host in suspects
            for w in slots.on[supervisor.id].values()
            if before.get((w.supervisor, w.port)) != (w.topology, w.executors)
        }
    )


class _Sweep:
    def __init__(self, snapshot: Snapshot, order: list[Ranked]) -> None:
        self.slots = Slots(snapshot)
        self.topologies = {topology.id: topology for topology in snapshot.topologies}
        self.invalid = {entry.topology.id for entry in order if entry.invalid}
        isolated = isolated_topologies(snapshot)
        queue = sorted(snapshot.topologies, key=lambda topology: topology.queue_key)
        self.isolated = [topology for topology in queue if topology.id in isolated]
        self.isolated_by_id = {topology.id: topology for topology in self.isolated}
        self.shared = [topology for topology in queue if topology.id not in isolated]
        self.pools = IsolatedPools(self.slots, self.isolated)
        self.waiting: dict[str, Outcome | None] = {}
        self.shared_slots = 0  # those that the default pool could still use when the sweep ended

    def run(self, drains_left: int) -> int:
        """Says how many workers it drained."""
        slots, drained = self.slots, 0
        for topology in self.isolated:
            if topology.id not in self.invalid:
                self.waiting[topology.id] = self.pools.place(topology)
        default = self._fill_default_pool()
        if slots.draining:
            for topology in filterfalse(no_new_workers, self.isolated):
                drained += self.pools.drain(topology, drains_left - drained)
            for topology in filterfalse(no_new_workers, self.shared):
                drained += default.drain(topology, drains_left - drained)
        for topology in self.shared:
            squeezed = not slots.is_settled(topology, isolated=False) and not slots.missing(topology)
            if squeezed and topology.id not in self.invalid:
                default.place(topology)
        self.shared_slots = default.available()
        return drained

    def _fill_default_pool(self) -> DefaultPool:
        """What was displaced gets slots before what was waiting, and a slot each before anyone gets two."""
        slots = self.slots
        for topology in (t for t in self.isolated + self.shared if t.id in self.invalid):
            slots.evict_if_displaced(topology)
        default = DefaultPool(slots, self.pools)
        valid = [t for t in self.shared if t.id not in self.invalid and slots.missing(t)]
        without_slot = {t.id for t in valid if t.id in slots.displaced and not slots.changeable(t)}
        for topology in sorted(valid, key=lambda topology: topology.id not in slots.displaced):
            without_slot.discard(topology.id)
            self.waiting[topology.id] = default.place(topology, leave=len(without_slot))
        return default

    def outcome(self, entry: Ranked) -> Outcome:
        if entry.invalid and self.slots.missing(entry.topology):
            return Outcome("invalid", *entry.invalid, score=entry.score)
        return replace(self.waiting.get(entry.topology.id) or entry.running(), score=entry.score)

    def _could_drain(self, worker: Worker, batch: int) -> bool:
        if topology := self.isolated_by_id.get(worker.topology):
            return self.pools.could_drain(topology, worker.supervisor, batch)
        return self.shared_slots > 0

    def stuck(self, worker: Worker, drains_left: int) -> Stuck:
        settings = self.slots.snapshot.settings
        if settings.hold:
            code, reason = "held", wording.STUCK_ON_HOLD
        elif cause := no_new_workers(self.topologies[worker.topology]):
            code, reason = cause[0], wording.STUCK_WITHOUT_NEW_WORKERS
        elif not drains_left and self._could_drain(worker, settings.drain_batch or 0):
            code, reason = "next_batch", wording.next_batch(settings.drain_batch)
        elif worker.topology in self.pools.members:
            workers, free = len(self.slots.on[worker.supervisor]), self.pools.free.count
            code, reason = "no_room", wording.stuck_in_pool(workers, free, settings.drain_batch)
        else:
            code, reason = "no_room", wording.stuck_without_slot(self.slots.causes("no_shared_slot"))
        return Stuck(worker.supervisor, worker.port, reason, code)
