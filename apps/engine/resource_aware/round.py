"""A resource-aware round."""

from collections.abc import Sequence

from msgspec import UNSET

from apps.engine.order import Ranked
from apps.engine.pace import Pace, in_slot_order
from apps.engine.plans import Plan
from apps.engine.resource_aware.admission import admit
from apps.engine.resource_aware.batch import pack_together
from apps.engine.resource_aware.drain import drain
from apps.engine.resource_aware.layout import moves_of
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.ports import assign_ports
from apps.engine.resource_aware.reasons import evictions, outcomes
from apps.engine.resource_aware.stuck import stuck
from apps.engine.resource_aware.traffic import regroup
from apps.engine.snapshot import Snapshot

# Rounds settle in two or three sweeps. The limit only makes sure that one ends.
MAX_SWEEPS = 12


def plan_resources(snapshot: Snapshot, order: list[Ranked], *then: list[Ranked]) -> Plan:
    """Settles the cluster in one order, and then from there in each further one.

    Binding ackers to workers takes more room, so it gives way if that lets more topologies run.
    """
    cluster, batch_used = _settle(snapshot, Placement(snapshot, order, binds_ackers=True), then)
    if cluster.waiting() and _placed_ackers(cluster):
        unbound, its_batch_used = _settle(snapshot, Placement(snapshot, order, binds_ackers=False), then)
        if len(unbound.incomplete) < len(cluster.incomplete):
            cluster, batch_used = unbound, its_batch_used
    return _to_plan(_with_traffic(snapshot, cluster), Pace(snapshot), batch_used=batch_used)


def _with_traffic(snapshot: Snapshot, cluster: Placement) -> Placement:
    """Regrouping leaves other gaps. It is dropped if the next round would start or move anything in them."""
    regrouped = regroup(cluster)
    if regrouped is not cluster and _settle(snapshot, regrouped.copy())[0].differs_from(regrouped):
        return cluster
    return regrouped


def _placed_ackers(cluster: Placement) -> bool:
    changed = (workers for t, workers in cluster.workers.items() if workers is not cluster.found[t])
    new = (worker.contents for workers in changed for worker in workers if not worker.origin)
    return any(contents.topology.acker in contents.counts for contents in new)


def _settle(
    snapshot: Snapshot, cluster: Placement, then: Sequence[list[Ranked]] = ()
) -> tuple[Placement, bool]:
    """The cluster after the round, and whether the round used its whole batch of drains."""
    pace = Pace(snapshot)
    cluster, drains_left = _sweep(cluster, pace, snapshot.settings.drain_batch or len(snapshot.workers))
    for order in then:
        cluster.reorder(order)
        cluster, drains_left = _sweep(cluster, pace, drains_left)
    return cluster, not drains_left


def _sweep(cluster: Placement, pace: Pace, drains_left: int) -> tuple[Placement, int]:
    # A sweep can make room for a topology that it passed over, so repeat until nothing changes.
    for _ in range(MAX_SWEEPS):
        before = cluster
        cluster.close_suspects()
        cluster = pack_together(cluster)
        cluster = admit(cluster)
        drained = drain(cluster, pace, drains_left)
        drains_left -= drained
        if not drained and not (cluster.waiting() and cluster.differs_from(before)):
            break
    return cluster, drains_left


def _to_plan(cluster: Placement, pace: Pace, *, batch_used: bool) -> Plan:
    table = cluster.table
    workers, receivers = assign_ports(cluster)
    return Plan(
        seconds=0,
        order=[topology.spec.id for topology in cluster.order],
        topologies=outcomes(cluster),
        workers=workers,
        evictions=evictions(cluster),
        released=sorted({table.specs[s].host for s in receivers if table.suspect[s]}),
        stuck=stuck(cluster, pace, batch_used=batch_used),
        moves=in_slot_order(moves_of(cluster)) or UNSET,
    )
