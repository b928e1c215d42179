"""When the missing executors cannot fit around a topology's own workers, restarts a few of those."""

from collections.abc import Iterator

from apps.engine.resource_aware.grid import Ints
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.search import Later, Search
from apps.engine.resource_aware.workload import Seat, Workload, standing_order, without


def restart_some(
    cluster: Occupancy, later: Later, firm: Ints, work: Workload
) -> tuple[list[Seat], list[Seat]] | None:
    """The workers to keep and the new ones."""
    held, barred = cluster.seats[work], cluster.grid.barred
    pinned = [seat for seat in held if barred[seat.node]]
    if len(pinned) == len(held) or not cluster.room(work, firm, pinned, barred).might_hold(
        work.missing(pinned)
    ):
        return None
    movable = sorted((seat for seat in held if not barred[seat.node]), key=standing_order)
    for restarted in _ever_more(cluster.room(work, firm, held, barred), movable, cluster.free_room(work).cpu):
        kept = without(held, restarted)
        if new := Search(cluster, later, firm, work, kept).run():
            return kept, new
    return None


def _ever_more(room: Room, movable: list[Seat], idle_cpu: Ints) -> Iterator[list[Seat]]:
    """Sets of workers to restart. The first open just enough places, where others have least to move."""
    work = room.work
    missing = work.missing(room.held)
    cramped = room.cramped(missing)
    c = work.largest_first(missing)[0] if cramped is None else cramped
    openings = sorted(_openings(room, movable, c), key=lambda group: (len(group), -idle_cpu[group[0].node]))
    lacking = max(1, missing[c] - int(room.places(c).sum()))
    for count in sorted({min(int(lacking * more), len(openings)) for more in (1, 1.25, 2, 4)} - {0}):
        yield [seat for opening in openings[:count] for seat in opening]
    smallest = sorted(movable, key=lambda seat: (seat.shape.cpu, seat.shape.memory))
    count = max(1, len(movable) // 8)
    while count < len(movable):
        yield smallest[:count]
        count *= 2
    yield movable


def _openings(room: Room, movable: list[Seat], c: int) -> Iterator[list[Seat]]:
    """Groups of workers, each of which leaves a place for one more executor of the component."""
    work = room.work
    by_node: dict[int, list[Seat]] = {}
    for seat in movable:
        if seat.shape.counts.keys() != {c}:
            by_node.setdefault(seat.node, []).append(seat)

    def places(cpu: int, memory: int, slots: int) -> int:
        most = slots * work.per_worker(c) * (cpu >= work.min_cpu)
        return min(most, cpu // work.cpu[c] if work.cpu[c] else most, memory // (work.memory[c] or 1))

    for node, seats in by_node.items():
        cpu, memory, slots = room.cpu.item(node), room.memory.item(node), room.slots.item(node)
        had, group = max(0, places(cpu, memory, slots)), []
        for seat in sorted(seats, key=lambda s: (c in s.shape.counts, -s.shape.cpu, -s.shape.memory)):
            had += seat.shape.counts.get(c, 0)  # these need their places back
            cpu, memory, slots = cpu + seat.shape.cpu, memory + seat.shape.memory, slots + 1
            group.append(seat)
            if places(cpu, memory, slots) > had:
                yield group
                had, group = places(cpu, memory, slots), []
