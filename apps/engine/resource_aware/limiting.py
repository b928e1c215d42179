"""Tenants' limits in a round. At its turn a topology may use all of a limit that the earlier ones leave."""

from collections.abc import Iterable

from apps.engine.limits import Usage
from apps.engine.plans import Breach
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.topology import PlannedTopology, Workers, summed


def held(topology: PlannedTopology, workers: Workers) -> dict[str, int]:
    """The part of its request that these workers hold."""
    if not workers:
        return {}
    missing = topology.missing(workers)
    cpu, memory, _ = topology.totals(missing)
    absent = {"cpu": cpu, "memory": memory, **summed(topology.generic, missing)}
    return {name: amount - absent.get(name, 0) for name, amount in topology.entry.request.items()}


class Tally:
    """What some of a cluster's topologies hold of each limit."""

    def __init__(self, cluster: Placement, topologies: Iterable[PlannedTopology] = ()) -> None:
        self.cluster, self.usage = cluster, Usage()
        for topology in topologies:
            self.count(topology)

    def count(self, topology: PlannedTopology, times: int = 1) -> None:
        if caps := topology.entry.caps:
            self.usage.count(caps, held(topology, self.cluster.workers[topology]), times)

    def breach(self, topology: PlannedTopology, workers: Workers | None = None) -> Breach | None:
        """Of all of a topology that has not been counted, or of these workers of it."""
        if not (caps := topology.entry.caps):
            return None
        return self.usage.breach(caps, topology.entry.request if workers is None else held(topology, workers))

    def admits(self, topology: PlannedTopology) -> bool:
        """Counts all of a topology whose workers have been counted, if its limits allow that."""
        self.count(topology, -1)
        if self.breach(topology):
            self.count(topology)
            return False
        self.usage.count(topology.entry.caps, topology.entry.request)
        return True


class LimitTurns:
    """Keeps one pass through the order within the limits."""

    def __init__(self, cluster: Placement) -> None:
        self.cluster, self.hold = cluster, cluster.settings.hold
        # A hold stops nothing, so later topologies count too.
        self.earlier = Tally(cluster, cluster.order if self.hold else ())
        self.unchanged = Tally(cluster)  # the earlier ones that have not grown in this round
        self.grown: dict[str, PlannedTopology] = {}  # by tenant with a limit: the last that has

    def begin(self, topology: PlannedTopology) -> None:
        if self.hold and topology.entry.caps:
            self.earlier.count(topology, -1)

    def allows(self, topology: PlannedTopology) -> bool:
        return not self.earlier.breach(topology)

    def taker(self, topology: PlannedTopology) -> PlannedTopology | None:
        """Who took its share of a limit in this round. None if it would pass the limit anyway."""
        breach = self.earlier.breach(topology)
        return self.grown.get(breach.tenant) if breach and not self.unchanged.breach(topology) else None

    def enforce(self, topology: PlannedTopology, *, lost_workers: bool) -> None:
        """For one that may not run whole. If it was degraded, it keeps its workers while they are allowed."""
        cluster, workers = self.cluster, self.cluster.workers[topology]
        breach = self.earlier.breach(topology)
        if breach and (lost_workers or (not self.hold and self.earlier.breach(topology, workers))):
            cluster.capped[topology] = breach, self.taker(topology)
            cluster.evicted.pop(topology, None)
            cluster.assign(topology, [], complete=False)

    def end(self, topology: PlannedTopology) -> None:
        if not topology.entry.caps or not (workers := self.cluster.workers[topology]):
            return
        self.earlier.count(topology)
        if held(topology, workers) == held(topology, self.cluster.found[topology]):
            self.unchanged.count(topology)
        else:
            self.grown |= {tenant: topology for tenant, _ in topology.entry.caps}


def within_limits(cluster: Placement, waiting: list[PlannedTopology]) -> list[PlannedTopology]:
    """Those that could all start, in this sequence, with nothing stopped for a limit."""
    if not any(topology.entry.caps for topology in waiting):
        return waiting
    tally = Tally(cluster, cluster.order)
    return [topology for topology in waiting if tally.admits(topology)]


def exceeds_a_limit(cluster: Placement) -> bool:
    tally = Tally(cluster)
    for topology in (topology for topology in cluster.order if topology.entry.caps):
        if tally.breach(topology, cluster.workers[topology]):
            return True
        tally.count(topology)
    return False
