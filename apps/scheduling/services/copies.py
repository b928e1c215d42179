"""Copies a cluster to a sandbox, so that a trial there goes as it would on the original."""

from django.db import transaction
from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.store.locking import locked
from apps.scheduling.models import Brake
from apps.scheduling.selectors.brake import brake_of


def copy_to_sandbox(*, cluster: Cluster, name: str, actor: str) -> Cluster:
    with locked(cluster):
        snapshot, brake = read_snapshot(cluster), brake_of(cluster=cluster)
        entries = list(cluster.closed_hosts.all())
    with transaction.atomic():  # so that its first round finds the brake
        copy = create_sandbox(snapshot=replace(snapshot, name=name), actor=actor, entries=entries)
        with locked(copy):
            _copy_brake(brake, copy)
    return copy


def _copy_brake(brake: Brake, copy: Cluster) -> None:
    # The share in effect, since a sandbox's default differs from a managed cluster's.
    new = Brake(cluster=copy, chosen_share=brake.share)
    if brake.tripped:
        new.tripped_at, new.cause, new.restarts = brake.tripped_at, brake.cause, brake.restarts
    new.save()
