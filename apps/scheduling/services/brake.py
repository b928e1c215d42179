"""Puts a cluster on hold when a plan would restart too much of it."""

from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.edits import edit
from apps.clusters.state import ClusterState
from apps.clusters.store.locking import locked
from apps.engine.changes import SetSettings
from apps.engine.plans import Plan
from apps.scheduling.analysis.braking import Trip, plan_with_brake
from apps.scheduling.analysis.freeing import without_freed_workers
from apps.scheduling.models import Brake
from apps.scheduling.selectors.brake import allowance_of, brake_of


def plan_round(*, cluster: Cluster, state: ClusterState) -> Plan:
    """The plan to apply. The exchange takes the same steps, but settles the brake later.

    If the brake trips, the cluster goes on hold, `cluster` shows it, and the plan is one that holds.
    """
    brake = brake_of(cluster=cluster)
    plan, trip = plan_with_brake(state, allowance_of(brake))
    settle_brake(cluster=cluster, brake=brake, trip=trip)
    return without_freed_workers(plan, state.policy)


def settle_brake(*, cluster: Cluster, brake: Brake, trip: Trip | None) -> None:
    """Stores a trip, or that a plan has used an approval. `cluster` and `brake` are as the plan saw them."""
    if trip:
        _trip(cluster, trip)
    elif brake.tripped_at and not cluster.hold:
        lifted = Brake.objects.filter(pk=brake.pk, tripped_at=brake.tripped_at)
        lifted.update(tripped_at=None, approved_revision=cluster.revision)


def set_share(*, cluster: Cluster, share: float | None, actor: str) -> None:
    """`share` is from 0 to 1, where 1 turns the brake off. None goes back to the mode's default."""
    with locked(cluster):
        if cluster.storm_schedules:
            raise Conflict(f"Storm schedules {cluster.name}, so there is no plan of ours to brake.")
        brake = brake_of(cluster=cluster)
        if brake.chosen_share == share:
            return
        before, after = {"share": brake.chosen_share}, {"share": share}
        audit_entry(cluster=cluster, actor=actor, action="set_brake", before=before, after=after).save()
        brake.chosen_share = share
        brake.save()


def _trip(cluster: Cluster, trip: Trip) -> None:
    # Locked through a copy: refreshing `cluster` would hide an edit from the round's own check.
    latest = Cluster(pk=cluster.pk)
    with locked(latest):
        if latest.revision != cluster.revision:
            return  # the plan is out of date, and the round of that edit will decide
        edit(cluster=cluster, changes=[SetSettings(hold=True)], actor="brake", note=trip.cause)
        values = {"tripped_at": timezone.now(), "cause": trip.cause, "restarts": trip.restarts}
        Brake.objects.update_or_create(cluster=cluster, defaults=values | {"approved_revision": 0})
