"""Spreads a topology's ackers over its new workers, so that its acks do not all pass through a few.

Packing binds a quota of ackers to each new worker, as Storm does, which keeps room for them. The quota
rests on an estimate of the workers, so once those are known the ackers are dealt again.
"""

from bisect import bisect_left
from math import gcd

from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisor_room import NewWorker, SupervisorRoom
from apps.engine.resource_aware.topology import (
    NO_ACKER,
    Counts,
    PlacedWorker,
    PlannedTopology,
    WorkerContents,
    Workers,
)


def quota(room: Room, missing: Counts) -> int:
    """The fewest ackers for each worker that leave none over. 0 if no executor can share with one."""
    topology, acker = room.topology, room.topology.acker
    if acker not in missing or topology.one_component:
        return 0
    beside_one = topology.max_heap - topology.heap[acker]
    sharing = {c: n for c, n in missing.items() if c != acker and topology.heap[c] <= beside_one}
    if not sharing:
        return 0
    cpu, memory, heap = topology.totals(sharing)
    most_cpu, most_memory = room.table.largest
    least_supervisors = max(1, cpu // max(most_cpu, 1), memory // max(most_memory, 1))

    def is_enough(each: int) -> bool:
        heap_left = max(1, topology.max_heap - each * topology.heap[acker])
        one_to_a_worker = sum(n for c, n in sharing.items() if 2 * topology.heap[c] > heap_left)
        return each * max(least_supervisors, one_to_a_worker, -(-heap // heap_left)) >= missing[acker]

    return bisect_left(range(missing[acker]), True, 1, key=is_enough)


def heap_beside(topology: PlannedTopology, executors: Counts, each: int) -> int:
    """The heap that these executors can use in a worker with this many ackers."""
    heaps = [topology.heap[c] for c in executors] if each else []
    if not any(heaps):
        return topology.max_heap
    left = topology.max_heap - each * topology.heap[topology.acker]
    return max(left - left % gcd(*heaps), *heaps)


def bind(worker: NewWorker, executors: Counts, wanted: int) -> int:
    """Starts an empty worker with as many of the wanted ackers as leave room for one of the executors."""
    topology, room, acker = worker.topology, worker.room, worker.topology.acker
    wanted, most = worker.fit(acker, wanted), 0
    for c in executors:
        if most == wanted:
            break
        count = wanted
        for has, each in zip(worker.budget(), (topology.cpu, topology.memory, topology.heap), strict=True):
            if each[c] + count * each[acker] > has:
                count = (has - each[c]) // each[acker] if each[acker] else 0
        if count > most and (topology.unconstrained or _can_start(room, {c: 1, acker: count})):
            most = count
    if most:
        worker.add(acker, most)
    return most


def _can_start(room: SupervisorRoom, counts: Counts) -> bool:
    return room.topology.allows(counts) and bool(room.copies(room.topology.contents(counts), 1))


def to_reserve(topology: PlannedTopology, missing: Counts, each: int) -> int:
    """The ackers to keep room for. With several for each worker, the first must not use them all up."""
    return missing[topology.acker] if each == 1 else each * sum(missing.values())


def even_out(room: Room, workers: Workers) -> Workers:
    """The same executors with the ackers dealt evenly, if there is room for that."""
    acker = room.topology.acker
    if acker == NO_ACKER or room.topology.one_component:
        return workers
    dealt, left = deal(room, workers, sum(worker.contents.counts.get(acker, 0) for worker in workers))
    return workers if left else dealt


def deal(room: Room, workers: Workers, ackers: int) -> tuple[Workers, int]:
    """The new workers with this many ackers in place of theirs, and how many found no room.

    A worker of ackers alone stays only for those that fit in no other.
    """
    topology, acker = room.topology, room.topology.acker
    held = [worker.contents.counts.get(acker, 0) for worker in workers]
    alone = [w.supervisor for w in workers if len(w.contents.counts) == 1 and acker in w.contents.counts]
    if not alone and sum(held) == ackers and max(held, default=0) <= -(-ackers // max(len(held), 1)):
        return workers, 0
    rooms = {supervisor: room.on(supervisor) for supervisor in {worker.supervisor for worker in workers}}
    rebuilt = [
        (worker.supervisor, _without_ackers(rooms[worker.supervisor], worker.contents.counts))
        for worker in workers
        if worker.contents.counts.keys() != {acker}
    ]
    left = _add_evenly([worker for _, worker in rebuilt], ackers)
    for supervisor in alone:
        worker = NewWorker(rooms[supervisor])
        if worker.room.is_open() and (count := worker.fit(acker, left)):
            worker.add(acker, count)
            rebuilt.append((supervisor, worker))
            left -= count
    alike: dict[object, WorkerContents] = {}
    dealt = []
    for supervisor, worker in rebuilt:
        key = tuple(worker.counts.items())
        contents = alike.get(key) or alike.setdefault(key, topology.contents(worker.counts))
        dealt.append(PlacedWorker(supervisor, contents))
    return dealt, left


def _without_ackers(room: SupervisorRoom, counts: Counts) -> NewWorker:
    worker = NewWorker(room)
    for c, n in counts.items():
        if c != room.topology.acker:
            worker.add(c, n)
    return worker


def _add_evenly(workers: list[NewWorker], ackers: int) -> int:
    """Gives every worker as many as the others, while it has room. Says how many are left over."""
    while ackers and workers:
        each, with_room = max(1, ackers // len(workers)), []
        for worker in workers:
            if ackers and (count := worker.fit(worker.topology.acker, each)):
                worker.add(worker.topology.acker, count)
                ackers -= count
                with_room.append(worker)
        workers = with_room
    return ackers
