"""A resource-aware round."""

from apps.engine.order import Ranked
from apps.engine.plans import Plan
from apps.engine.resource_aware.admission import admit
from apps.engine.resource_aware.batch import pack_together
from apps.engine.resource_aware.drain import drain
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.ports import assign_ports
from apps.engine.resource_aware.reasons import evictions, outcomes, stuck
from apps.engine.snapshot import Snapshot

# Rounds settle in two or three sweeps. The limit only makes sure that one ends.
MAX_SWEEPS = 12


def plan_resources(snapshot: Snapshot, order: list[Ranked]) -> Plan:
    cluster = Placement(snapshot, order)
    drains_left = snapshot.settings.drain_batch or len(snapshot.workers)
    # A sweep can make room for a topology that it passed over, so repeat until nothing changes.
    for _ in range(MAX_SWEEPS):
        before = cluster
        cluster.close_suspects()
        cluster = pack_together(cluster)
        cluster = admit(cluster)
        drained = drain(cluster, drains_left)
        drains_left -= drained
        if not drained and not (cluster.waiting() and cluster.differs_from(before)):
            break
    return _to_plan(cluster, batch_used=not drains_left)


def _to_plan(cluster: Placement, *, batch_used: bool) -> Plan:
    table = cluster.table
    workers, receivers = assign_ports(cluster)
    return Plan(
        seconds=0,
        order=[topology.spec.id for topology in cluster.order],
        topologies=outcomes(cluster),
        workers=workers,
        evictions=evictions(cluster),
        released=sorted({table.specs[s].host for s in receivers if table.suspect[s]}),
        stuck=stuck(cluster, batch_used=batch_used),
    )
