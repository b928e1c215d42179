"""What the manager of a parent may do: divide its guarantee among its children."""

from collections.abc import Sequence

from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.engine.changes import SetGuarantee
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree
from apps.engine.units import exact_amount


def division_denial(parent: str, cluster: Cluster, changes: Sequence[SetGuarantee]) -> str | None:
    """Why these changes are more than a division of the parent's guarantee, or None."""
    rows = cluster.guarantees.filter(parent=parent) | cluster.guarantees.filter(tenant=parent)
    before = Tree(row.as_tenant() for row in rows)
    tenants = dict(before.tenants)
    for change in changes:
        if before.parent(change.tenant) != parent:
            return f"You manage the children of {parent}. {change.tenant}'s guarantee needs the admin role."
        old = tenants[change.tenant]
        tenants[old.name] = new = replace(old, **change.given(without="tenant"))
        if _without_amounts(new) != _without_amounts(old):
            return f"You may divide {parent}'s guarantee. A parent, a limit or a pool needs the admin role."
    has = before.guarantee(parent)
    for resource, total in Tree(tenants.values()).promised_to_children(parent).items():
        # If an admin has promised too much already, a manager can still lower guarantees.
        if total > has.get(resource, 0) and _raises_any(before, tenants, resource):
            return (
                f"{parent}'s children would have {exact_amount(resource, total)} in all, and {parent} has "
                f"{exact_amount(resource, has.get(resource, 0))}. Lower another's, or ask an admin."
            )
    return None


def _raises_any(before: Tree, after: dict[str, Tenant], resource: str) -> bool:
    return any(t.amounts.get(resource, 0) > before.guarantee(t.name).get(resource, 0) for t in after.values())


def _without_amounts(tenant: Tenant) -> Tenant:
    return replace(tenant, cpu=0, memory=0, resources={})
