"""Places a topology's missing executors in a given room. Nothing here changes the cluster."""

from collections.abc import Iterable, Iterator, Set

import numpy as np

from apps.engine.resource_aware import ackers, round_robin
from apps.engine.resource_aware.filling import CloseFiller, Filler, fill_largest_first, split_all
from apps.engine.resource_aware.placement import room_after
from apps.engine.resource_aware.preference import SUSPECT, nearest_first, tiers
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisor_room import SupervisorRoom
from apps.engine.resource_aware.supervisors import Ints, Mask
from apps.engine.resource_aware.topology import (
    CEILING,
    Counts,
    PlacedWorker,
    WorkerContents,
    Workers,
    executors_of,
    take,
    times_within,
)

Packed = tuple[Workers, Counts]  # the new workers, and the executors that found no place
# A topology of more workers than this is not worth trying on a single supervisor first.
FEW_WORKERS = 16
BLOCK = 4096  # supervisors


def place(room: Room, missing: Counts, trusted: Mask | None = None) -> Workers | None:
    """All of the executors or none. Supervisors outside `trusted` are tried last.

    Try a single supervisor, and give up if the bound rules the room out. Then fill supervisors rack by
    rack with connected executors together. If that leaves some over, try it with no ackers bound to
    workers, and then plain first fit.
    """
    if room.topology.exceeds(room.table.largest, missing):
        return None
    tier = tiers(room, trusted)
    if workers := _on_one_supervisor(room, missing, tier):
        return ackers.even_out(room, workers)
    if not room.might_hold(missing):
        return None
    for workers, left in _packings(room, missing, tier):
        if not left:
            return workers
    return None


def place_some(room: Room, missing: Counts, trusted: Mask | None = None) -> Packed:
    return next(_packings(room, missing, tiers(room, trusted)))


def first_fit(room: Room, missing: Counts, tier: Ints | None = None) -> Packed:
    """Supervisors by id, largest component first: packing must never do worse than this."""
    supervisors = room.table.by_id[room.usable[room.table.by_id]]
    if tier is not None:
        supervisors = supervisors[np.argsort(tier[supervisors], kind="stable")]
    largest_first = {c: missing[c] for c in room.topology.largest_first(missing)}
    return _fill_in_turn(room, largest_first, [supervisors], fill_largest_first)


def _packings(room: Room, missing: Counts, tier: Ints | None) -> Iterator[Packed]:
    """The best packing first."""
    topology = room.topology
    acker_quota = ackers.quota(room, missing) if room.usable.any() and not topology.round_robin else 0
    if acker_quota and topology.binds_ackers:
        yield _with_bound_ackers(room, missing, tier, acker_quota)
    if topology.round_robin:
        workers = round_robin.deal(room, missing, tier)
        yield (workers, {}) if workers else ([], missing)
    else:
        yield _evened(room, *_closely(room, missing, tier))
    if tier is not None:
        yield _evened(room, *first_fit(room, missing, tier))
    yield _evened(room, *first_fit(room, missing))
    if acker_quota and not topology.binds_ackers:  # so that both ways place the same topologies
        yield _with_bound_ackers(room, missing, tier, acker_quota)


def _evened(room: Room, workers: Workers, left: Counts) -> Packed:
    return workers if left else ackers.even_out(room, workers), left


def _with_bound_ackers(room: Room, missing: Counts, tier: Ints | None, acker_quota: int) -> Packed:
    """Packs again if the workers turn out to need a lower quota. Ackers left over get their own workers."""
    workers, left = _bind_and_deal(room, missing, tier, acker_quota)
    acker = room.topology.acker
    sharing = sum(acker in worker.contents.counts for worker in workers)
    if sharing and (lower := -(-missing[acker] // sharing)) < acker_quota:
        again = _bind_and_deal(room, missing, tier, lower)
        if sum(again[1].values()) <= sum(left.values()):
            workers, left = again
    if left.keys() == {acker}:
        more, left = _closely(room_after(room, workers), left, tier)
        workers += more
    return workers, left


def _bind_and_deal(room: Room, missing: Counts, tier: Ints | None, acker_quota: int) -> Packed:
    topology, acker = room.topology, room.topology.acker
    reserved = topology.along_streams(missing | {acker: ackers.to_reserve(topology, missing, acker_quota)})
    runs = nearest_first(room, missing, tier, acker_quota)
    workers, left = _fill_in_turn(room, reserved, runs, CloseFiller(acker_quota), optional={acker})
    workers, over = ackers.deal(room, workers, missing[acker])
    return workers, {c: n for c, n in (left | {acker: over}).items() if n}


def _closely(room: Room, missing: Counts, tier: Ints | None) -> Packed:
    if not room.usable.any():
        return [], missing
    runs = nearest_first(room, missing, tier)
    return _fill_in_turn(room, room.topology.along_streams(missing), runs, CloseFiller())


def _on_one_supervisor(room: Room, missing: Counts, tier: Ints | None) -> Workers | None:
    """The tightest supervisor that holds it all, which leaves the emptier ones to large topologies."""
    topology = room.topology
    if room.existing or topology.has_supervisor_rules or topology.round_robin:
        return None
    cpu, memory, slots = topology.least_charge(missing)
    if slots > FEW_WORKERS or max(cpu, memory) >= CEILING:
        return None
    best_tier = None if tier is None else tier.min(where=room.usable, initial=SUSPECT)
    workers: list[WorkerContents] = []
    for block in _blocks(room):
        cpus = room.cpu[block]
        fits = (cpus >= cpu) & (room.memory[block] >= memory) & ~room.excluded[block]
        if tier is not None:
            fits &= tier[block] == best_tier
        if not workers and fits.any():
            counts = missing if slots == 1 else topology.along_streams(missing)
            acker_quota = ackers.quota(room, missing) if slots > 1 and topology.binds_ackers else 0
            unlimited = SupervisorRoom(topology, CEILING, CEILING, 2 * FEW_WORKERS)
            if not (workers := split_all(unlimited, counts, acker_quota)):
                return None
            cpu = sum(contents.cpu for contents in workers)
        supervisors = (fits & (cpus >= cpu) & (room.slots[block] >= len(workers))).nonzero()[0]
        if supervisors.size:
            supervisor = block.start + int(supervisors[cpus[supervisors].argmin()])
            return [PlacedWorker(supervisor, contents) for contents in workers]
    return None


def _blocks(room: Room) -> Iterator[slice]:
    """A small topology searches a huge cluster a part at a time, each from another part onwards."""
    count = -(-room.table.size // BLOCK)
    for turn in range(count):
        start = (room.topology.rank + turn) % count * BLOCK
        yield slice(start, start + BLOCK)


def _fill_in_turn(
    room: Room, missing: Counts, runs: Iterable[Ints], fill: Filler, optional: Set[int] = frozenset()
) -> Packed:
    """Fills each supervisor. One like an earlier one gets the same workers, while executors last.

    It ends once only `optional` components are missing.
    """
    workers: Workers = []
    patterns: dict[object, tuple[list[WorkerContents], Counts]] = {}
    more = room.more_supervisors
    for supervisor in _worth_trying(room, missing, runs, workers):
        if more == 0 and not room.own_counts[supervisor]:
            continue
        its_room = room.on(supervisor)
        key = its_room.key()
        pattern, counts = patterns.get(key, (None, {}))
        if pattern is None or (counts and not times_within(missing, counts)):
            pattern = fill(its_room, missing)
            patterns[key] = pattern, executors_of(pattern)
        else:
            take(missing, counts)
        workers += [PlacedWorker(supervisor, contents) for contents in pattern]
        if more and pattern and not room.own_counts[supervisor]:
            more -= 1
        if missing.keys() <= optional:
            break
    return workers, missing


def _worth_trying(room: Room, missing: Counts, runs: Iterable[Ints], workers: Workers) -> Iterator[int]:
    """The runs' supervisors. After some took nothing, those too small for what is left are dropped."""
    large_enough: Mask | None = None
    misses, miss_limit = 0, 8
    for run in runs:
        supervisors = run if large_enough is None else run[large_enough[run]]
        while supervisors.size:
            batch, supervisors = supervisors[:32].tolist(), supervisors[32:]
            for supervisor in batch:
                if large_enough is None or large_enough[supervisor]:
                    placed = len(workers)
                    yield supervisor
                    misses += placed == len(workers)
                if misses >= miss_limit:
                    large_enough = _holds_any(room, missing)
                    supervisors = supervisors[large_enough[supervisors]]
                    misses, miss_limit = 0, miss_limit * 2


def _holds_any(room: Room, missing: Counts) -> Mask:
    topology = room.topology
    if topology.has_supervisor_rules and len(missing) <= 8:
        return np.array(sum(map(room.places, missing)), dtype=bool)
    holds = np.zeros(room.table.size, dtype=bool)
    least_memory = CEILING
    for cpu, memory in sorted({(topology.cpu[c], topology.memory[c]) for c in missing}):
        if memory < least_memory:
            least_memory = memory
            holds |= (room.cpu >= cpu) & (room.memory >= memory)
    return holds
