"""Who uses what, by class of capacity."""

from collections.abc import Iterable

from django.db.models import Sum

from apps.clusters.models import Cluster, Topology
from apps.clusters.models.facts import Demand
from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, bar_chart
from apps.engine.accounting import USED_CLASSES

MOST_BARS = 12


def tenants_chart(cluster: Cluster, resource: str) -> Chart:
    """The tenants that use most, each against its guarantee."""
    largest = list(
        cluster.tenants.order_by(f"-used_{resource}", f"-guarantee_{resource}", "name")[: MOST_BARS + 1]
    )
    shown = largest[:MOST_BARS]
    guarantees = [getattr(tenant.guarantee, resource) / text.PER_UNIT[resource] for tenant in shown]
    series = _by_class(shown, resource)
    if any(guarantees):
        series.append(Series("Guarantee", guarantees, reference=True))
    return bar_chart(
        id=f"tenants-{resource}",
        title=f"{text.RESOURCES[resource]} by tenant{_cut(len(largest))}",
        categories=[tenant.name for tenant in shown],
        series=series,
        category_title="Tenant",
        value_title=text.UNITS[resource],
    )


def racks_chart(topology: Topology) -> Chart:
    by_rack = topology.workers.values_list("supervisor__rack").annotate(total=Sum("cpu"))
    largest = list(by_rack.order_by("-total", "supervisor__rack")[: MOST_BARS + 1])
    shown = largest[:MOST_BARS]
    return bar_chart(
        id="racks-chart",
        title=f"CPU by rack{_cut(len(largest))}",
        categories=[rack for rack, _ in shown],
        series=[Series("Used", [cpu / text.CPU_PER_CORE for _, cpu in shown])],
        category_title="Rack",
        value_title="Cores",
    )


def _by_class(rows: Iterable[Demand], resource: str) -> list[Series]:
    classes = [row.classes for row in rows]
    series = [
        Series(
            name.capitalize(), [getattr(c[name], resource) / text.PER_UNIT[resource] for c in classes], name
        )
        for name in USED_CLASSES
    ]
    return [one for one in series if any(one.values)] or series[:1]


def _cut(found: int) -> str:
    return f" (the {MOST_BARS} largest)" if found > MOST_BARS else ""
