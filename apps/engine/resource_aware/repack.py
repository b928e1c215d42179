"""Starts waiting topologies by moving a few running workers, before anybody is evicted for them.

A repack is planned whole: every worker moved and the topology started. If the pace defers some of the moves,
the rest of the round still sees it whole, so that nobody else takes its room or its share of a limit. Only
at the end is the part that has to wait taken back.
"""

from copy import copy
from typing import NamedTuple

from apps.engine.collecting import grouped
from apps.engine.pace import Pace
from apps.engine.plans import Move
from apps.engine.resource_aware.admission import admit
from apps.engine.resource_aware.drain import gate_of
from apps.engine.resource_aware.layout import Layout, MovedWorker, Steps, moves_of
from apps.engine.resource_aware.limiting import within_limits
from apps.engine.resource_aware.making_room import found_steps, requested_steps
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.supervisors import SLOTS
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers, without

MOST_FAILURES = 4  # searches that find nothing, in one pass through the waiting topologies


class Unfinished(NamedTuple):
    """A repack of which some moves have to wait."""

    topology: PlannedTopology
    started: Workers
    deferred: dict[PlacedWorker, PlacedWorker]  # each worker as it will be, and as it is
    neighbours: set[PlacedWorker]  # all that will be on the supervisors that those have yet to leave

    def is_intact(self, cluster: Placement) -> bool:
        """False if an earlier topology has taken room that is not free yet, or the topology's own."""
        sources = {worker.supervisor for worker in self.deferred.values()}
        workers = {worker for own in cluster.workers.values() for worker in own}
        there = {worker for worker in workers if worker.supervisor in sources}
        return workers.issuperset([*self.started, *self.deferred]) and there <= self.neighbours

    def taken_back(self, cluster: Placement) -> Placement:
        cluster = cluster.copy()
        cluster.assign(self.topology, without(cluster.workers[self.topology], self.started), complete=False)
        for topology in {worker.contents.topology for worker in self.deferred}:
            workers = [self.deferred.get(worker, worker) for worker in cluster.workers[topology]]
            cluster.assign(topology, workers, complete=topology not in cluster.incomplete)
        return cluster


class Repacked(NamedTuple):
    cluster: Placement
    unfinished: Unfinished | None = None


def repack(before: Placement, admitted: Placement, pace: Pace) -> Repacked:
    """`admitted` is what admission made of `before`. It stands, unless moves let more of the order run."""
    best, snapshot = Repacked(admitted), pace.snapshot
    if (
        snapshot.settings.hold
        or not (snapshot.settings.repack_moves or snapshot.repacks)
        or not admitted.waiting()
    ):
        return best
    stopped = _stopped(before, admitted)
    needy = set(before.waiting() if stopped else admitted.waiting())
    for start in [before, admitted] if admitted.differs_from(before) else [before]:
        attempt = _Attempt(start.copy(), pace)
        if attempt.run(needy):
            result = admit(attempt.cluster)
            is_sound = not attempt.unfinished or attempt.unfinished.is_intact(result)
            is_useful = result.incomplete.isdisjoint(attempt.repacked) and _runs(result) > _runs(admitted)
            if is_sound and is_useful and _stopped(before, result) <= stopped:
                return Repacked(result, attempt.unfinished)
    return best


def _stopped(before: Placement, after: Placement) -> set[PlannedTopology]:
    return {
        topology for topology in after.incomplete if before.workers[topology] and not after.workers[topology]
    }


def _runs(cluster: Placement) -> list[bool]:
    """Greater if the first topology that only one of two clusters runs is its own."""
    return [topology not in cluster.incomplete for topology in cluster.order]


class _Attempt:
    """Starts waiting topologies in order, in free room. It ends with the first repack that has to wait."""

    def __init__(self, cluster: Placement, pace: Pace) -> None:
        self.cluster, self.pace = cluster, pace
        self.requests = {request.topology: request.moves for request in pace.snapshot.repacks or ()}
        self.repacked: list[PlannedTopology] = []
        self.unfinished: Unfinished | None = None
        self.failed: set[bytes] = set()  # signatures

    def run(self, needy: set[PlannedTopology]) -> bool:
        """Says whether it moved workers for any of those that admission alone does not serve."""
        cluster = self.cluster
        # One that this round has evicted would restart whole, so it waits for the next.
        waiting = [t for t in cluster.waiting() if cluster.workers[t] or not cluster.found[t]]
        wanted = {t for t in needy if cluster.settings.repack_moves or t.spec.id in self.requests}
        wanted.intersection_update(waiting)
        for topology in waiting:
            if not wanted or self.unfinished:
                break
            lacks_room = within_limits(self.cluster, [topology]) and not self._start(self.cluster, topology)
            if lacks_room and topology in wanted and not self._as_requested(topology):
                self._by_search(topology)
            wanted.discard(topology)
        return bool(self.repacked)

    def _as_requested(self, topology: PlannedTopology) -> bool:
        moves = self.requests.get(topology.spec.id)
        return bool(moves and self._carry_out(topology, requested_steps(self.cluster, moves)))

    def _by_search(self, topology: PlannedTopology) -> None:
        made = sum(move.cause == "repack" for move in moves_of(self.cluster))
        most = (self.cluster.settings.repack_moves or 0) - made
        if most < 1 or len(self.failed) >= MOST_FAILURES or topology.signature in self.failed:
            return
        if not self._carry_out(topology, found_steps(self.cluster, topology, most)):
            self.failed.add(topology.signature)

    def _carry_out(self, topology: PlannedTopology, steps: Steps) -> bool:
        if not steps:
            return False
        cluster, moved = self.cluster.copy(), {w: self._moved(w, target, topology) for w, target in steps}
        for other in grouped(moved, lambda worker: worker.contents.topology):
            workers = [moved.get(worker, worker) for worker in cluster.workers[other]]
            cluster.assign(other, workers, complete=other not in cluster.incomplete)
        cluster.claimed.update({worker.supervisor: worker.contents.topology for worker in moved.values()})
        if not (started := self._start(cluster, topology)):
            return False
        if deferred := self._deferred(steps):
            if len(deferred) == len(steps) and not any(map(self._waits_its_turn, deferred)):
                return False  # each needs the room of another, so no later round would get further
            sources = {worker.supervisor for worker in deferred}
            neighbours = {w for own in cluster.workers.values() for w in own if w.supervisor in sources}
            self.unfinished = Unfinished(topology, started, {moved[w]: w for w in deferred}, neighbours)
            _withhold_slots(cluster, sources)
        self.cluster = cluster
        self.repacked.append(topology)
        return True

    def _start(self, cluster: Placement, topology: PlannedTopology) -> Workers:
        existing = cluster.workers[topology]
        if new := place(cluster.free_room(topology), topology.missing(existing)):
            cluster.start(topology, existing, new)
        return new or []

    def _moved(self, worker: PlacedWorker, target: int, waiting: PlannedTopology) -> PlacedWorker:
        if not (old := worker.origin):
            return PlacedWorker(target, worker.contents)
        to = self.cluster.table.specs[target].id
        move = Move(old.topology, old.supervisor, old.port, to, "repack", waiting.spec.id)
        return MovedWorker(target, worker.contents, move=move)

    def _waits_its_turn(self, worker: PlacedWorker) -> bool:
        gate = gate_of(self.cluster, self.pace, worker.contents.topology)
        return worker.origin is not None and not gate.allows(worker.origin)

    def _deferred(self, steps: Steps) -> Workers:
        """Those that the pace defers, and those that need their room."""
        layout = Layout(self.cluster)
        gates = {t: gate_of(self.cluster, self.pace, t) for t in {w.contents.topology for w, _ in steps}}

        def make(some: Steps) -> bool:
            running = [(gates[w.contents.topology], w.origin) for w, _ in some if w.origin]
            is_allowed = all(gate.allows(worker) for gate, worker in running)
            return is_allowed and layout.move_together(some) and all(g.take(w) for g, w in running)

        for index, (worker, target) in enumerate(steps):
            if layout.where[worker] != target and not make([(worker, target)]):
                pair = steps[index : index + 2]
                if pair[-1][0].contents.topology is not worker.contents.topology:  # they may trade places
                    make(pair)
        return [worker for worker, target in steps if layout.where[worker] != target]


def _withhold_slots(cluster: Placement, supervisors: set[int]) -> None:
    """What looks free on these is not, until the deferred workers have left."""
    table = cluster.table = copy(cluster.table)
    table.capacity = table.capacity.copy()
    slots, chosen = table.row(cluster.free, SLOTS), sorted(supervisors)
    table.row(table.capacity, SLOTS)[chosen] -= slots[chosen]
    slots[chosen] = 0
