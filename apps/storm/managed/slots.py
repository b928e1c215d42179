"""Carries an operator's `free_slot` to Nimbus."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.engine.plans import Outcome, Plan
from apps.engine.snapshot import Snapshot, Worker

PATIENCE = timedelta(minutes=5)  # after which a restart would come as a surprise


def free_slots(*, cluster: Cluster, snapshot: Snapshot, plan: Plan, now: datetime) -> Plan:
    """The plan without the workers that operators freed. The next round places their executors.

    Doing both in one round could put the same worker back in the same slot, and restart nothing.
    A request stands until Nimbus reports its worker gone, since any one reply may be lost.
    """
    requests = list(cluster.freed_slots.all())
    if not requests:
        return plan
    running = {_identity(worker) for worker in snapshot.workers}
    standing = {
        (request.topology, request.supervisor, request.port): request
        for request in requests
        if (request.topology, request.supervisor, request.port) in running
        and now - request.created_at < PATIENCE
    }
    cluster.freed_slots.filter(pk__in=[r.pk for r in requests if r not in standing.values()]).delete()

    outcomes = dict(plan.topologies)
    for worker in (w for w in plan.workers if _identity(w) in standing):
        reason = f"An operator freed its worker on port {worker.port}. The next round replaces it."
        outcomes[worker.topology] = Outcome("pending", "slot_freed", reason, outcomes[worker.topology].score)
    return replace(
        plan, topologies=outcomes, workers=[w for w in plan.workers if _identity(w) not in standing]
    )


def _identity(worker: Worker) -> tuple[str, str, int]:
    return worker.topology, worker.supervisor, worker.port
