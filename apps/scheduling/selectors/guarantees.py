"""Guarantees side by side, and how each came to be."""

from typing import Any

from django.db.models import Max, OuterRef, QuerySet, Subquery
from msgspec import Struct
from msgspec.structs import replace

from apps.clusters.models import Cluster, Guarantee, GuaranteeVersion
from apps.clusters.selectors.snapshots import read_snapshot
from apps.engine.changes import SetGuarantee
from apps.scheduling.analysis.promises import overpromises

AMOUNTS = ("cpu", "memory", "isolated_nodes")


class FieldChange(Struct):
    field: str  # cpu, memory, isolated_nodes, or a generic resource
    before: float
    after: float


def guarantees(*, cluster: Cluster) -> list[Guarantee]:
    """One for each tenant, by name. A tenant with none has zeros, unsaved, at its last version or 0."""
    stored = {guarantee.tenant: guarantee for guarantee in cluster.guarantees.all()}
    latest = dict(cluster.guarantee_versions.values_list("tenant").annotate(Max("version")))
    names = sorted({*stored, *cluster.tenants.values_list("name", flat=True)})
    return [
        stored.get(name) or Guarantee(cluster=cluster, tenant=name, version=latest.get(name, 0))
        for name in names
    ]


def warnings(*, cluster: Cluster) -> list[str]:
    """About our guarantees, even where Storm's own are the ones in effect."""
    ours = [guarantee.as_tenant() for guarantee in cluster.guarantees.all()]
    return overpromises(replace(read_snapshot(cluster), tenants=ours))


def versions(*, cluster: Cluster) -> QuerySet[GuaranteeVersion, Any]:
    """Newest first, each with the `previous` values that `diff` reads."""
    before = cluster.guarantee_versions.filter(tenant=OuterRef("tenant"), version=OuterRef("version") - 1)
    previous = {f"previous_{name}": Subquery(before.values(name)) for name in (*AMOUNTS, "resources")}
    return cluster.guarantee_versions.annotate(**previous).order_by("-id")


def diff(version: Any) -> list[FieldChange]:
    """How one of `versions` differs from the version before it."""
    old, new = version.previous_resources or {}, version.resources
    fields = [(name, getattr(version, f"previous_{name}") or 0, getattr(version, name)) for name in AMOUNTS]
    fields += [(name, old.get(name, 0), new.get(name, 0)) for name in sorted(old.keys() | new.keys())]
    return [FieldChange(*field) for field in fields if field[1] != field[2]]


def restoring(version: GuaranteeVersion) -> SetGuarantee:
    """A rollback is a new version with the old values."""
    return SetGuarantee(
        version.tenant, version.cpu, version.memory, version.resources, version.isolated_nodes
    )
