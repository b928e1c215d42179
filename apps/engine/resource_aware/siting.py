"""Which nodes a topology tries, and in what sequence."""

from collections.abc import Iterator

import numpy as np

from apps.engine.resource_aware.grid import Floats, Ints, Mask, ints
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.workload import Counts, summed

FAVORED, EQUIPPED, ORDINARY, RARE, UNFAVORED, SUSPECT = range(6)
# Packing wastes some room, so a rack must have a little more than the topology asks for.
MARGIN = 1.08


def tiers(room: Room, trusted: Mask | None) -> Ints | None:
    """Each node's tier, lowest tried first, or None if all are alike."""
    grid, topology = room.grid, room.work.topology
    if not (grid.rare or topology.favored_hosts or topology.unfavored_hosts or trusted is not None):
        return None
    tier = np.full(grid.size, ORDINARY)
    needed = np.zeros(grid.size, dtype=np.int64)
    for name in {name for needs in room.work.generic.values() for name in needs} & grid.rare.keys():
        needed[grid.rare[name]] += 1
    tier[grid.rarities > 0] = RARE
    tier[needed > 0] = EQUIPPED
    if topology.unfavored_hosts:
        tier[grid.on_hosts(topology.unfavored_hosts)] = UNFAVORED
    if topology.favored_hosts:
        tier[grid.on_hosts(topology.favored_hosts)] = FAVORED
    if trusted is not None:
        tier[~trusted] = SUSPECT
    return tier


def portions(room: Room, missing: Counts) -> Floats:
    """How many times each node could hold all of these executors, if they were a liquid."""
    cpu, memory, slots = room.work.least_charge(missing)
    portion = room.slots / slots
    if cpu:
        portion = np.minimum(portion, room.cpu / float(cpu))
    if memory:
        portion = np.minimum(portion, room.memory / float(memory))
    for name, amount in summed(room.work.generic, missing).items():
        if name not in room.grid.rare:  # a node without a rare resource can still hold other components
            portion = np.minimum(portion, room.grid.generic(room.free, name) / float(amount))
    least_cpu, least_memory = (
        min(map(needs.__getitem__, missing)) for needs in (room.work.cpu, room.work.memory)
    )
    holds_one = room.usable & (room.cpu >= least_cpu) & (room.memory >= least_memory)
    return np.where(holds_one, np.maximum(portion, 1e-12), 0)


def nearest_first(room: Room, missing: Counts, tier: Ints | None) -> Iterator[Ints]:
    """Runs of nodes: rack by rack within each tier, and the roomiest host of a rack first."""
    grid = room.grid
    portion = portions(room, missing)
    if tier is None:
        yield from _by_rack(room, portion)
        return
    for level in np.flatnonzero(np.bincount(tier[room.usable])).tolist():
        if level == SUSPECT:  # as few hosts as it takes, in any rack
            yield _roomiest(room, portion * (tier == level), 0, grid.size)
        else:
            yield from _by_rack(room, portion * (tier == level))


def _by_rack(room: Room, portion: Floats) -> Iterator[Ints]:
    grid = room.grid
    sums = np.add.reduceat(portion, grid.rack_starts)
    largest = np.minimum(np.maximum.reduceat(portion, grid.rack_starts), 1)
    own = np.bincount(grid.rack[ints(seat.node for seat in room.held)], minlength=len(sums))
    # Of the racks that hold it all, the fullest with the largest nodes; otherwise the emptiest.
    holds = sums >= MARGIN
    sequence = np.lexsort((np.where(holds, sums, -sums), -largest * holds, ~holds, -own))
    for rack in sequence[sums[sequence] > 0].tolist():
        yield _roomiest(room, portion, grid.rack_bounds[rack], grid.rack_bounds[rack + 1])


def _roomiest(room: Room, portion: Floats, start: int, end: int) -> Ints:
    nodes = portion[start:end].nonzero()[0] + start
    if not room.grid.shares_hosts:
        return nodes[np.argsort(-portion[nodes], kind="stable")]
    _, host = np.unique(room.grid.host[nodes], return_inverse=True)
    return nodes[np.lexsort((-portion[nodes], host, -np.bincount(host, portion[nodes])[host]))]
