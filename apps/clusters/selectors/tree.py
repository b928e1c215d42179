"""The tree of tenants, from their rows. No query here grows with the number of tenants shown."""

from typing import Any

from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat, Left, Length, Replace
from django.db.models.lookups import Exact

from apps.clusters.models import Cluster, Tenant
from apps.clusters.selectors.lists import ByCodePoint

SUMMED = ("requested_cpu", "requested_memory", "used_cpu", "used_memory", "running", "pending")


def has_tree(cluster: Cluster) -> bool:
    return cluster.tenants.filter(children__gt=0).exists()


def tenants(cluster: Cluster, top: Tenant | None = None) -> QuerySet[Tenant, Any]:
    """Each parent before its children, with `depth`, and `subtree_used_cpu` and so on to sort by."""
    found = cluster.tenants.annotate(
        depth=Length("lineage") - Length(Replace("lineage", Value(Tenant.AFTER_ANCESTOR))),
        **{f"subtree_{name}": F(name) + F(f"below_{name}") for name in SUMMED},
    )
    if top:
        # Not `startswith`, which ignores case on SQLite.
        lineage = top.lineage + top.name + Tenant.AFTER_ANCESTOR
        found = found.filter(Q(pk=top.pk) | Q(Exact(Left("lineage", len(lineage)), lineage)))
    return found.order_by(ByCodePoint(Concat("lineage", "name", output_field=TextField())))


def largest(cluster: Cluster, top: Tenant | None, most: int) -> list[Tenant]:
    """Level by level, those that use most CPU. So each comes after its parent."""
    order = ("depth", "-subtree_used_cpu", "-guarantee_cpu", "name")
    return list(tenants(cluster, top).order_by(*order)[:most])


def ancestors(cluster: Cluster, tenant: Tenant) -> list[Tenant]:
    """From the top."""
    return list(tenants(cluster).filter(name__in=tenant.ancestors))
