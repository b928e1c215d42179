"""Moves workers off draining hosts, whole and into free room only, as fast as the pace allows."""

from collections import deque
from itertools import groupby

import numpy as np

from apps.engine.charges import no_new_workers
from apps.engine.collecting import grouped
from apps.engine.pace import Gate, Pace
from apps.engine.resource_aware.layout import MovedWorker
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.preference import tiers
from apps.engine.resource_aware.relocation import Relocation
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.round_robin import executors_held
from apps.engine.resource_aware.supervisor_room import SupervisorRoom
from apps.engine.resource_aware.supervisors import Ints, ints
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers, stable_order, without
from apps.engine.snapshot import Worker


def drain(cluster: Placement, pace: Pace, allowed: int) -> int:
    """Moves up to `allowed` workers, in order, and says how many it moved."""
    if cluster.settings.hold or not allowed or not cluster.table.draining.any():
        return 0
    draining = _Drain(cluster, pace, allowed)
    draining.run()
    return allowed - draining.left


def leaving(cluster: Placement, topology: PlannedTopology) -> Workers:
    """The topology's workers on draining hosts, largest first."""
    workers = [worker for worker in cluster.workers[topology] if cluster.table.draining[worker.supervisor]]
    return sorted(workers, key=lambda w: (-w.contents.cpu, -w.contents.memory, stable_order(w)))


def trusted_room(cluster: Placement, topology: PlannedTopology) -> Room:
    """A drain is planned work, so it never releases a suspect host."""
    closed = cluster.table.always_closed | cluster.table.suspect
    return cluster.room(topology, cluster.free_without([topology]), cluster.workers[topology], closed)


def gate_of(cluster: Placement, pace: Pace, topology: PlannedTopology) -> Gate:
    return pace.gate(worker.origin for worker in cluster.workers[topology])


def origin(worker: PlacedWorker) -> Worker:
    """No round starts a worker on a draining host, so the snapshot has each that is on one."""
    assert worker.origin
    return worker.origin


class _Drain:
    def __init__(self, cluster: Placement, pace: Pace, allowed: int) -> None:
        self.cluster, self.pace, self.left = cluster, pace, allowed
        self.to_come = cluster.table.on_hosts(pace.snapshot.hosts_to_come)

    def run(self) -> None:
        cluster, pace = self.cluster, self.pace
        maintained: Workers = []
        for topology in cluster.order:
            if self.left and not no_new_workers(topology.spec) and (workers := leaving(cluster, topology)):
                gate = gate_of(cluster, pace, topology)
                whole = [w for w in workers if topology.allows(w.contents.counts)]
                own = [w for w in whole if origin(w).supervisor in pace.maintenances]
                move = self._move_evenly if topology.round_robin else self._move_whole
                move(topology, gate, without(whole, own))
                self._regroup(topology, gate, without(workers, whole))
                maintained += [worker for worker in own if not pace.halt(origin(worker))]
        if maintained and self.left:
            self._relocate(maintained)

    def _take(self, gate: Gate, worker: PlacedWorker) -> bool:
        taken = self.left > 0 and gate.take(origin(worker))
        self.left -= taken
        return taken

    def _move_whole(self, topology: PlannedTopology, gate: Gate, workers: Workers) -> None:
        if not workers:
            return
        room = trusted_room(self.cluster, topology)
        supervisors = self._nearest_and_tightest(room)
        rooms: dict[int, SupervisorRoom] = {}
        moves: dict[PlacedWorker, Workers] = {}
        for contents, alike in groupby(workers, lambda worker: worker.contents):
            fits = (room.cpu[supervisors] >= contents.cpu) & (room.memory[supervisors] >= contents.memory)
            candidates = supervisors[fits][::-1].tolist()
            unmoved = deque(alike)
            while unmoved and candidates and self.left:
                supervisor = candidates[-1]
                its_room = rooms.get(supervisor) or rooms.setdefault(supervisor, room.on(supervisor))
                if not its_room.copies(contents, 1):
                    candidates.pop()
                elif self._take(gate, worker := unmoved.popleft()):
                    its_room.add(contents)
                    moves[worker] = [PlacedWorker(supervisor, contents)]
        self._replace(topology, moves)

    def _move_evenly(self, topology: PlannedTopology, gate: Gate, workers: Workers) -> None:
        """Moves each worker, whole, to the supervisor that has the fewest of its topology's executors."""
        for worker in workers:
            if self.left and gate.allows(origin(worker)):
                room = trusted_room(self.cluster, topology)
                supervisors = np.lexsort((-room.cpu, executors_held(room), self.to_come))
                candidates = supervisors[~room.excluded[supervisors]].tolist()
                target = next((s for s in candidates if room.on(s).copies(worker.contents, 1)), None)
                if target is not None and self._take(gate, worker):
                    self._replace(topology, {worker: [PlacedWorker(target, worker.contents)]})

    def _regroup(self, topology: PlannedTopology, gate: Gate, workers: Workers) -> None:
        """A worker that breaks its topology's rules, as after a lower `max_heap`, cannot move as it is."""
        for worker in workers:
            if self.left and not topology.entry.invalid and gate.allows(origin(worker)):
                room, counts = trusted_room(self.cluster, topology), worker.contents.counts
                new = place(room, dict(sorted(counts.items())), ~self.to_come if self.to_come.any() else None)
                if new and self._take(gate, worker):
                    self._replace(topology, {worker: new})

    def _relocate(self, workers: Workers) -> None:
        """Finds a place for them all, so that those that may go now leave the rest their room."""
        relocation = Relocation(self.cluster, self.pace.snapshot)
        placed = [worker for worker, has_room in relocation.relocate(workers) if has_room]
        for topology, own in grouped(placed, lambda worker: worker.contents.topology).items():
            gate, where = gate_of(self.cluster, self.pace, topology), relocation.layout.where
            moves = {w: [PlacedWorker(where[w], w.contents)] for w in own if self._take(gate, w)}
            self._replace(topology, moves)

    def _replace(self, topology: PlannedTopology, moves: dict[PlacedWorker, Workers]) -> None:
        if not moves:
            return
        cluster, specs = self.cluster, self.cluster.table.specs
        new: Workers = [
            MovedWorker(w.supervisor, w.contents, move=self.pace.drained(origin(old), specs[w.supervisor].id))
            for old, successors in moves.items()
            for w in successors
        ]
        kept = without(cluster.workers[topology], moves)
        cluster.assign(topology, kept + new, complete=topology not in cluster.incomplete)
        cluster.claimed.update({worker.supervisor: topology for worker in new})

    def _nearest_and_tightest(self, room: Room) -> Ints:
        table = room.table
        staying = ints(worker.supervisor for worker in room.existing if not table.draining[worker.supervisor])
        own_in_rack = np.bincount(table.rack[staying], minlength=len(table.rack_starts))[table.rack]
        tier = tiers(room, None)
        tier = np.zeros_like(own_in_rack) if tier is None else tier
        supervisors = np.lexsort((room.cpu, -own_in_rack, tier, self.to_come))
        return supervisors[(room.slots[supervisors] > 0) & ~room.excluded[supervisors]]
