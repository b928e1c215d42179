"""Reads a cluster as a snapshot."""

from datetime import datetime

import msgspec
from django.utils import timezone

from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, Mapping, Reservation, TrafficWeights
from apps.clusters.models.limits import limit_of
from apps.clusters.models.policy import tenants_in
from apps.clusters.selectors.moves import with_moves
from apps.clusters.state import ClusterState
from apps.clusters.store.locking import locked
from apps.clusters.store.reading import is_current, read_rows
from apps.clusters.store.rows import Rows
from apps.engine.reservations import marked
from apps.engine.snapshot import Repack, Settings, Snapshot, Tenant

READS_BEFORE_LOCKING = 2


def read_snapshot(cluster: Cluster, *, now: datetime | None = None) -> Snapshot:
    return read_state(cluster, now=now).snapshot


def export_snapshot(cluster: Cluster) -> Snapshot:
    """It plans as the cluster does now, and says what is reserved, so that an import can leave that out."""
    state = read_state(cluster)
    return marked(state.snapshot, state.standing_tenants)


def read_state(cluster: Cluster, *, now: datetime | None = None) -> ClusterState:
    """Facts and policy at one moment. `cluster` is refreshed to that same moment."""
    for _ in range(READS_BEFORE_LOCKING):
        cluster.refresh_from_db()
        policy = read_policy(cluster)
        if (rows := read_rows(cluster)) and is_current(cluster):
            return ClusterState(facts_of(cluster, rows, now or timezone.now()), policy)
    with locked(cluster):
        return read_state(cluster, now=now)


def facts_of(cluster: Cluster, rows: Rows, now: datetime) -> Snapshot:
    return Snapshot(
        format=1,
        name=cluster.name,
        scheduler=cluster.scheduler,  # type: ignore[arg-type]
        settings=_settings(cluster),
        supervisors=list(rows.layout.supervisor_facts),
        tenants=msgspec.convert(cluster.source_guarantees, list[Tenant]),
        topologies=rows.topology_facts(now),
        workers=list(rows.layout.worker_facts),
        blacklist=list(cluster.lost_hosts),
        suspect=list(cluster.suspect),
    )


def read_policy(cluster: Cluster) -> Policy:
    mappings = list(cluster.mappings.all())
    overrides = cluster.overrides.values("topology_name", "priority", "best_effort")
    published = Cluster.objects.filter(pk=cluster.pk, publication__isnull=False).exists()
    reservations = cluster.reservations.filter(state__in=Reservation.OPEN).order_by("pk")
    begun = cluster.reservations.exclude(started_at=None).values_list("tenant", flat=True).distinct()
    policy = Policy(
        mode=cluster.mode,
        settings=_settings(cluster),
        guarantees=tenants_in(cluster.guarantees.all()),
        closed=dict(sorted(cluster.closed_hosts.values_list("host", "kind"))),
        overrides={
            row["topology_name"]: {k: v for k, v in row.items() if v is not None and k != "topology_name"}
            for row in overrides
        },
        racks=[(m.pattern, m.target) for m in mappings if m.kind == Mapping.Kind.RACK],
        tenants=[(m.pattern, m.target) for m in mappings if m.kind == Mapping.Kind.TENANT],
        loans={
            host: (cpu, memory) for host, cpu, memory in cluster.loans.values_list("host", "cpu", "memory")
        },
        freed=frozenset(cluster.freed_slots.values_list("topology", "supervisor", "port")),
        published=published,
        repacks=msgspec.convert(cluster.repacks, list[Repack]),
        reservations=[row.as_booking() for row in reservations],
        once_reserved=frozenset(begun if published else ()),
        traffic=TrafficWeights.objects.filter(cluster=cluster).values_list("weights", flat=True).first()
        or {},
    )
    return with_moves(policy, cluster)


def storms_own_guarantees(cluster: Cluster) -> list[Tenant]:
    """What may be copied into ours: see `Policy.storms_own`."""
    reported = msgspec.convert(cluster.source_guarantees, list[Tenant])
    return read_policy(cluster).storms_own(reported) if cluster.reservations.exists() else reported


def _settings(cluster: Cluster) -> Settings:
    return Settings(
        cluster.min_worker_cpu,
        cluster.priority_strategy,  # type: ignore[arg-type]
        cluster.hold,
        cluster.drain_batch,
        limit_of(cluster.default_limit),
        max_restarting=cluster.max_restarting,
        repack_moves=cluster.repack_moves,
        restart_timeout=cluster.restart_timeout,
    )
