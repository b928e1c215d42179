"""What the write path tells the history. Call each under the cluster's lock."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Q
from msgspec.structs import replace

from apps.clusters.history.journal import CLUSTER, Journal
from apps.clusters.history.levels import Levels, cluster_levels, could_start, tenant_levels, topology_levels
from apps.clusters.history.steps import Key, live_tenants, milliseconds
from apps.clusters.merging import merge
from apps.clusters.models import Cluster, History, Outcome, Series
from apps.clusters.state import ClusterState
from apps.clusters.store import deriving
from apps.clusters.store.reading import read_rows
from apps.clusters.store.rows import Rows, TopologyRow
from apps.engine.accounting import Totals, account
from apps.engine.plans import NEVER_FITS


def record_usage(cluster: Cluster, before: Rows, after: Rows, now: datetime) -> None:
    """Only tenants whose rows differ are looked at, so an edit costs little in a large cluster."""
    if _waits_for_nimbus(cluster, now):
        return
    tenants = set()
    if cluster.traits.polled and History.objects.filter(cluster=cluster, behind=True).update(behind=False):
        tenants = _all_tenants(cluster, after)  # it has just left the plug-in
    for old, new in ((before, after), (after, before)):
        tenants |= {row.name for pk, row in new.tenants.items() if old.tenants.get(pk) != row}
        tenants |= {row.owner for pk, row in new.topologies.items() if old.topologies.get(pk) != row}
    _record(Journal(cluster, now), after, tenants, cluster.totals)


def is_behind(cluster: Cluster) -> bool:
    return cluster.traits.fed_by_plugin and History.objects.filter(cluster=cluster, behind=True).exists()


def catch_up(cluster: Cluster, state: ClusterState, now: datetime, *, for_good: bool) -> None:
    """While the history is behind, it takes each call's own state. `for_good` if that has every edit."""
    ledger = account(merge(replace(state.facts, blacklist=[]), state.policy))
    topologies = deriving.topology_rows(state.facts, ledger, {}, now)
    rows = Rows({}, dict(enumerate(topologies)), {}, dict(enumerate(deriving.tenant_rows(ledger))))
    _record(Journal(cluster, now), rows, _all_tenants(cluster, rows), ledger.totals)
    History.objects.filter(cluster=cluster).update(behind=not for_good)


def record_outcomes(cluster: Cluster, topology_pks: Collection[int]) -> None:
    """A plan has a new outcome for these topologies: whether they wait, or could ever run.

    It holds from when the snapshot last changed, so that a request that never fits is never counted as due.
    """
    if topology_pks and not is_behind(cluster) and (rows := read_rows(cluster)):
        owners = {rows.topologies[pk].owner for pk in topology_pks}
        _record(Journal(cluster, cluster.changed_at), rows, owners, cluster.totals)


def record_evictions(
    cluster: Cluster, *, evicted: Iterable[str], revoked: Iterable[str], now: datetime
) -> None:
    """Each names a tenant once for each of its topologies."""
    evictions, revocations = Counter(evicted), Counter(revoked)
    if tenants := evictions | revocations:
        counts = {name: Levels(evictions=evictions[name], revocations=revocations[name]) for name in tenants}
        Journal(cluster, now).count(counts)


def record_seen(cluster: Cluster, resolution: float, now: datetime) -> None:
    """Call it before `seen_at` moves."""
    journal = Journal(cluster, now)
    journal.mark_seen()
    if journal.history.resolution != resolution:
        journal.history.resolution = resolution
        journal.history.save(update_fields=["resolution"])


def record_unseen(cluster: Cluster) -> None:
    if cluster.seen_at:
        Journal(cluster, cluster.seen_at).mark_unseen(milliseconds(cluster.seen_at))


def _waits_for_nimbus(cluster: Cluster, now: datetime) -> bool:
    """A history cannot run backwards, so a step now would erase the calls that wait to be recorded."""
    if not (cluster.traits.fed_by_plugin and cluster.seen_at):
        return False
    overdue = Q(resolution__lt=(now - cluster.seen_at).total_seconds())
    return bool(History.objects.filter(Q(behind=True) | overdue, cluster=cluster).update(behind=True))


def _all_tenants(cluster: Cluster, rows: Rows) -> set[str]:
    return {row.name for row in rows.tenants.values()} | live_tenants(cluster).keys()


def _record(journal: Journal, rows: Rows, tenants: set[str], totals: Totals) -> None:
    cluster = journal.cluster
    pending = Outcome.objects.filter(topology__cluster=cluster, topology__state="pending")
    outcomes = {
        key: (state, code) for key, state, code in pending.values_list("topology__key", "state", "code")
    }
    never_fit = {key for key, (_, code) in outcomes.items() if code == NEVER_FITS}
    wanted = _levels(rows, tenants, never_fit)
    wanted[CLUSTER] = cluster_levels(rows.tenants.values(), totals)
    journal.set_levels({"", *tenants}, wanted)
    # Every topology is pending until its first round, which is no wait.
    left_waiting = {
        key for key, (state, _) in outcomes.items() if state == "pending" or cluster.storm_schedules
    }
    waiting = [
        row for row in rows.topologies.values() if row.key in left_waiting and could_start(row, never_fit)
    ]
    _count_new_waits(journal, waiting)


def _levels(rows: Rows, tenants: set[str], never_fit: set[str]) -> dict[Key, Levels]:
    owned: dict[str, list[TopologyRow]] = {name: [] for name in tenants}
    named: dict[Key, list[TopologyRow]] = {}
    for row in (row for row in rows.topologies.values() if row.owner in tenants):
        owned[row.owner].append(row)
        if row.worker_count:
            named.setdefault(Key(Series.Kind.TOPOLOGY, row.owner, row.name), []).append(row)
    levels = {key: topology_levels(group) for key, group in named.items()}
    for name, own in tenant_levels(rows.tenants.values(), owned, never_fit).items():
        levels[Key(Series.Kind.TENANT, name)] = own
    return levels


def _count_new_waits(journal: Journal, waiting: list[TopologyRow]) -> None:
    counted = set(journal.history.waiting)
    if counted == {row.key for row in waiting}:
        return
    begun = Counter(row.owner for row in waiting if row.key not in counted)
    journal.count({name: Levels(waits=count) for name, count in begun.items()})
    journal.history.waiting = [row.key for row in waiting]
    journal.history.save(update_fields=["waiting"])
