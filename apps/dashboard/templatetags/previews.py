"""The panels that previews, guarantees and the brake add to other pages."""

from collections.abc import Iterable
from typing import Any

from django import template

from apps.clusters.models import Cluster, Guarantee, GuaranteeVersion, Topology
from apps.dashboard import text
from apps.dashboard.charts.causes import causes_chart
from apps.dashboard.forms.guarantees import GuaranteesForm, summary
from apps.engine.snapshot import Limit
from apps.engine.units import amount, exact_amount
from apps.scheduling.analysis.effects import TenantStanding
from apps.scheduling.selectors import guarantees, rollbacks
from apps.scheduling.selectors.brake import brake_of
from apps.scheduling.selectors.waiting import explain

RECENT_VERSIONS = 5

register = template.Library()
register.filter(guarantees.diff)
register.filter(guarantees.tree_diff)
register.filter("magnitude", lambda figure: abs(figure))
register.filter("guarantee_summary", summary)


@register.filter
def of(value: float, resource: str) -> str:
    """`{{ 800|of:"cpu" }}` is "8 cores"."""
    return amount(resource, value)


@register.filter
def exactly_of(value: float, resource: str) -> str:
    """For the two sides of a change."""
    return exact_amount(resource, value)


@register.filter
def tree_value(value: str | Limit | None) -> str:
    """A parent or a limit."""
    return value if isinstance(value, str) else text.limit(value)


@register.filter
def standing(tenant: TenantStanding | None, resource: str) -> str:
    if tenant is None:
        return text.UNKNOWN
    ratio, used = getattr(tenant.utilization, resource), getattr(tenant.used, resource)
    return f"borrowing {amount(resource, used)}" if ratio is None and used else text.percent(ratio)


@register.filter
def beyond(items: list[object], shown: int) -> int:
    """How many of a list are left out when only so many are shown."""
    return max(0, len(items) - shown)


@register.inclusion_tag("previews/waiting.html")
def why_waiting(cluster: Cluster, topology: Topology) -> dict[str, Any]:
    if topology.state == Topology.State.RUNNING:
        return {}
    why = explain(cluster=cluster, topology=topology)
    chart = causes_chart(why.obstacle) if why.obstacle else None
    return {"cluster": cluster, "topology": topology, "why": why, "causes": chart}


@register.simple_tag
def guarantee_form(cluster: Cluster, guarantee: Guarantee, administers: bool) -> GuaranteesForm:
    return GuaranteesForm(cluster, shown=[guarantee], divides=not administers)


@register.simple_tag
def recent_versions(cluster: Cluster, tenant: str) -> list[Any]:
    return list(guarantees.versions(cluster=cluster).filter(tenant=tenant)[:RECENT_VERSIONS])


@register.simple_tag
def with_last_shared(cluster: Cluster, versions: Iterable[GuaranteeVersion]) -> list[tuple[Any, int]]:
    """Each version, and the newest of its tenant's that was saved together with another tenant's."""
    shared = rollbacks.last_saved_with_others(cluster=cluster)
    return [(version, shared.get(version.tenant, 0)) for version in versions]


@register.simple_tag
def guarantee_warnings(cluster: Cluster) -> guarantees.Warnings:
    return guarantees.warnings_by_kind(cluster=cluster)


@register.inclusion_tag("guarantees/unused_pools.html")
def unused_pools(cluster: Cluster, tenant: str = "") -> dict[str, Any]:
    tenants = [name for name in guarantees.unused_pools(cluster=cluster) if tenant in ("", name)]
    return {"cluster": cluster, "tenants": tenants}


@register.inclusion_tag("brake/banner.html")
def hold_banner(cluster: Cluster) -> dict[str, Any]:
    return {"cluster": cluster, "brake": brake_of(cluster=cluster) if cluster.hold else None}
