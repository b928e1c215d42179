"""What rolling a guarantee back takes with it. The versions of one save have the same `created_at`."""

from typing import Any

from django.db.models import Count, Max, Min, QuerySet
from msgspec import Struct

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster, GuaranteeVersion
from apps.clusters.selectors import lists
from apps.engine.changes import Change, RemoveGuarantee
from apps.engine.wording import some
from apps.scheduling.selectors import guarantees


class Rollback(Struct):
    changes: list[Change]
    versions: dict[str, int]  # the present ones, for `commit` to expect


def last_saved_with_others(*, cluster: Cluster) -> dict[str, int]:
    """For each tenant, its newest version that was saved together with another tenant's."""
    versions = cluster.guarantee_versions
    saves = versions.values("created_at").annotate(tenants=Count("tenant", distinct=True))
    shared = versions.filter(created_at__in=saves.filter(tenants__gt=1).values("created_at"))
    return dict(shared.values_list("tenant").annotate(Max("version")))


def rollback(*, cluster: Cluster, tenant: str, version: int, together: bool) -> Rollback:
    """Takes a tenant back to a version, where 0 is before its first.

    With `together`, each save that this undoes is undone for the other tenants in it too. Raises Conflict if
    one of those has been saved again since, as that edit would be lost.
    """
    undone = cluster.guarantee_versions.filter(tenant=tenant, version__gt=version)
    others = _saved_with(cluster, undone).exclude(tenant=tenant) if together else undone.none()
    spans = list(others.values_list("tenant").annotate(Min("version"), Count("version")))
    targets = {tenant: version} | {name: first - 1 for name, first, _ in spans}
    present = {name: v.version for name, v in guarantees.newest(cluster=cluster, tenants=targets).items()}
    if edited := sorted(name for name, _, count in spans if present[name] - targets[name] != count):
        raise Conflict(
            f"{tenant}'s guarantee was saved together with {some(edited, 5)}, which has been saved again "
            "since. Roll back one tenant at a time, or edit them together. Nothing was changed."
        )
    return Rollback(_restoring(cluster, targets), present)


def _saved_with(cluster: Cluster, versions: QuerySet[GuaranteeVersion]) -> QuerySet[GuaranteeVersion, Any]:
    return cluster.guarantee_versions.filter(created_at__in=versions.values("created_at"))


def _restoring(cluster: Cluster, targets: dict[str, int]) -> list[Change]:
    found = cluster.guarantee_versions.filter(version__in=set(targets.values()))
    changes: dict[str, Change] = {
        old.tenant: guarantees.restoring(old) for old in found if targets.get(old.tenant) == old.version
    }
    # Before our first version a tenant had Storm's own guarantee, or none.
    firsts = lists.default_guarantees(cluster, dict.fromkeys(targets.keys() - changes.keys(), 0))
    for name, storms in firsts.items():
        is_empty = storms.as_tenant() == GuaranteeVersion(tenant=name).as_tenant()
        changes[name] = RemoveGuarantee(name) if is_empty else guarantees.restoring(storms)
    return [changes[name] for name in sorted(changes)]
