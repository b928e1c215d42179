"""Makes and deletes clusters."""

from collections.abc import Iterable
from datetime import datetime

from django.db import IntegrityError, transaction
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.models import ClosedHost, Cluster, Mode, Reservation
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.policy import (
    copy_closure_details,
    store_closed_hosts,
    store_guarantees,
    store_settings,
)
from apps.clusters.services.reservations import copy_reservations
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.changes import CloseHost
from apps.engine.reservations import standing
from apps.engine.snapshot import Snapshot
from apps.engine.validation import check_cluster_name


@transaction.atomic
def create_cluster(*, name: str, mode: Mode, actor: str, now: datetime | None = None) -> Cluster:
    """An empty cluster, for its mode's source to fill."""
    check_cluster_name(name)
    now = now or timezone.now()
    try:
        with transaction.atomic():
            cluster = Cluster.objects.create(name=name, mode=mode, created_at=now, changed_at=now)
    except IntegrityError:
        raise Conflict(f"There is already a cluster named {name}.") from None
    audit_entry(
        cluster=cluster, actor=actor, action="create_cluster", target=name, after={"mode": mode.value}
    ).save()
    return cluster


@transaction.atomic
def create_sandbox(
    *,
    snapshot: Snapshot,
    actor: str,
    now: datetime | None = None,
    entries: Iterable[ClosedHost] = (),
    reservations: Iterable[Reservation] = (),
) -> Cluster:
    """`snapshot` must have come from `parse_snapshot`.

    It only names its closed hosts. Another cluster's `entries` say who closed them, why and until when.
    What it marks as reserved is left out: only another cluster's `reservations` say when that ends.
    """
    snapshot = standing(snapshot)
    cluster = create_cluster(name=snapshot.name, mode=Mode.SANDBOX, actor=actor, now=now)
    closures = [CloseHost(host, "blacklist") for host in snapshot.blacklist]
    closures += [CloseHost(host, "drain") for host in snapshot.draining]
    with writing(cluster, trigger=f"import by {actor}", now=now) as draft:
        workers = [replace(w, restarting=False) if w.restarting else w for w in snapshot.workers]
        draft.facts = replace(snapshot, tenants=[], blacklist=[], draining=[], workers=workers)
        store_guarantees(cluster, [], snapshot.tenants, actor=actor, note="Imported", now=draft.now)
        store_closed_hosts(cluster, closures, snapshot, actor=actor, now=draft.now)
        copy_closure_details(cluster, entries)
        copy_reservations(cluster, reservations)
        store_settings(cluster, snapshot.settings)
    return cluster


def delete_cluster(*, cluster: Cluster, actor: str) -> None:
    """Everything goes but the audit."""
    with locked(cluster):
        before = {"mode": cluster.mode, "totals": cluster.stored_totals}
        audit_entry(
            cluster=cluster, actor=actor, action="delete_cluster", target=cluster.name, before=before
        ).save()
        cluster.delete()
