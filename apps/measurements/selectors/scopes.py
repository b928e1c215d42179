"""The part of a cluster that a page or a route asks about."""

from typing import Any, NamedTuple

from django.shortcuts import get_list_or_404, get_object_or_404

from apps.clusters.models import Cluster
from apps.measurements.models import Day
from apps.measurements.selectors.current import MeasuredLoad, summed, tenant_tree
from apps.measurements.selectors.workers import WorkerLoad, worker_loads


class Scope(NamedTuple):
    name: str
    workers: dict[str, Any]  # a filter of `Worker`
    kind: str = Day.Kind.TOPOLOGY  # these three choose its days
    names: tuple[str, ...] | None = None
    tenants: tuple[str, ...] | None = None

    def loads(self, cluster: Cluster) -> list[WorkerLoad]:
        return worker_loads(cluster, **self.workers)

    def now(self, cluster: Cluster) -> MeasuredLoad:
        return summed(self.name, self.loads(cluster))


def scope_of(cluster: Cluster, *, tenant: str = "", topology: str = "", host: str = "") -> Scope:
    """The whole cluster, unless one is given. `topology` is an id. Raises Http404."""
    if topology:
        name = get_object_or_404(cluster.topologies.only("name", "cluster"), key=topology).name
        return Scope(topology, {"topology__key": topology}, names=(name,))
    if tenant:
        get_object_or_404(cluster.tenants, name=tenant)
        tenants = tuple(tenant_tree(cluster).subtree(tenant))
        return Scope(tenant, {"topology__owner__in": tenants}, tenants=tenants)
    if host:
        keys = tuple(each.key for each in get_list_or_404(cluster.supervisors, host=host))
        return Scope(host, {"supervisor__host": host}, Day.Kind.SUPERVISOR, keys)
    return Scope(cluster.name, {})
