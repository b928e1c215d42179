"""When the missing executors cannot fit around a topology's own workers, restarts a few of those."""

from collections.abc import Iterator

from apps.engine.collecting import grouped
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.search import LaterTopologies, RoomSearch
from apps.engine.resource_aware.supervisors import Ints
from apps.engine.resource_aware.topology import Workers, stable_order, without
from apps.engine.resource_aware.turn import Turn


def restart_some(turn: Turn, later: LaterTopologies) -> tuple[Workers, Workers] | None:
    """The workers to keep and the new ones.

    Tries ever larger sets of workers to restart, until a search places their executors with the missing ones.
    """
    cluster, topology, pinned = turn.cluster, turn.topology, turn.pinned()
    existing = cluster.workers[topology]
    movable = sorted(without(existing, pinned), key=stable_order)
    if not movable or not turn.room(pinned).might_hold(topology.missing(pinned)):
        return None
    for restarted in _sets_to_restart(turn.room(existing), movable, cluster.free_room(topology).cpu):
        kept = without(existing, restarted)
        if new := RoomSearch(turn, later, kept).run():
            return kept, new
    return None


def _sets_to_restart(room: Room, movable: Workers, idle_cpu: Ints) -> Iterator[Workers]:
    """Sets of workers to restart. The first open just enough places, where others have least to move."""
    topology = room.topology
    missing = topology.missing(room.existing)
    short_of_places = room.short_of_places(missing)
    c = topology.largest_first(missing)[0] if short_of_places is None else short_of_places
    openings = sorted(_openings(room, movable, c), key=lambda ws: (len(ws), -idle_cpu[ws[0].supervisor]))
    lacking = max(1, missing[c] - int(room.places(c).sum()))
    for count in sorted({min(int(lacking * more), len(openings)) for more in (1, 1.25, 2, 4)} - {0}):
        yield [worker for opening in openings[:count] for worker in opening]
    smallest = sorted(movable, key=lambda worker: (worker.contents.cpu, worker.contents.memory))
    count = max(1, len(movable) // 8)
    while count < len(movable):
        yield smallest[:count]
        count *= 2
    yield movable


def _openings(room: Room, movable: Workers, c: int) -> Iterator[Workers]:
    """Groups of workers, each of which leaves a place for one more executor of the component."""
    topology = room.topology
    others = [worker for worker in movable if worker.contents.counts.keys() != {c}]

    def places(cpu: int, memory: int, slots: int) -> int:
        most = slots * topology.per_worker(c) * (cpu >= topology.min_cpu)
        if topology.cpu[c]:
            most = min(most, cpu // topology.cpu[c])
        return min(most, memory // (topology.memory[c] or 1))

    for supervisor, workers in grouped(others, lambda worker: worker.supervisor).items():
        cpu, memory, slots = (cells.item(supervisor) for cells in (room.cpu, room.memory, room.slots))
        had, group = max(0, places(cpu, memory, slots)), []
        workers.sort(key=lambda w: (c in w.contents.counts, -w.contents.cpu, -w.contents.memory))
        for worker in workers:
            had += worker.contents.counts.get(c, 0)  # these need their places back
            cpu, memory, slots = cpu + worker.contents.cpu, memory + worker.contents.memory, slots + 1
            group.append(worker)
            if places(cpu, memory, slots) > had:
                yield group
                had, group = places(cpu, memory, slots), []
