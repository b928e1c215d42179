"""The one way that facts, and everything derived from them, reach the database."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

import msgspec
from django.utils import timezone

from apps.clusters.history.closures import record_closed_counts
from apps.clusters.history.recording import record_usage
from apps.clusters.merging import Policy, merge, with_our_tree
from apps.clusters.models import Cluster
from apps.clusters.models.guard import writable
from apps.clusters.selectors.snapshots import facts_of, read_policy
from apps.clusters.services.triggers import keep_trigger
from apps.clusters.services.wakeups import request_round
from apps.clusters.state import ClusterState
from apps.clusters.store import deriving
from apps.clusters.store.locking import locked
from apps.clusters.store.reading import forget, read_rows, remember
from apps.clusters.store.rows import Layout, Rows, TopologyRow, by_id, by_slot
from apps.clusters.store.tables import SUPERVISORS, TENANTS, TOPOLOGIES, WORKERS
from apps.engine.accounting import Ledger, account
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop


@dataclass
class Draft:
    """Replace `facts`, or write policy rows, and the rest follows when the block ends."""

    facts: Snapshot
    policy: Policy  # as it was when the block began
    now: datetime
    trigger: str | None
    stops: list[Stop] = field(default_factory=list)  # the workers that the block took out of `facts`
    resubmitted: set[str] = field(default_factory=set)  # topologies whose uptime in `facts` is news
    changed: bool = False  # known once the block has ended


@contextmanager
def writing(cluster: Cluster, *, trigger: str | None, now: datetime | None = None) -> Iterator[Draft]:
    """If the block changed the snapshot, a round is requested for `trigger`, unless that is None."""
    with locked(cluster), writable(cluster.pk):
        # Read under the lock, so that the history of a cluster never runs backwards.
        now = now or timezone.now()
        stored = read_rows(cluster)
        assert stored
        before = ClusterState(facts_of(cluster, stored, now), read_policy(cluster))
        draft = Draft(before.facts, before.policy, now, trigger)
        yield draft
        draft.changed = _save(cluster, draft, stored)
        if draft.changed and draft.trigger is not None:
            request_round(cluster=cluster, trigger=draft.trigger)
            keep_trigger(cluster, before=before, stops=draft.stops)


def rebuild(cluster: Cluster) -> bool:
    """Works out the derived columns from what the database holds. Returns whether any was wrong."""
    with locked(cluster):
        if not (cluster.seen_at or cluster.revision):
            return False  # nothing has been stored yet, and writing would begin its history
        forget(cluster)
        with writing(cluster, trigger=None) as draft:
            pass
    return draft.changed


def _save(cluster: Cluster, draft: Draft, stored: Rows) -> bool:
    facts, policy = draft.facts, read_policy(cluster)
    # A lost host shows as suspect: nobody here closed it, or can reopen it.
    trusted = sorted(set(policy.trusted).difference(facts.blacklist))
    merged = merge(msgspec.structs.replace(facts, blacklist=[]), replace(policy, trusted=trusted))
    ledger = account(with_our_tree(merged, policy), stored.layout.holdings)
    rows = _sync_tables(cluster, draft, merged, ledger, stored)
    columns = {
        "scheduler": facts.scheduler,
        "min_worker_cpu": facts.settings.min_worker_cpu,
        "source_guarantees": msgspec.to_builtins(sorted(facts.tenants, key=lambda tenant: tenant.name)),
        "lost_hosts": sorted(set(facts.blacklist)),
        "suspect": sorted(set(facts.suspect)),
        "stored_totals": msgspec.to_builtins(ledger.totals),
    }
    if (
        rows == stored
        and policy == draft.policy
        and all(getattr(cluster, k) == v for k, v in columns.items())
    ):
        remember(cluster, rows)  # with their holdings, which the next write can use
        return False
    columns |= {"changed_at": draft.now, "state_id": uuid.uuid4()}
    if rows.layout != stored.layout:
        columns["layout_id"] = uuid.uuid4()
    for name, value in columns.items():
        setattr(cluster, name, value)
    cluster.save(update_fields=columns)
    remember(cluster, rows)
    record_usage(cluster, stored, rows, draft.now)
    record_closed_counts(cluster, merged, draft.now)
    return True


def _sync_tables(cluster: Cluster, draft: Draft, merged: Snapshot, ledger: Ledger, stored: Rows) -> Rows:
    facts, pk = draft.facts, cluster.pk
    known = {row.key: row for row in stored.topologies.values() if row.key not in draft.resubmitted}
    wanted = deriving.topology_rows(facts, ledger, known, draft.now)
    topologies = TOPOLOGIES.sync(pk, stored.topologies, wanted)
    layout = stored.layout
    if ledger.holdings is not layout.holdings or tuple(facts.supervisors) != layout.supervisor_facts:
        layout = _sync_layout(pk, facts, merged, ledger, layout, topologies)
    return Rows(layout, topologies, TENANTS.sync(pk, stored.tenants, deriving.tenant_rows(ledger)))


def _sync_layout(
    pk: int,
    facts: Snapshot,
    merged: Snapshot,
    ledger: Ledger,
    stored: Layout,
    topologies: dict[int, TopologyRow],
) -> Layout:
    supervisors = SUPERVISORS.sync(pk, stored.supervisors, deriving.supervisor_rows(facts, merged, ledger))
    # Deleting a topology or a supervisor has deleted its workers.
    left = {
        key: worker
        for key, worker in stored.workers.items()
        if worker.topology_id in topologies and worker.supervisor_id in supervisors
    }
    supervisor_pks = {row.key: key for key, row in supervisors.items()}
    topology_pks = {row.key: key for key, row in topologies.items()}
    workers = WORKERS.sync(pk, left, deriving.worker_rows(facts, ledger, supervisor_pks, topology_pks))
    return Layout(supervisors, workers, by_id(facts.supervisors), by_slot(facts.workers), ledger.holdings)
