"""Which supervisors a topology tries, and in what sequence."""

from collections.abc import Iterator

import numpy as np

from apps.engine.resource_aware.grouping import LARGE
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import Floats, Ints, Mask, ints
from apps.engine.resource_aware.topology import Counts, summed

FAVORED, RARE_NEEDED, ORDINARY, RARE_UNNEEDED, UNFAVORED, SUSPECT = range(6)
# Packing wastes some room, so a rack must have a little more than the topology asks for.
MARGIN = 1.08


def tiers(room: Room, trusted: Mask | None) -> Ints | None:
    """Each supervisor's tier, lowest tried first, or None if all are alike."""
    table, spec = room.table, room.topology.spec
    if not (table.rare or spec.favored_hosts or spec.unfavored_hosts or trusted is not None):
        return None
    tier = np.full(table.size, ORDINARY)
    needed = np.zeros(table.size, dtype=np.int64)
    for name in {name for needs in room.topology.generic.values() for name in needs} & table.rare.keys():
        needed[table.rare[name]] += 1
    tier[table.rare_count > 0] = RARE_UNNEEDED
    tier[needed > 0] = RARE_NEEDED
    if spec.unfavored_hosts:
        tier[table.on_hosts(spec.unfavored_hosts)] = UNFAVORED
    if spec.favored_hosts:
        tier[table.on_hosts(spec.favored_hosts)] = FAVORED
    if trusted is not None:
        tier[~trusted] = SUSPECT
    return tier


def copies_that_fit(room: Room, missing: Counts) -> Floats:
    """For each supervisor, its room ÷ what these executors need in all. 0.5 means half of them.

    It is an upper bound, since it ignores that an executor cannot be split.
    """
    cpu, memory, slots = room.topology.least_charge(missing)
    copies = room.slots / slots
    if cpu:
        copies = np.minimum(copies, room.cpu / float(cpu))
    if memory:
        copies = np.minimum(copies, room.memory / float(memory))
    for name, amount in summed(room.topology.generic, missing).items():
        if name not in room.table.rare:  # without a rare one, it can still hold other components
            copies = np.minimum(copies, room.table.generic(room.free, name) / float(amount))
    least_cpu = min(map(room.topology.cpu.__getitem__, missing))
    least_memory = min(map(room.topology.memory.__getitem__, missing))
    holds_one = room.usable & (room.cpu >= least_cpu) & (room.memory >= least_memory)
    return np.where(holds_one, np.maximum(copies, 1e-12), 0)


def nearest_first(room: Room, missing: Counts, tier: Ints | None, acker_quota: int = 0) -> Iterator[Ints]:
    """Runs of supervisors: rack by rack within each tier, and the roomiest host of a rack first."""
    table = room.table
    copies = copies_that_fit(room, missing)
    places = _places_for_large(room, missing, acker_quota)
    if tier is None:
        yield from _by_rack(room, copies, places)
        return
    for level in np.flatnonzero(np.bincount(tier[room.usable])).tolist():
        if level == SUSPECT:  # as few hosts as it takes, in any rack
            yield _roomiest(room, copies * (tier == level), 0, table.size)
        else:
            yield from _by_rack(room, copies * (tier == level), places)


def _places_for_large(room: Room, missing: Counts, acker_quota: int) -> Ints | None:
    """If large executors are most of the topology, how many each supervisor holds with their ackers."""
    topology = room.topology
    c = max(missing, key=topology.cpu.__getitem__)
    cpu, memory, _ = topology.totals({c: 1, topology.acker: acker_quota} if acker_quota else {c: 1})
    is_most = 2 * topology.cpu[c] * missing[c] > topology.totals(missing)[0]
    if not is_most or cpu <= LARGE * room.table.largest[0]:
        return None
    return np.minimum(room.cpu // cpu, room.memory // max(memory, 1))


def _by_rack(room: Room, copies: Floats, places: Ints | None) -> Iterator[Ints]:
    table = room.table
    sums = np.add.reduceat(copies, table.rack_starts)
    largest = np.minimum(np.maximum.reduceat(copies, table.rack_starts), 1)
    own = np.bincount(table.rack[ints(worker.supervisor for worker in room.existing)], minlength=len(sums))
    # Of the racks that hold it all, the fullest with the largest supervisors; otherwise the emptiest.
    holds = sums >= MARGIN
    if places is None or holds.any():
        sequence = np.lexsort((np.where(holds, sums, -sums), -largest * holds, ~holds, -own))
    else:  # of racks that hold as many large executors, the fullest, which leaves whole hosts to others
        sequence = np.lexsort((sums, -np.add.reduceat(places * (copies > 0), table.rack_starts), -own))
    for rack in sequence[sums[sequence] > 0].tolist():
        yield _roomiest(room, copies, table.rack_bounds[rack], table.rack_bounds[rack + 1])


def _roomiest(room: Room, copies: Floats, start: int, end: int) -> Ints:
    supervisors = copies[start:end].nonzero()[0] + start
    if not room.table.shares_hosts:
        return supervisors[np.argsort(-copies[supervisors], kind="stable")]
    _, host = np.unique(room.table.host[supervisors], return_inverse=True)
    whole_host = np.bincount(host, copies[supervisors])[host]
    return supervisors[np.lexsort((-copies[supervisors], host, -whole_host))]
