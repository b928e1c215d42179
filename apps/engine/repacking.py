"""The repack that would start one waiting topology, for an operator to see before it is made."""

from apps.engine.order import rank
from apps.engine.resource_aware.making_room import found_steps
from apps.engine.resource_aware.placement import Placement
from apps.engine.snapshot import RepackMove, Snapshot


def moves_to_start(snapshot: Snapshot, topology_id: str, most: int) -> list[RepackMove]:
    """Empty if none were found. They make room; a plan says whether limits and the order let it use that."""
    cluster = Placement(snapshot, rank(snapshot), binds_ackers=True)
    topology = next((topology for topology in cluster.waiting() if topology.spec.id == topology_id), None)
    return [
        RepackMove(old.topology, old.supervisor, old.port, old.executors, cluster.table.specs[target].id)
        for worker, target in (found_steps(cluster, topology, most) if topology else [])
        if (old := worker.origin)
    ]
