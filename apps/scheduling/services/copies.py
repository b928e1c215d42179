"""Copies a cluster to a sandbox, so that a trial there goes as it would on the original."""

from django.db import transaction
from msgspec.structs import replace

from apps.clusters.models import Cluster, Reservation
from apps.clusters.selectors.snapshots import export_snapshot, read_policy
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.store.locking import locked
from apps.scheduling.models import Brake
from apps.scheduling.selectors.brake import brake_of


def copy_to_sandbox(*, cluster: Cluster, name: str, actor: str) -> Cluster:
    with locked(cluster):
        snapshot, brake = export_snapshot(cluster), brake_of(cluster=cluster)
        entries = list(cluster.closed_hosts.all())
        reservations = _honoured(cluster)
    with transaction.atomic():  # so that its first round finds the brake
        copy = create_sandbox(
            snapshot=replace(snapshot, name=name), actor=actor, entries=entries, reservations=reservations
        )
        with locked(copy):
            _copy_brake(brake, copy)
    return copy


def _honoured(cluster: Cluster) -> list[Reservation]:
    """While Storm schedules, it hears of a reservation only by publishing."""
    if cluster.storm_schedules and not read_policy(cluster).published:
        return []
    return list(cluster.reservations.filter(state__in=Reservation.OPEN).order_by("pk"))


def _copy_brake(brake: Brake, copy: Cluster) -> None:
    # The share in effect, since a sandbox's default differs from a managed cluster's.
    new = Brake(cluster=copy, chosen_share=brake.share)
    if brake.tripped:
        new.tripped_at, new.cause, new.restarts = brake.tripped_at, brake.cause, brake.restarts
    new.save()
