"""What the write path tells the history. Call each under the cluster's lock."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import Q
from msgspec.structs import replace

from apps.clusters.history.journal import CLUSTER, Journal
from apps.clusters.history.levels import (
    Levels,
    cluster_levels,
    could_start,
    tenant_levels,
    topology_levels,
    tree_of,
)
from apps.clusters.history.steps import Key, live_tenants, milliseconds
from apps.clusters.history.subtrees import subtree_levels, with_ancestors
from apps.clusters.merging import merge, with_our_tree
from apps.clusters.models import Cluster, History, Outcome, Series
from apps.clusters.state import ClusterState
from apps.clusters.store import deriving
from apps.clusters.store.reading import read_rows
from apps.clusters.store.rows import Layout, Rows, TopologyRow
from apps.engine.accounting import Totals, account
from apps.engine.plans import NEVER_FITS, OVER_LIMIT
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree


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
    if any(row.children for row in before.tenants.values()):
        tenants = _affected(tree_of(before.tenants.values()), tenants)
    _record(Journal(cluster, now), after, tenants, cluster.totals)


def is_behind(cluster: Cluster) -> bool:
    return cluster.traits.fed_by_plugin and History.objects.filter(cluster=cluster, behind=True).exists()


def catch_up(cluster: Cluster, state: ClusterState, now: datetime, *, for_good: bool) -> None:
    """While the history is behind, it takes each call's own state. `for_good` if that has every edit."""
    ledger = account(with_our_tree(merge(replace(state.facts, blacklist=[]), state.policy), state.policy))
    topologies = deriving.topology_rows(state.facts, ledger, {}, now)
    rows = Rows(
        Layout({}, {}, (), ()), dict(enumerate(topologies)), dict(enumerate(deriving.tenant_rows(ledger)))
    )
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
        parents = cluster.tenants.exclude(parent="", children=0).values_list("name", "parent")
        _count(
            Journal(cluster, now),
            Tree(Tenant(name, parent=parent or None) for name, parent in parents),
            counts,
        )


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
    limited = {key for key, (_, code) in outcomes.items() if code == OVER_LIMIT}
    tree = tree_of(rows.tenants.values())
    tenants = _affected(tree, tenants)
    wanted = _levels(rows, tree, tenants, never_fit, limited)
    wanted[CLUSTER] = cluster_levels(rows.tenants.values(), totals)
    journal.set_levels({"", *tenants}, wanted)
    # Every topology is pending until its first round, which is no wait.
    left_waiting = {
        key for key, (state, _) in outcomes.items() if state == "pending" or cluster.storm_schedules
    }
    waiting = [
        row for row in rows.topologies.values() if row.key in left_waiting and could_start(row, never_fit)
    ]
    _count_new_waits(journal, tree, waiting)


def _affected(tree: Tree, changed: set[str]) -> set[str]:
    """What one team claims of a parent that has promised too much changes what the others are due."""
    above = with_ancestors(tree, changed)
    shared = above & tree.overdivided().keys()
    return above.union(*map(tree.subtree, shared))


def _levels(
    rows: Rows, tree: Tree, tenants: set[str], never_fit: set[str], limited: set[str]
) -> dict[Key, Levels]:
    """Of `tenants`, among whom are the ancestors of each."""
    members = (name for top in tenants if not tree.parent(top) for name in tree.subtree(top))
    owned: dict[str, list[TopologyRow]] = {name: [] for name in members}
    named: dict[Key, list[TopologyRow]] = {}
    for row in (row for row in rows.topologies.values() if row.owner in owned):
        owned[row.owner].append(row)
        if row.worker_count and row.owner in tenants:
            named.setdefault(Key(Series.Kind.TOPOLOGY, row.owner, row.name), []).append(row)
    levels = {key: topology_levels(group) for key, group in named.items()}
    own = tenant_levels(rows.tenants.values(), tree, owned, never_fit, limited)
    levels |= {Key(Series.Kind.TENANT, name): own[name] for name in tenants if name in own}
    return levels | subtree_levels(tree, own, tenants)


def _count(journal: Journal, tree: Tree, counts: dict[str, Levels]) -> None:
    own = {Key(Series.Kind.TENANT, name): levels for name, levels in counts.items()}
    journal.count(own | subtree_levels(tree, counts, with_ancestors(tree, counts)))


def _count_new_waits(journal: Journal, tree: Tree, waiting: list[TopologyRow]) -> None:
    counted = set(journal.history.waiting)
    if counted == {row.key for row in waiting}:
        return
    begun = Counter(row.owner for row in waiting if row.key not in counted)
    _count(journal, tree, {name: Levels(waits=count) for name, count in begun.items()})
    journal.history.waiting = [row.key for row in waiting]
    journal.history.save(update_fields=["waiting"])
