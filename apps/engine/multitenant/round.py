"""A multitenant round."""

from itertools import filterfalse

from msgspec import UNSET
from msgspec.structs import replace

from apps.engine import wording
from apps.engine.charges import no_new_workers
from apps.engine.multitenant.default import DefaultPool
from apps.engine.multitenant.drain import Drain
from apps.engine.multitenant.isolated import IsolatedPools
from apps.engine.multitenant.slots import Slots
from apps.engine.order import Ranked
from apps.engine.pace import Gate, in_slot_order
from apps.engine.plans import Eviction, Outcome, Plan, Stuck
from apps.engine.pools import isolated_topologies
from apps.engine.snapshot import MAX_EXECUTORS, Snapshot, Topology, Worker

# Rounds settle in two or three sweeps. The limit only makes sure that one ends.
MAX_SWEEPS = 12


def plan_slots(snapshot: Snapshot, order: list[Ranked]) -> Plan:
    state = snapshot
    drain = Drain(snapshot)
    displaced: dict[str, tuple[Topology, str]] = {}
    if snapshot.draining and snapshot.hosts_to_come:
        # Once what waits has its slots, workers go to hosts that are done, as far as those have room.
        first = _Sweep(state, order)
        first.run(None)
        displaced |= first.slots.displaced
        closed = [*state.blacklist, *state.hosts_to_come]
        second = _Sweep(replace(state, workers=first.slots.workers(), blacklist=closed), order)
        second.drain(DefaultPool(second.slots, second.pools), drain)
        state = replace(state, workers=second.slots.workers())
    # A sweep can free supervisors and change who is isolated, so repeat until nothing changes.
    for _ in range(MAX_SWEEPS):
        sweep = _Sweep(state, order)
        sweep.run(drain)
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
        stuck=[sweep.stuck(w, drain) for w in state.workers if w.supervisor in slots.draining],
        moves=in_slot_order(drain.moves) or UNSET,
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
        self.gates: dict[str, Gate] = {}  # by topology, as the sweep ended
        self.shared_slots = 0  # those that the default pool could still use when the sweep ended

    def run(self, drain: Drain | None) -> None:
        slots = self.slots
        for topology in self.isolated:
            if topology.id not in self.invalid:
                self.waiting[topology.id] = self.pools.place(topology)
        default = self._fill_default_pool()
        if drain and slots.draining:
            self.drain(default, drain)
        for topology in self.shared:
            squeezed = not slots.is_settled(topology, isolated=False) and not slots.missing(topology)
            if squeezed and topology.id not in self.invalid:
                default.place(topology)
        self.shared_slots = default.available()

    def drain(self, default: DefaultPool, drain: Drain) -> None:
        for topology in filterfalse(no_new_workers, self.isolated):
            self.pools.drain(topology, drain)
        for topology in filterfalse(no_new_workers, self.shared):
            default.drain(topology, drain)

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

    def stuck(self, worker: Worker, drain: Drain) -> Stuck:
        settings = self.slots.snapshot.settings
        if worker.topology not in self.gates:
            self.gates[worker.topology] = drain.gate(self.slots, worker.topology)
        gate, most = self.gates[worker.topology], drain.pace.most_restarting(worker)
        batch = min(settings.drain_batch or MAX_EXECUTORS, most or MAX_EXECUTORS)
        if halt := drain.pace.halt(worker):
            code, reason = halt
        elif cause := no_new_workers(self.topologies[worker.topology]):
            code, reason = cause[0], wording.STUCK_WITHOUT_NEW_WORKERS
        elif not gate.allows(worker) and self._could_drain(worker, batch):
            code, reason = gate.wait(worker)
        elif not drain.left and settings.drain_batch and self._could_drain(worker, batch):
            code, reason = "next_batch", wording.next_batch(settings.drain_batch)
        elif (own := self.isolated_by_id.get(worker.topology)) and self.pools.would_displace(own):
            code, reason = "no_room", wording.STUCK_WITHOUT_FREE_SUPERVISOR
        elif worker.topology in self.pools.members:
            workers, free = len(self.slots.on[worker.supervisor]), self.pools.free.count
            code, reason = "no_room", wording.stuck_in_pool(workers, free, settings.drain_batch)
        else:
            code, reason = "no_room", wording.stuck_without_slot(self.slots.causes("no_shared_slot"))
        return Stuck(worker.supervisor, worker.port, reason, code)
