"""Places a topology's missing executors in a given room. Nothing here changes the cluster."""

from collections.abc import Iterable, Iterator

import numpy as np

from apps.engine.resource_aware.filling import CloseFiller, Filler, fill_largest_first, split
from apps.engine.resource_aware.grid import Ints, Mask
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.site import Site
from apps.engine.resource_aware.siting import SUSPECT, nearest_first, tiers
from apps.engine.resource_aware.workload import CEILING, Counts, Seat, Shape, executors_of, take, times_within

Packed = tuple[list[Seat], Counts]  # the new workers, and the executors that found no place
# A topology of more workers than this is not worth trying on a single node first.
FEW_WORKERS = 16
BLOCK = 4096  # nodes


def place(room: Room, missing: Counts, trusted: Mask | None = None) -> list[Seat] | None:
    """All of the executors or none. Nodes outside `trusted` are tried last."""
    if room.work.outgrows(room.grid.largest, missing):
        return None
    tier = tiers(room, trusted)
    if seats := _on_one_node(room, missing, tier):
        return seats
    if not room.might_hold(missing):
        return None
    for seats, left in _packings(room, missing, tier):
        if not left:
            return seats
    return None


def place_some(room: Room, missing: Counts, trusted: Mask | None = None) -> Packed:
    return _closely(room, missing, tiers(room, trusted))


def first_fit(room: Room, missing: Counts, tier: Ints | None = None) -> Packed:
    """Supervisors by id, largest component first: the floor that packing must never fall below."""
    nodes = room.grid.by_id[room.usable[room.grid.by_id]]
    if tier is not None:
        nodes = nodes[np.argsort(tier[nodes], kind="stable")]
    return _pour(room, {c: missing[c] for c in room.work.largest_first(missing)}, [nodes], fill_largest_first)


def _packings(room: Room, missing: Counts, tier: Ints | None) -> Iterator[Packed]:
    yield _closely(room, missing, tier)
    if tier is not None:
        yield first_fit(room, missing, tier)
    yield first_fit(room, missing)


def _closely(room: Room, missing: Counts, tier: Ints | None) -> Packed:
    if not room.usable.any():
        return [], missing
    return _pour(room, room.work.along_streams(missing), nearest_first(room, missing, tier), CloseFiller())


def _on_one_node(room: Room, missing: Counts, tier: Ints | None) -> list[Seat] | None:
    """The tightest node that holds it all, which leaves the large holes to those who need them."""
    work = room.work
    if room.held or work.has_node_rules:
        return None
    cpu, memory, slots = work.least_charge(missing)
    if slots > FEW_WORKERS or max(cpu, memory) >= CEILING:
        return None
    best_tier = None if tier is None else tier.min(where=room.usable, initial=SUSPECT)
    shapes: list[Shape] = []
    for block in _blocks(room):
        cpus = room.cpu[block]
        fits = (cpus >= cpu) & (room.memory[block] >= memory) & ~room.shut[block]
        if tier is not None:
            fits &= tier[block] == best_tier
        if not shapes and fits.any():
            left = missing.copy() if slots == 1 else work.along_streams(missing)
            shapes = split(Site(work, CEILING, CEILING, 2 * FEW_WORKERS), left)
            if left:
                return None
            cpu = sum(shape.cpu for shape in shapes)
        nodes = (fits & (cpus >= cpu) & (room.slots[block] >= len(shapes))).nonzero()[0]
        if nodes.size:
            node = block.start + int(nodes[cpus[nodes].argmin()])
            return [Seat(node, shape) for shape in shapes]
    return None


def _blocks(room: Room) -> Iterator[slice]:
    """A small topology searches a huge cluster a part at a time, each from another part onwards."""
    count = -(-room.grid.size // BLOCK)
    for turn in range(count):
        start = (room.work.rank + turn) % count * BLOCK
        yield slice(start, start + BLOCK)


def _pour(room: Room, missing: Counts, runs: Iterable[Ints], fill: Filler) -> Packed:
    """Fills node after node. A node like an earlier one gets the same workers, while executors last."""
    seats: list[Seat] = []
    patterns: dict[object, tuple[list[Shape], Counts]] = {}
    for node in _worth_trying(room, missing, runs, seats):
        site = room.site(node)
        key = site.key()
        shapes, counts = patterns.get(key, (None, {}))
        if shapes is None or (counts and not times_within(missing, counts)):
            shapes = fill(site, missing)
            patterns[key] = shapes, executors_of(shapes)
        else:
            take(missing, counts)
        seats += [Seat(node, shape) for shape in shapes]
        if not missing:
            break
    return seats, missing


def _worth_trying(room: Room, missing: Counts, runs: Iterable[Ints], seats: list[Seat]) -> Iterator[int]:
    """The nodes of the runs. After some that took nothing, those too small for what is left are dropped."""
    hopeful: Mask | None = None
    misses, patience = 0, 8
    for run in runs:
        nodes = run if hopeful is None else run[hopeful[run]]
        while nodes.size:
            batch, nodes = nodes[:32].tolist(), nodes[32:]
            for node in batch:
                if hopeful is None or hopeful[node]:
                    placed = len(seats)
                    yield node
                    misses += placed == len(seats)
                if misses >= patience:
                    hopeful = _holds_any(room, missing)
                    misses, patience, nodes = 0, patience * 2, nodes[hopeful[nodes]]


def _holds_any(room: Room, missing: Counts) -> Mask:
    work = room.work
    if work.has_node_rules and len(missing) <= 8:
        return np.array(sum(map(room.places, missing)), dtype=bool)
    holds = np.zeros(room.grid.size, dtype=bool)
    least_memory = CEILING
    for cpu, memory in sorted({(work.cpu[c], work.memory[c]) for c in missing}):
        if memory < least_memory:
            least_memory = memory
            holds |= (room.cpu >= cpu) & (room.memory >= memory)
    return holds
