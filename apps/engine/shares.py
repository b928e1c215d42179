"""Each tenant's own part of a tree's guarantees, so that sums over tenants count nothing twice."""

from collections.abc import Mapping

from apps.engine.charges import Charge
from apps.engine.snapshot import Tenant, milli
from apps.engine.tree import Tree


def own_shares(tree: Tree, claims: Mapping[str, Charge]) -> list[Tenant]:
    """Flat guarantees of CPU and memory that cover as much of each tenant's claim as the tree does.

    A parent has what it has not divided. Where its children are promised more than it has, and claim it,
    they share its guarantee in proportion to their claims.
    """
    if tree.is_flat:
        return list(tree.tenants.values())
    cpu, memory = (
        _shares(tree, resource, {name: claim[index] for name, claim in claims.items()})
        for index, resource in enumerate(("cpu", "memory"))
    )
    return [Tenant(name, cpu[name] / 1000, memory[name] / 1000) for name in tree.tenants]


def _shares(tree: Tree, resource: str, claims: Mapping[str, int]) -> dict[str, int]:
    order = list(tree.in_order())
    whole = {name: milli(getattr(tree.tenants[name], resource)) for name in order}
    shares = {name: max(0, whole[name] - sum(whole[c] for c in tree.children(name))) for name in order}
    claimed = {name: min(shares[name], claims.get(name, 0)) for name in order}
    wanted: dict[str, int] = {}
    covered: dict[str, int] = {}
    for name in reversed(order):
        wanted[name] = claimed[name] + sum(covered[child] for child in tree.children(name))
        covered[name] = min(wanted[name], whole[name])
    for name in (name for name in order if covered[name] < wanted[name]):
        if claimed[name]:
            shares[name] = claimed[name] * covered[name] // wanted[name]
        for child in tree.children(name):
            covered[child] = covered[child] * covered[name] // wanted[name]
    return shares
