"""Which routes hear of an alert, and what silences it."""

from datetime import datetime
from functools import cached_property

from apps.clusters.models import Cluster, Guarantee, MaintenanceHost
from apps.clusters.times import in_utc
from apps.engine.collecting import grouped
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree
from apps.paging.messages import FOR_TENANTS
from apps.paging.models import Route, Silence
from apps.paging.selectors.silences import in_effect
from apps.reports.models import Alert


def covers(route: Route, cluster: Cluster) -> bool:
    return route.cluster_name in ("", cluster.name) and (cluster.traits.live or route.sandboxes)


class Matcher:
    """For one moment. Its queries do not grow with the number of alerts."""

    def __init__(self, now: datetime) -> None:
        self.now = now
        self._trees: dict[int, Tree] = {}

    def hears(self, route: Route, alert: Alert) -> bool:
        """Silences apart. An alert of the whole server concerns every cluster, and no tenant."""
        if route.kinds and alert.kind not in route.kinds:
            return False
        if not alert.cluster_name:
            return not route.tenant
        cluster = self._clusters.get(alert.cluster_id or 0)
        if not (cluster and covers(route, cluster)):
            return False
        return not route.tenant or (alert.kind in FOR_TENANTS and self._is_under(route.tenant, alert))

    def is_silenced_on(self, route: Route, alert: Alert) -> bool:
        """An alert of the whole server is silenced only if all of the route's clusters silence it."""
        if alert.cluster_id:
            return bool(self.why_silenced(alert, alert.cluster_id))
        covered = [pk for pk, cluster in self._clusters.items() if covers(route, cluster)]
        return bool(covered) and all(self.why_silenced(alert, pk) for pk in covered)

    def why_silenced(self, alert: Alert, cluster_id: int) -> str:
        """Empty if it is not."""
        if maintenance := self._under_maintenance.get((cluster_id, alert.host)):
            return f"{alert.host} is out for maintenance {maintenance}."
        for silence in self._silences.get(cluster_id, ()):
            if self.matches(silence, alert):
                return f"By {silence.author}, until {in_utc(silence.ends)}: {silence.reason}"
        return ""

    def shown_silence(self, alert: Alert, cluster: Cluster) -> str:
        """For the cluster's page and API route."""
        return "" if alert.ended_at else self.why_silenced(alert, cluster.pk)

    def matches(self, silence: Silence, alert: Alert) -> bool:
        return (
            silence.kind in ("", alert.kind)
            and silence.host.casefold() in ("", alert.host.casefold())
            and (not silence.tenant or self._is_under(silence.tenant, alert))
        )

    def _is_under(self, tenant: str, alert: Alert) -> bool:
        if not (alert.tenant and alert.cluster_id):
            return False
        if alert.cluster_id not in self._trees:
            rows = Guarantee.objects.filter(cluster=alert.cluster_id).values_list("tenant", "parent")
            self._trees[alert.cluster_id] = Tree(Tenant(name, parent=parent or None) for name, parent in rows)
        return tenant in self._trees[alert.cluster_id].path(alert.tenant)

    @cached_property
    def _clusters(self) -> dict[int, Cluster]:
        return Cluster.objects.only("name", "mode").in_bulk()

    @cached_property
    def _silences(self) -> dict[int, list[Silence]]:
        """The one that lasts longest first."""
        found = Silence.objects.filter(in_effect(self.now)).order_by("-ends")
        return grouped(found, lambda silence: silence.cluster_id)

    @cached_property
    def _under_maintenance(self) -> dict[tuple[int, str], int]:
        out = MaintenanceHost.objects.filter(state__in=MaintenanceHost.OUT, maintenance__ended_at=None)
        return {
            (cluster, host): job for cluster, host, job in out.values_list("cluster", "host", "maintenance")
        }


def routes_of(cluster: Cluster) -> list[Route]:
    return [route for route in Route.objects.defer("address") if covers(route, cluster)]
