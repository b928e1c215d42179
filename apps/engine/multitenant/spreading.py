"""Spreads workers over hosts, and executors over workers."""

import heapq
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate, pairwise

from apps.engine.multitenant.slots import Slot, Slots
from apps.engine.snapshot import Topology, Worker


def spread(slots: Slots, topology: Topology, ports: dict[str, list[int]], count: int) -> list[Slot]:
    """Takes up to `count` of these free ports, each on the host with the fewest of its workers."""
    staying = [supervisor for supervisor, _ in slots.of[topology.id] if supervisor not in slots.draining]
    on_supervisor = Counter(staying)
    on_host = Counter(slots.supervisors[supervisor].host for supervisor in staying)
    queue = [
        (on_supervisor[name] > 0, on_host[slots.supervisors[name].host], turn, name)
        for turn, name in enumerate(ports)
        if ports[name]
    ]
    heapq.heapify(queue)
    chosen: list[Slot] = []
    while queue and len(chosen) < count:
        used, seen, turn, name = queue[0]
        host = slots.supervisors[name].host
        if seen == on_host[host]:  # otherwise another supervisor of its host has had a turn since
            chosen.append((name, ports[name].pop(0)))
            on_host[host] += 1
            used = True
        if ports[name]:
            heapq.heapreplace(queue, (used, on_host[host], turn, name))
        else:
            heapq.heappop(queue)
    return chosen


def most_new_workers(slots: Slots, topology: Topology) -> int:
    """Every worker needs an executor, and those on closed hosts cannot give any up."""
    return slots.missing(topology) + sum(sum(w.executors.values()) - 1 for w in slots.changeable(topology))


def assign_executors(slots: Slots, topology: Topology, new: list[Slot], wanted: int) -> bool:
    """Makes the topology run on its slots and these new ones, if it can."""
    counts = Counter({component.id: component.executors for component in topology.components})
    for worker in slots.of[topology.id].values():
        counts.subtract(worker.executors)
    missing, changeable = counts.total(), slots.changeable(topology)
    # Healthy workers stay as they are if the missing executors give each new one its even share.
    if not new or (changeable and missing < len(new) * (topology.executors // wanted)):
        if not missing and not new:
            return True
        for worker in changeable:
            counts.update(worker.executors)
            slots.remove(worker)
        new = [(worker.supervisor, worker.port) for worker in changeable] + new
    for slot, executors in zip(new, round_robin(+counts, len(new)) if new else [], strict=True):
        slots.add(Worker(topology.id, *slot, executors))
    return bool(new)


def round_robin(counts: Mapping[str, int], workers: int) -> list[dict[str, int]]:
    """Each worker's executors, as if they were handed out one at a time, component after component.

    Every worker gets count // workers of a component. The remainder goes to a run of workers that starts
    where the last component's ended. Workers between two such ends are alike, so each run is built once.
    """
    names = sorted(counts)
    ends = [position % workers for position in accumulate((counts[name] for name in names), initial=0)]
    cuts = sorted({*ends, workers})
    everywhere = {name: counts[name] // workers for name in names if counts[name] >= workers}
    runs = [everywhere.copy() for _ in cuts[1:]]
    for name, (start, end) in zip(names, pairwise(ends), strict=True):
        run = bisect_left(cuts, start)
        while cuts[run] != end:
            runs[run][name] = runs[run].get(name, 0) + 1
            run = (run + 1) % len(runs)
    return [
        executors
        for executors, (first, end) in zip(runs, pairwise(cuts), strict=True)
        for _ in range(first, end)
    ]
