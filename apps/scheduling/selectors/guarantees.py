"""Guarantees side by side, and how each came to be."""

from django.db.models import Max
from msgspec import Struct
from msgspec.structs import replace

from apps.clusters.models import Cluster, Guarantee, GuaranteeVersion
from apps.clusters.models.policy import GuaranteeValues
from apps.clusters.selectors.snapshots import read_snapshot
from apps.engine.changes import SetGuarantee
from apps.scheduling.analysis.promises import overpromises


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


def diffs(*, cluster: Cluster, versions: list[GuaranteeVersion]) -> dict[int, list[FieldChange]]:
    """For each version, by primary key: how it differs from the one before."""
    candidates = cluster.guarantee_versions.filter(
        tenant__in={version.tenant for version in versions},
        version__in={version.version - 1 for version in versions},
    )
    earlier = {(version.tenant, version.version + 1): version for version in candidates}
    return {v.pk: diff(earlier.get((v.tenant, v.version), GuaranteeVersion()), v) for v in versions}


def diff(before: GuaranteeValues, after: GuaranteeValues) -> list[FieldChange]:
    fields = [
        (name, getattr(before, name), getattr(after, name)) for name in ("cpu", "memory", "isolated_nodes")
    ]
    generic = sorted(before.resources.keys() | after.resources.keys())
    fields += [(name, before.resources.get(name, 0), after.resources.get(name, 0)) for name in generic]
    return [FieldChange(*field) for field in fields if field[1] != field[2]]


def restoring(version: GuaranteeVersion) -> SetGuarantee:
    """A rollback is a new version with the old values."""
    return SetGuarantee(
        version.tenant, version.cpu, version.memory, version.resources, version.isolated_nodes
    )
