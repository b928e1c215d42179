"""A resource-aware round."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import UNSET

from apps.engine.order import Ranked
from apps.engine.pace import Pace, in_slot_order, repacking
from apps.engine.plans import REPACKING, Outcome, Plan
from apps.engine.resource_aware.admission import admit
from apps.engine.resource_aware.batch import pack_together
from apps.engine.resource_aware.drain import drain
from apps.engine.resource_aware.layout import moves_of
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.ports import assign_ports
from apps.engine.resource_aware.reasons import evictions, outcomes
from apps.engine.resource_aware.repack import Unfinished, repack
from apps.engine.resource_aware.stuck import stuck
from apps.engine.resource_aware.traffic import regroup
from apps.engine.snapshot import Snapshot

# Rounds settle in two or three sweeps. The limit only makes sure that one ends.
MAX_SWEEPS = 12


class _Settled(NamedTuple):
    cluster: Placement
    drains_left: int  # of the round's batch
    unfinished: Unfinished | None = None  # a repack that `cluster` shows as finished


def plan_resources(snapshot: Snapshot, order: list[Ranked], *then: list[Ranked]) -> Plan:
    """Settles the cluster in one order, and then from there in each further one.

    Binding ackers to workers takes more room, so it gives way if that lets more topologies run.
    """
    pace = Pace(snapshot)
    settled = _settle(Placement(snapshot, order, binds_ackers=True), pace, then)
    if settled.cluster.waiting() and _placed_ackers(settled.cluster):
        unbound = _settle(Placement(snapshot, order, binds_ackers=False), pace, then)
        if len(unbound.cluster.incomplete) < len(settled.cluster.incomplete):
            settled = unbound
    return _to_plan(_with_traffic(settled, pace), pace)


def _with_traffic(settled: _Settled, pace: Pace) -> _Settled:
    """Regrouping leaves other gaps. It is dropped if the next round would start or move anything in them."""
    regrouped = settled.cluster if settled.unfinished else regroup(settled.cluster)
    if regrouped is not settled.cluster and _settle(regrouped.copy(), pace).cluster.differs_from(regrouped):
        return settled
    return settled._replace(cluster=regrouped)


def _placed_ackers(cluster: Placement) -> bool:
    changed = (workers for t, workers in cluster.workers.items() if workers is not cluster.found[t])
    new = (worker.contents for workers in changed for worker in workers if not worker.origin)
    return any(contents.topology.acker in contents.counts for contents in new)


def _settle(cluster: Placement, pace: Pace, then: Sequence[list[Ranked]] = ()) -> _Settled:
    settled = _sweep(_Settled(cluster, pace.settings.drain_batch or len(pace.snapshot.workers)), pace)
    for order in then:
        settled.cluster.reorder(order)
        settled = _sweep(settled, pace)
    return settled


def _sweep(settled: _Settled, pace: Pace) -> _Settled:
    cluster, drains_left, unfinished = settled
    # A sweep can make room for a topology that it passed over, so repeat until nothing changes.
    for _ in range(MAX_SWEEPS):
        before = cluster
        cluster.close_suspects()
        packed = pack_together(cluster)
        if not unfinished:
            cluster, unfinished = repack(packed, admit(packed), pace)
        elif not unfinished.is_intact(cluster := admit(packed)):
            return _Settled(before, drains_left, unfinished)
        drained = drain(cluster, pace, drains_left)
        drains_left -= drained
        if not drained and not (cluster.waiting() and cluster.differs_from(before)):
            break
    return _Settled(cluster, drains_left, unfinished)


def _to_plan(settled: _Settled, pace: Pace) -> Plan:
    cluster, unfinished = settled.cluster, settled.unfinished
    table, topologies = cluster.table, outcomes(cluster)
    left_on_draining_hosts = stuck(cluster, pace, batch_used=not settled.drains_left)
    if unfinished:
        cluster, entry = unfinished.taken_back(cluster), unfinished.topology.entry
        running = [worker.origin for worker in unfinished.deferred.values() if worker.origin]
        reason = repacking(len(running), pace.halt(running[0]))
        topologies[entry.topology.id] = Outcome("pending", REPACKING, reason, entry.score)
    workers, receivers = assign_ports(cluster)
    return Plan(
        seconds=0,
        order=[topology.spec.id for topology in cluster.order],
        topologies=topologies,
        workers=workers,
        evictions=evictions(cluster),
        released=sorted({table.specs[s].host for s in receivers if table.suspect[s]}),
        stuck=left_on_draining_hosts,
        moves=in_slot_order(moves_of(cluster)) or UNSET,
    )
