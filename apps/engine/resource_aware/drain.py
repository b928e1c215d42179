"""Moves workers off draining hosts, whole and into free room only."""

from collections import deque
from itertools import groupby

import numpy as np

from apps.engine.charges import no_new_workers
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.preference import tiers
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.round_robin import executors_held
from apps.engine.resource_aware.supervisor_room import SupervisorRoom
from apps.engine.resource_aware.supervisors import Ints, ints
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers, stable_order, without


def drain(cluster: Placement, allowed: int) -> int:
    """Moves up to `allowed` workers, in order, and says how many it moved."""
    moved = 0
    if not cluster.settings.hold and cluster.table.draining.any():
        for topology in cluster.order:
            if (
                moved < allowed
                and not no_new_workers(topology.spec)
                and (workers := leaving(cluster, topology))
            ):
                move = _move_evenly if topology.round_robin else _move_whole
                moved += move(cluster, topology, workers, allowed - moved)
                moved += _regroup(cluster, topology, workers, allowed - moved)
    return moved


def leaving(cluster: Placement, topology: PlannedTopology) -> Workers:
    """The topology's workers on draining hosts, largest first."""
    workers = [worker for worker in cluster.workers[topology] if cluster.table.draining[worker.supervisor]]
    return sorted(workers, key=lambda w: (-w.contents.cpu, -w.contents.memory, stable_order(w)))


def trusted_room(cluster: Placement, topology: PlannedTopology) -> Room:
    """A drain is planned work, so it never releases a suspect host."""
    closed = cluster.table.always_closed | cluster.table.suspect
    return cluster.room(topology, cluster.free_without([topology]), cluster.workers[topology], closed)


def _move_whole(cluster: Placement, topology: PlannedTopology, workers: Workers, allowed: int) -> int:
    room = trusted_room(cluster, topology)
    supervisors = _nearest_and_tightest(room)
    rooms: dict[int, SupervisorRoom] = {}
    moves: dict[PlacedWorker, PlacedWorker] = {}
    for contents, alike in groupby(workers, lambda worker: worker.contents):
        fits = (room.cpu[supervisors] >= contents.cpu) & (room.memory[supervisors] >= contents.memory)
        candidates = supervisors[fits][::-1].tolist() if topology.allows(contents.counts) else []
        unmoved = deque(alike)
        while unmoved and candidates and len(moves) < allowed:
            supervisor = candidates[-1]
            its_room = rooms.get(supervisor) or rooms.setdefault(supervisor, room.on(supervisor))
            if its_room.copies(contents, 1):
                its_room.add(contents)
                moves[unmoved.popleft()] = PlacedWorker(supervisor, contents)
            else:
                candidates.pop()
    if moves:
        _replace(cluster, topology, list(moves), list(moves.values()))
    return len(moves)


def _move_evenly(cluster: Placement, topology: PlannedTopology, workers: Workers, allowed: int) -> int:
    """Moves each worker, whole, to the supervisor that has the fewest of its topology's executors."""
    moved = 0
    for worker in workers:
        if moved < allowed and topology.allows(worker.contents.counts):
            room = trusted_room(cluster, topology)
            supervisors = np.lexsort((-room.cpu, executors_held(room)))
            candidates = supervisors[~room.excluded[supervisors]].tolist()
            target = next((s for s in candidates if room.on(s).copies(worker.contents, 1)), None)
            if target is not None:
                _replace(cluster, topology, [worker], [PlacedWorker(target, worker.contents)])
                moved += 1
    return moved


def _regroup(cluster: Placement, topology: PlannedTopology, workers: Workers, allowed: int) -> int:
    """A worker that breaks its topology's rules, as after a lower `max_heap`, cannot move as it is."""
    moved = 0
    for worker in workers:
        if moved < allowed and not topology.entry.invalid and not topology.allows(worker.contents.counts):
            new = place(trusted_room(cluster, topology), dict(sorted(worker.contents.counts.items())))
            if new:
                _replace(cluster, topology, [worker], new)
                moved += 1
    return moved


def _replace(cluster: Placement, topology: PlannedTopology, gone: Workers, new: Workers) -> None:
    kept = without(cluster.workers[topology], gone)
    cluster.assign(topology, kept + new, complete=topology not in cluster.incomplete)
    cluster.claimed.update({worker.supervisor: topology for worker in new})


def _nearest_and_tightest(room: Room) -> Ints:
    table = room.table
    staying = ints(worker.supervisor for worker in room.existing if not table.draining[worker.supervisor])
    own_in_rack = np.bincount(table.rack[staying], minlength=len(table.rack_starts))[table.rack]
    tier = tiers(room, None)
    supervisors = np.lexsort((room.cpu, -own_in_rack, np.zeros_like(own_in_rack) if tier is None else tier))
    return supervisors[(room.slots[supervisors] > 0) & ~room.excluded[supervisors]]
