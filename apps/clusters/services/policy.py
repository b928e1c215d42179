"""Stores the policy that changes carry. Called inside `writing`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import Max
from msgspec import UNSET, to_builtins

from apps.clusters.database import batches
from apps.clusters.models import ClosedHost, Cluster, Guarantee, GuaranteeVersion
from apps.clusters.models.limits import stored_limit
from apps.clusters.modes import MOVE_SETTINGS
from apps.clusters.state import ClusterState
from apps.engine import changes as ops
from apps.engine.difference import missing
from apps.engine.snapshot import Repack, Settings, Snapshot, Tenant
from apps.engine.validation import InputError

SETTINGS = ("priority_strategy", "hold", *MOVE_SETTINGS)
LAST_YEAR = 9000  # leaves room to show an expiry in any time zone


def store_policy(
    cluster: Cluster,
    changes: Sequence[ops.Change],
    *,
    before: ClusterState,
    after: ClusterState,
    actor: str,
    note: str,
    now: datetime,
) -> None:
    old, new = before.policy, after.policy
    store_guarantees(cluster, old.guarantees, new.guarantees, actor=actor, note=note, now=now)
    store_closed_hosts(cluster, changes, before.facts, actor=actor, now=now)
    store_settings(cluster, new.settings)
    if new.repacks != old.repacks:
        store_repacks(cluster, new.repacks)
    for name, fields in new.overrides.items():
        if fields != old.overrides.get(name):
            cluster.overrides.update_or_create(topology_name=name, defaults=fields)
    if cluster.traits.nimbus_applies:
        for worker in missing(before.facts.workers, after.facts.workers):
            cluster.freed_slots.update_or_create(
                topology=worker.topology,
                supervisor=worker.supervisor,
                port=worker.port,
                defaults={"created_at": now},
            )


def store_repacks(cluster: Cluster, repacks: list[Repack]) -> None:
    cluster.repacks = to_builtins(repacks)
    cluster.save(update_fields=["repacks"])


def store_settings(cluster: Cluster, settings: Settings) -> None:
    values = {name: None if (value := getattr(settings, name)) is UNSET else value for name in SETTINGS}
    values["default_limit"] = stored_limit(settings.default_limit)
    changed = [name for name, value in values.items() if getattr(cluster, name) != value]
    for name in changed:
        setattr(cluster, name, values[name])
    cluster.save(update_fields=changed)


def store_guarantees(
    cluster: Cluster, before: list[Tenant], after: list[Tenant], *, actor: str, note: str, now: datetime
) -> None:
    old, new = ({tenant.name: tenant for tenant in side} for side in (before, after))
    changed = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
    if not changed:
        return
    latest = dict(cluster.guarantee_versions.values_list("tenant").annotate(Max("version")))
    guarantees, versions = [], []
    for name in changed:
        tenant = new.get(name) or Tenant(name)
        values = {field: getattr(tenant, field) for field in ("cpu", "memory", "resources", "isolated_nodes")}
        values["empty_pool"] = bool(tenant.empty_pool)
        values |= {"parent": tenant.parent or "", "limit": stored_limit(tenant.limit)}
        values |= {"cluster": cluster, "tenant": name, "version": latest.get(name, 0) + 1}
        versions.append(GuaranteeVersion(**values, author=actor, note=note, created_at=now))
        if name in new:
            guarantees.append(Guarantee(**values))
    for names in batches(name for name in changed if name in old):
        cluster.guarantees.filter(tenant__in=names).delete()
    Guarantee.objects.bulk_create(guarantees, batch_size=1000)
    GuaranteeVersion.objects.bulk_create(versions, batch_size=1000)


def store_closed_hosts(
    cluster: Cluster, changes: Sequence[ops.Change], snapshot: Snapshot, *, actor: str, now: datetime
) -> None:
    touched = {change.host for change in changes if isinstance(change, ops.CloseHost | ops.OpenHost)}
    if not touched:
        return
    hosts = {supervisor.id: supervisor.host for supervisor in snapshot.supervisors}
    workers = Counter(hosts[worker.supervisor] for worker in snapshot.workers)
    entries = {entry.host: entry for entry in cluster.closed_hosts.all() if entry.host in touched}
    replaced = [entry.pk for entry in entries.values()]
    closed_in = {host: entry.closed_in for host, entry in entries.items()}
    for index, change in enumerate(changes):
        if isinstance(change, ops.OpenHost):
            entries.pop(change.host, None)
        elif isinstance(change, ops.CloseHost):
            _check_expiry(change, now, f"changes[{index}].expires")
            entry = entries.setdefault(change.host, ClosedHost(cluster=cluster, host=change.host))
            entry.closed_in = closed_in.get(change.host, cluster.revision + 1)
            if entry.kind != change.kind:
                entry.author, entry.created_at, entry.workers_when_closed = actor, now, workers[change.host]
            for name, value in change.given().items():
                setattr(entry, name, value)
    for pks in batches(replaced):
        ClosedHost.objects.filter(pk__in=pks).delete()
    ClosedHost.objects.bulk_create(entries.values(), batch_size=1000)


def copy_closure_details(cluster: Cluster, entries: Iterable[ClosedHost]) -> None:
    """From another cluster's entries, to this one's for the same hosts."""
    fields = ["reason", "expires", "author", "created_at", "workers_when_closed"]
    own = {entry.host: entry for entry in cluster.closed_hosts.all()}
    shared = [entry for entry in entries if entry.host in own]
    for entry in shared:
        for name in fields:
            setattr(own[entry.host], name, getattr(entry, name))
    ClosedHost.objects.bulk_update([own[entry.host] for entry in shared], fields, batch_size=100)


def _check_expiry(change: ops.CloseHost, now: datetime, path: str) -> None:
    if isinstance(change.expires, datetime) and (change.expires.year > LAST_YEAR or change.expires <= now):
        raise InputError(path, f"must be in the future, and no later than the year {LAST_YEAR}")
