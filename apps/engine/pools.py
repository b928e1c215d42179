"""The multitenant scheduler's pools, as they follow from where the workers are."""

from typing import Literal

from apps.engine.snapshot import Snapshot, Topology

Pool = Literal["isolated", "default", "free", ""]  # empty under the resource-aware scheduler


def isolated_topologies(snapshot: Snapshot) -> set[str]:
    """Topologies of tenants with a pool, but for those found sharing a supervisor."""
    if snapshot.scheduler != "multitenant":
        return set()
    occupants: dict[str, set[str]] = {}
    for worker in snapshot.workers:
        occupants.setdefault(worker.supervisor, set()).add(worker.topology)
    sharing = {topology for found in occupants.values() if len(found) > 1 for topology in found}
    pooled = {tenant.name for tenant in snapshot.tenants if tenant.has_pool}
    return {t.id for t in snapshot.topologies if t.owner in pooled} - sharing


def wanted_slots(topology: Topology, *, isolated: bool) -> int:
    supervisors = (topology.isolated_nodes or 0) if isolated else 0
    return min(max(topology.workers, supervisors), topology.executors)
