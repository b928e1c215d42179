"""Regroups the executors of newly placed topologies, so that fewer measured tuples cross workers.

This follows a round that counted every stream alike. So traffic has no say in who runs, who is evicted
or which running worker moves: it only rearranges new workers, on the supervisors that they were given.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy
from statistics import fmean

import numpy as np

from apps.engine.collecting import grouped
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.topology import Counts, PlacedWorker, PlannedTopology, Workers
from apps.engine.snapshot import Topology

Rates = dict[tuple[str, str], float]  # tuples a second, by source and target
HEAVIEST_LINK = 10_000  # links are whole numbers


def stream_rates(topology: Topology) -> Rates:
    """Empty if none was measured. A stream that was not measured counts as an average one."""
    streams = sorted({(source, c.id) for c in topology.components for source in c.inputs})
    known = {(s, t): topology.traffic[s][t] for s, t in streams if t in topology.traffic.get(s, ())}
    if not any(known.values()):
        return {}
    return dict.fromkeys(streams, fmean(known.values())) | known


def crossing(topology: Topology, workers: Iterable[Mapping[str, int]]) -> float:
    """Tuples a second that leave their worker, if each executor sends evenly to all of its target's."""
    rates, executors = stream_rates(topology), {c.id: c.executors for c in topology.components}
    targets = grouped(rates, lambda stream: stream[0])
    pairs: Counter[tuple[str, str]] = Counter()
    for worker in workers:
        for source, count in worker.items():
            for stream in targets.get(source, ()):
                pairs[stream] += count * worker.get(stream[1], 0)
    return sum(rate * (1 - pairs[s, t] / (executors[s] * executors[t])) for (s, t), rate in rates.items())


def regroup(cluster: Placement) -> Placement:
    """The same object if nothing was gained."""
    result = cluster
    for topology in cluster.order:
        workers = cluster.workers[topology]
        is_new = workers and not cluster.found[topology] and not topology.round_robin
        if is_new and len(workers) > 1 and topology.spec.traffic and (rates := stream_rates(topology.spec)):
            better = _best_grouping(result, topology, _weighted(topology, rates))
            if better is not workers:
                result = result.copy() if result is cluster else result
                result.assign(topology, better, complete=True)
    return result


def _weighted(topology: PlannedTopology, rates: Rates) -> PlannedTopology:
    """A copy whose links are in proportion to the tuples that pass between one pair of executors."""
    index, executors = topology.index, topology.executors
    streams = {(index[source], index[target]): rate for (source, target), rate in rates.items()}
    each = {(s, t): rate / (executors[s] * executors[t]) for (s, t), rate in streams.items()}
    heaviest = max(each.values())
    links: list[Counts] = [{} for _ in executors]
    for (source, target), rate in each.items():
        weight = max(1, round(HEAVIEST_LINK * rate / heaviest))
        links[target][source] = links[target].get(source, 0) + weight
        links[source][target] = links[source].get(target, 0) + weight
    weighted = copy(topology)
    weighted.links = links
    return weighted


def _best_grouping(cluster: Placement, topology: PlannedTopology, weighted: PlannedTopology) -> Workers:
    workers = cluster.workers[topology]
    options = [workers, _placed_again(cluster, weighted, workers)]
    return min(options, key=lambda option: crossing(topology.spec, (w.contents.named() for w in option)))


def _placed_again(cluster: Placement, weighted: PlannedTopology, workers: Workers) -> Workers:
    """The same workers, unless their executors fit the same supervisors at no higher charge."""
    topology = workers[0].contents.topology
    elsewhere = np.ones(cluster.table.size, dtype=bool)
    elsewhere[[worker.supervisor for worker in workers]] = False
    room = cluster.room(weighted, cluster.free_without([topology]), [], elsewhere)
    placed = place(room, dict(enumerate(topology.executors))) or []
    again = [PlacedWorker(worker.supervisor, topology.contents(worker.contents.counts)) for worker in placed]
    is_no_larger = all(new <= old for new, old in zip(_charge(again), _charge(workers), strict=True))
    return again if again and is_no_larger else workers


def _charge(workers: Workers) -> tuple[int, int, int]:
    """CPU, memory and slots."""
    regions = {(w.supervisor, name): w.contents.topology for w in workers for name in w.contents.regions}
    shared = sum(topology.regions[name].per_supervisor for (_, name), topology in regions.items())
    return (
        sum(w.contents.cpu for w in workers),
        sum(w.contents.memory for w in workers) + shared,
        len(workers),
    )
