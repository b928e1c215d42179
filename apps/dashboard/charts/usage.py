"""Who uses what, by class of capacity."""

from django.db.models import Sum

from apps.clusters.models import Cluster, Tenant, Topology
from apps.clusters.selectors import tree
from apps.dashboard import text
from apps.dashboard.charts.figures import LONGEST_TICK, Chart, Series, bar_chart
from apps.engine.accounting import USED_CLASSES, Amounts

MOST_BARS = 12
MOST_BRANCHES = 20


def tenants_chart(cluster: Cluster, resource: str) -> Chart:
    """The tenants that use most, each against its guarantee."""
    largest = list(
        cluster.tenants.exclude(children__gt=0, used_cpu=0, used_memory=0).order_by(
            f"-used_{resource}", f"-guarantee_{resource}", "name"
        )[: MOST_BARS + 1]
    )
    shown = largest[:MOST_BARS]
    guarantees = [getattr(tenant.own_guarantee, resource) / text.PER_UNIT[resource] for tenant in shown]
    series = _by_class([tenant.classes for tenant in shown], resource)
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


def tree_chart(cluster: Cluster, top: Tenant | None, resource: str) -> Chart:
    """Each subtree against its guarantee, for as many levels as there is room for."""
    largest = tree.largest(cluster, top, MOST_BRANCHES + 1)
    place = {tenant.name: index for index, tenant in enumerate(largest)}
    shown = sorted(largest[:MOST_BRANCHES], key=lambda t: [place.get(n, 0) for n in (*t.ancestors, t.name)])
    unit = text.PER_UNIT[resource]
    series = _by_class([tenant.subtree.classes for tenant in shown], resource)
    series.append(Series("Guarantee", [getattr(t.guarantee, resource) / unit for t in shown], reference=True))
    limits = [getattr(tenant.limit, resource, None) for tenant in shown]
    if any(limit is not None for limit in limits):
        series.append(Series("Limit", [limit and limit / unit for limit in limits], "bad", reference=True))
    cut = f" (the top {MOST_BRANCHES})" if len(largest) > MOST_BRANCHES else ""
    return bar_chart(
        id=f"tenants-{resource}",
        title=f"{text.RESOURCES[resource]} at each level{cut}",
        categories=[_branch(t) if t.parent in place else t.name for t in shown],
        series=series,
        category_title="Tenant",
        value_title=text.UNITS[resource],
    )


def _branch(tenant: Tenant) -> str:
    label = f"{tenant.parent} / {tenant.name}"
    return label if len(label) <= LONGEST_TICK else f"… / {tenant.name}"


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


def _by_class(classes: list[dict[str, Amounts]], resource: str) -> list[Series]:
    series = [
        Series(
            name.capitalize(), [getattr(c[name], resource) / text.PER_UNIT[resource] for c in classes], name
        )
        for name in USED_CLASSES
    ]
    return [one for one in series if any(one.values)] or series[:1]


def _cut(found: int) -> str:
    return f" (the {MOST_BARS} largest)" if found > MOST_BARS else ""
