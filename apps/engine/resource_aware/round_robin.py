"""Deals a round-robin topology's executors evenly over the supervisors that it may use."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from apps.engine.resource_aware import ackers
from apps.engine.resource_aware.filling import add_first_fit, split_all
from apps.engine.resource_aware.preference import SUSPECT, copies_that_fit
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisor_room import NewWorker, SupervisorRoom
from apps.engine.resource_aware.supervisors import Ints
from apps.engine.resource_aware.topology import Counts, PlacedWorker, Workers, executors_of


def deal(room: Room, missing: Counts, tier: Ints | None) -> Workers | None:
    """All of the executors or none.

    It uses its own supervisors and as many vacant ones as it may. Of those that are suspect, or that later
    topologies would have to leave, it takes as few as will do.
    """
    copies, size = copies_that_fit(room, missing), room.table.size
    tier = np.zeros(size, dtype=np.int64) if tier is None else tier
    in_the_way = np.zeros(size, dtype=np.int64) if room.others_now is None else room.others_now
    in_the_way = in_the_way * (room.own_counts == 0)
    ranked = np.lexsort((-copies, tier, in_the_way))
    ranked = ranked[copies[ranked] > 0]
    is_own, is_costly = room.own_counts[ranked] > 0, (in_the_way[ranked] > 0) | (tier[ranked] == SUSPECT)
    most = size if room.more_supervisors is None else room.more_supervisors
    vacant, costly = ranked[~is_own & ~is_costly], ranked[is_costly]

    def with_costly(count: int) -> Workers | None:
        supervisors = np.concatenate([ranked[is_own & ~is_costly], costly[:count], vacant])
        is_new = room.own_counts[supervisors] == 0
        return _deal_over(room, missing, supervisors[~is_new | (is_new.cumsum() <= most)])

    if workers := with_costly(0):
        return workers
    least = bisect_left(range(len(costly)), True, 1, key=lambda count: bool(with_costly(count)))
    return with_costly(least) if len(costly) else None


def _deal_over(room: Room, missing: Counts, supervisors: Ints) -> Workers | None:
    """Evens out each component. Its odd executors go to the supervisors with the fewest in all."""
    topology = room.topology
    dealt: dict[int, tuple[SupervisorRoom, list[NewWorker]]] = {}
    totals = executors_held(room)
    for c in topology.largest_first(missing):
        held, left, with_room = executors_held(room, c), missing[c], supervisors
        while left:
            if not with_room.size:
                return None
            full = []
            for supervisor, share in _next_shares(with_room, held, totals, left):
                its_room, workers = dealt.get(supervisor) or (room.on(supervisor), [])
                dealt[supervisor] = its_room, workers
                count = add_first_fit(its_room, workers, c, share)
                held[supervisor] += count
                totals[supervisor] += count
                left -= count
                if count < share:
                    full.append(supervisor)
            with_room = with_room[~np.isin(with_room, full)]
    return [worker for s, (_, workers) in dealt.items() if workers for worker in _regrouped(room, s, workers)]


def _next_shares(supervisors: Ints, held: Ints, totals: Ints, left: int) -> Iterator[tuple[int, int]]:
    """Raises the supervisors that hold the fewest of a component, at most to the level of the next."""
    levels = held[supervisors]
    lowest = supervisors[levels == levels.min()]
    gap = int((levels - levels.min()).min(where=levels > levels.min(), initial=left))
    share = max(1, min(gap, left // len(lowest)))
    for supervisor in lowest[np.argsort(totals[lowest], kind="stable")][:left].tolist():
        yield supervisor, share


def executors_held(room: Room, c: int | None = None) -> Ints:
    """The topology's executors on each supervisor: those of one component, or all."""
    held = np.zeros(room.table.size, dtype=np.int64)
    for worker in room.existing:
        counts = worker.contents.counts
        held[worker.supervisor] += sum(counts.values()) if c is None else counts.get(c, 0)
    return held


def _regrouped(room: Room, supervisor: int, workers: list[NewWorker]) -> Workers:
    """One supervisor's executors with neighbours together and ackers spread, if they still fit that way."""
    topology = room.topology
    contents = [topology.contents(worker.counts) for worker in workers]
    if len(contents) > 1:
        counts = topology.along_streams(executors_of(contents))
        acker_quota = ackers.quota(room, counts) if topology.binds_ackers else 0
        contents = split_all(room.on(supervisor), counts, acker_quota) or contents
    return ackers.even_out(room, [PlacedWorker(supervisor, each) for each in contents])
