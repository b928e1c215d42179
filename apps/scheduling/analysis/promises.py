"""Whether a cluster could honour all of its guarantees at once."""

from collections import Counter
from collections.abc import Iterable

from apps.engine import units
from apps.engine.snapshot import Snapshot, Supervisor, Tenant, milli


def overpromises(snapshot: Snapshot) -> list[str]:
    """A sentence for each resource of which more is guaranteed than the cluster has."""
    if snapshot.scheduler == "multitenant":
        return beyond_supervisors(snapshot.tenants, len(snapshot.supervisors))
    return beyond_capacity(snapshot.tenants, totals(snapshot.supervisors))


def beyond_supervisors(tenants: list[Tenant], supervisors: int) -> list[str]:
    pooled = sum(tenant.isolated_nodes for tenant in tenants)
    warning = f"Isolated pools add up to {pooled:,} supervisors, but the cluster has {supervisors:,}."
    return [warning] if pooled > supervisors else []


def beyond_capacity(tenants: list[Tenant], capacity: Counter[str]) -> list[str]:
    return [
        f"Guarantees add up to {amount(name, total / 1000)}, which is "
        f"{amount(name, (total - capacity[name]) / 1000)} more than the cluster has."
        for name, total in totals(tenants).items()
        if total > capacity[name]
    ]


def totals(holders: Iterable[Tenant | Supervisor]) -> Counter[str]:
    """By resource, in thousandths."""
    sums = Counter(cpu=0, memory=0)
    for holder in holders:
        sums["cpu"] += milli(holder.cpu)
        sums["memory"] += milli(holder.memory)
        for name, value in holder.resources.items():
            sums[name] += milli(value)
    return sums


def amount(resource: str, value: float) -> str:
    """With its unit. Cores and GiB would round a small amount to nothing."""
    if resource == "cpu":
        return units.cores(value) if value >= 1 or not value else f"{value:g}% of a core"
    if resource == "memory":
        return units.gib(value) if value >= 1024 or not value else f"{value:,g} MB"
    return f"{value:,.12g} {'isolated supervisors' if resource == 'isolated_nodes' else resource}"
