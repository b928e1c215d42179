"""Guarantees side by side, and how each came to be."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from django.db.models import Max, OuterRef, Q, QuerySet, Subquery
from msgspec import Struct

from apps.clusters.models import Cluster, Guarantee, GuaranteeVersion
from apps.clusters.models.limits import limit_of
from apps.clusters.models.policy import GuaranteeValues, tenants_in
from apps.clusters.selectors import lists
from apps.engine.changes import Change, SetGuarantee, tenants_named
from apps.engine.snapshot import Limit, Tenant, milli
from apps.scheduling.analysis.oversold import beyond_capacity, beyond_supervisors, tree_warnings

AMOUNTS = ("cpu", "memory", "isolated_nodes", "empty_pool")


class FieldChange(Struct):
    field: str  # cpu, memory, isolated_nodes, empty_pool (0 or 1), or a generic resource
    before: float
    after: float


class Warnings(Struct):
    oversold: list[str]
    tree: list[str]


class TreeChange(Struct):
    field: Literal["parent", "limit"]
    before: str | Limit | None
    after: str | Limit | None


def guarantees(*, cluster: Cluster) -> list[Guarantee]:
    """One for each tenant, by name, as `lists.guarantee` gives it."""
    found = {guarantee.tenant: guarantee for guarantee in cluster.guarantees.all()}
    latest = dict(cluster.guarantee_versions.values_list("tenant").annotate(Max("version")))
    others = set(cluster.tenants.values_list("name", flat=True)) - found.keys()
    found |= lists.default_guarantees(cluster, {name: latest.get(name, 0) for name in others})
    return [found[name] for name in sorted(found)]


def warnings(*, cluster: Cluster) -> list[str]:
    found = warnings_by_kind(cluster=cluster)
    return found.oversold + found.tree


def warnings_by_kind(*, cluster: Cluster) -> Warnings:
    """About our guarantees, even where Storm's own are the ones in effect."""
    ours = tenants_in(cluster.guarantees.all())
    if cluster.scheduler == "multitenant":
        return Warnings(beyond_supervisors(ours, cluster.totals.supervisors), [])
    return Warnings(_oversold(cluster, ours), tree_warnings(ours))


def warnings_about(*, cluster: Cluster, tenant: str) -> list[str]:
    """Its own guarantee, and how it is divided."""
    if cluster.scheduler == "multitenant":
        return []
    family = cluster.guarantees.filter(Q(tenant=tenant) | Q(parent=tenant))
    return tree_warnings(tenants_in(family))


def _oversold(cluster: Cluster, ours: list[Tenant]) -> list[str]:
    has = cluster.totals
    capacity = Counter(cpu=milli(has.capacity.cpu), memory=milli(has.capacity.memory))
    if any(tenant.resources for tenant in ours):
        for resources in cluster.supervisors.values_list("resources", flat=True):
            capacity.update({name: milli(value) for name, value in resources.items()})
    return beyond_capacity(ours, capacity)


def unused_pools(*, cluster: Cluster) -> list[str]:
    """The tenants that have a pool, even an empty one, under a scheduler that has no pools."""
    if cluster.scheduler == "multitenant":
        return []
    pools = cluster.guarantees.filter(Q(isolated_nodes__gt=0) | Q(empty_pool=True))
    return sorted(pools.values_list("tenant", flat=True))


def versions(*, cluster: Cluster) -> QuerySet[GuaranteeVersion, Any]:
    """Newest first. Each has the values that `diff` reads, and its tenant's `newest` version."""
    before = cluster.guarantee_versions.filter(tenant=OuterRef("tenant"), version=OuterRef("version") - 1)
    last = cluster.guarantee_versions.filter(tenant=OuterRef("tenant")).order_by("-version")
    columns = (*AMOUNTS, "resources", "parent", "limit")
    previous = {f"previous_{name}": Subquery(before.values(name)) for name in columns}
    return cluster.guarantee_versions.annotate(
        **previous, newest=Subquery(last.values("version")[:1])
    ).order_by("-id")


def newest(*, cluster: Cluster, tenants: Iterable[str]) -> dict[str, GuaranteeVersion]:
    """The latest version of each of these tenants that has any."""
    last = cluster.guarantee_versions.values("tenant").annotate(last=Max("pk")).values("last")
    wanted = set(tenants)
    return {v.tenant: v for v in cluster.guarantee_versions.filter(pk__in=last) if v.tenant in wanted}


def versions_set_by(*, cluster: Cluster, changes: Iterable[Change]) -> dict[str, int]:
    """The present versions of the guarantees that these changes set: `commit`'s `expected_versions`."""
    tenants = tenants_named(changes)
    found = newest(cluster=cluster, tenants=tenants) if tenants else {}
    return {tenant: found[tenant].version if tenant in found else 0 for tenant in tenants}


def diff(version: Any) -> list[FieldChange]:
    """How one of `versions` differs from the version before it."""
    old, new = version.previous_resources or {}, version.resources
    fields = [(name, getattr(version, f"previous_{name}") or 0, getattr(version, name)) for name in AMOUNTS]
    fields += [(name, old.get(name, 0), new.get(name, 0)) for name in sorted(old.keys() | new.keys())]
    # The plus turns a flag into a number.
    return [FieldChange(name, +before, +after) for name, before, after in fields if before != after]


def tree_diff(version: Any) -> list[TreeChange]:
    changes = (
        TreeChange("parent", version.previous_parent or None, version.parent or None),
        TreeChange("limit", limit_of(version.previous_limit), limit_of(version.limit)),
    )
    return [change for change in changes if change.before != change.after]


def restoring(version: GuaranteeValues) -> SetGuarantee:
    """A rollback is a new version with the old values."""
    return SetGuarantee.of(version.as_tenant())
