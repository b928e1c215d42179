"""Whether a cluster could honour all of its guarantees at once."""

from collections import Counter

from apps.engine.charges import total_of
from apps.engine.snapshot import Snapshot, Tenant
from apps.engine.units import amount


def oversold_warnings(snapshot: Snapshot) -> list[str]:
    """A sentence for each resource of which more is guaranteed than the cluster has."""
    if snapshot.scheduler == "multitenant":
        return beyond_supervisors(snapshot.tenants, len(snapshot.supervisors))
    return beyond_capacity(snapshot.tenants, total_of(snapshot.supervisors))


def beyond_supervisors(tenants: list[Tenant], supervisors: int) -> list[str]:
    pooled = sum(tenant.isolated_nodes for tenant in tenants)
    warning = f"Isolated pools add up to {pooled:,} supervisors, but the cluster has {supervisors:,}."
    return [warning] if pooled > supervisors else []


def beyond_capacity(tenants: list[Tenant], capacity: Counter[str]) -> list[str]:
    return [
        f"Guarantees add up to {amount(name, total / 1000)}, which is "
        f"{amount(name, (total - capacity[name]) / 1000)} more than the cluster has."
        for name, total in total_of(tenants).items()
        if total > capacity[name]
    ]
