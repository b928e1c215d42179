"""Whether a cluster, and each parent in it, could honour all of its guarantees at once."""

from collections import Counter
from collections.abc import Container

from apps.engine.charges import total_of
from apps.engine.snapshot import Snapshot, Tenant
from apps.engine.tree import Tree, covers_nothing
from apps.engine.units import amount, exact_amount
from apps.engine.wording import counted, some

MOST_NAMED = 5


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
    """A child's guarantee is part of its parent's."""
    return [
        f"Guarantees add up to {amount(name, total / 1000)}, which is "
        f"{amount(name, (total - capacity[name]) / 1000)} more than the cluster has."
        for name, total in total_of([tenant for tenant in tenants if not tenant.parent]).items()
        if total > capacity[name]
    ]


def tree_warnings(tenants: list[Tenant], first: Container[str] = ()) -> list[str]:
    """Only a few are named, and those in `first`, or with a child in it, come before the rest."""
    tree = Tree(tenants)
    over = tree.overdivided()
    parents = sorted(over, key=lambda name: not any(n in first for n in (name, *tree.children(name))))
    warnings = [_overdivided(name, over[name], tree.guarantee(name)) for name in parents[:MOST_NAMED]]
    if more := len(parents[MOST_NAMED:]):
        warnings.append(f"The same goes for {counted(more, 'more parent')}.")
    if empty := sorted((t for t in tenants if covers_nothing(t)), key=lambda t: t.name not in first):
        names = some([f"{t.name} (no {_lacks(t)})" for t in empty], MOST_NAMED)
        warnings.append(f"A guarantee covers nothing unless it has both CPU and memory: {names}.")
    return warnings


def _overdivided(parent: str, promised: dict[str, float], has: dict[str, float]) -> str:
    sums = " and ".join(exact_amount(name, total) for name, total in promised.items())
    own = " and ".join(exact_amount(name, has.get(name, 0)) for name in promised)
    return f"The guarantees of {parent}'s children add up to {sums}, which is more than its own {own}."


def _lacks(tenant: Tenant) -> str:
    return "memory" if tenant.cpu else "CPU" if tenant.memory else "CPU or memory"
