"""What Storm's own scheduler cannot be told of our policy."""

from collections.abc import Collection

from apps.clusters.merging import Policy
from apps.engine.tree import Tree
from apps.engine.wording import some


def lost_in_storm(policy: Policy, owners: Collection[str]) -> list[str]:
    """A sentence for each loss. `owners` are those that have topologies."""
    tree, lost = Tree(policy.guarantees), []
    parents = sorted(name for name in tree.tenants if tree.children(name))
    if parents:
        lost.append(
            f"Storm knows no tree, so each owner gets its own figures. Under {some(parents)}, what a team"
            " leaves unused goes to anyone, not to its siblings first, and no parent covers a team."
        )
    if owning := [name for name in parents if name in owners]:
        lost.append(
            f"Storm gives the whole guarantee of {some(owning)} to that owner's own topologies,"
            " on top of its children's."
        )
    if limited := sorted(tenant.name for tenant in policy.guarantees if tree.limit(tenant.name)):
        lost.append(f"Storm has no limits, so nothing caps {some(limited)}.")
    if policy.settings.default_limit:
        lost.append("Storm has no default limit.")
    if policy.reservations:
        lost.append(
            "Storm has no reservations. The file changes as each starts and ends, if this server is up,"
            " and Storm follows about a minute later."
        )
    return lost
