"""What a report's rows are about, and the series that each is read from."""

from typing import NamedTuple

from django.db.models import Q, QuerySet

from apps.clusters.models import Cluster, Series
from apps.reports.query import Query

Kind = Series.Kind
COLUMNS = ("tenant", "topology", "pk", "first_at", "ended_at")


class Subject(NamedTuple):
    """A series' columns, in the order that rows are sorted by."""

    tenant: str
    topology: str
    pk: int
    first_at: int
    ended_at: int | None
    added: tuple[int, ...] = ()  # more series, as clusters/history/subtrees.py describes

    def existed_in(self, start: int, end: int) -> bool:
        return self.first_at < end and (self.ended_at is None or self.ended_at >= start)


def subjects_of(cluster: Cluster, query: Query, start: int, end: int) -> list[Subject]:
    """Sorted here, since the two databases collate differently."""
    alive = cluster.series.filter(Q(ended_at=None) | Q(ended_at__gte=start), first_at__lt=end)
    if query.tenant:
        alive = alive.filter(tenant=query.tenant)
    by_tenant = query.tenant or "tenant" in query.group_by
    if query.under and by_tenant:
        own, children = Q(kind=Kind.TENANT, tenant=query.under), Q(kind=Kind.SUBTREE, topology=query.under)
        return sorted(subject._replace(topology="") for subject in _read(alive.filter(own | children)))
    if query.under or (query.rolled_up and by_tenant):
        return sorted(_subtrees(cluster, alive.filter(kind=Kind.TENANT), query.under or query.tenant))
    if "topology" in query.group_by:
        # Only a tenant's series holds its guarantee.
        kinds = [Kind.TOPOLOGY, Kind.TENANT] if query.guarantee_rows else [Kind.TOPOLOGY]
    else:
        kinds = [Kind.TENANT if by_tenant else Kind.CLUSTER]
    return sorted(_read(alive.filter(kind__in=kinds)))


def _subtrees(cluster: Cluster, tenants: QuerySet[Series], only: str) -> list[Subject]:
    """One tenant's wherever it was, or else each tenant's while it had no parent."""
    # Series that have ended count too: totals are rounded, so every range must add up the same ones.
    parts = cluster.series.filter(Q(tenant=only) if only else Q(topology=""), kind=Kind.SUBTREE)
    added: dict[str, tuple[int, ...]] = {}
    for tenant, pk in parts.values_list("tenant", "pk"):
        added[tenant] = (*added.get(tenant, ()), pk)
    found = _read(tenants.filter(tenant=only) if only else tenants)
    return [subject._replace(added=added.get(subject.tenant, ())) for subject in found]


def _read(series: QuerySet[Series]) -> list[Subject]:
    return [Subject(*columns) for columns in series.values_list(*COLUMNS)]


def parents_with_history(cluster: Cluster) -> list[str]:
    found = cluster.series.filter(kind=Kind.SUBTREE).exclude(topology="")
    return sorted(found.values_list("topology", flat=True).distinct())
