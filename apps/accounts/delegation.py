"""What the manager of a parent may do: divide its guarantee among its children."""

from collections.abc import Sequence

from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster, Reservation
from apps.engine.changes import AddReservation, CancelReservation, SetGuarantee
from apps.engine.reservations import Booking, beyond_limit, beyond_parent
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree
from apps.engine.units import exact_amount

Division = SetGuarantee | AddReservation | CancelReservation


def division_denial(parent: str, cluster: Cluster, changes: Sequence[Division]) -> str | None:
    """Why these changes are more than a division of the parent's guarantee, or None."""
    rows = cluster.guarantees.filter(parent=parent) | cluster.guarantees.filter(tenant=parent)
    before = Tree(row.as_tenant() for row in rows)
    tenants = dict(before.tenants)
    for change in (change for change in changes if isinstance(change, SetGuarantee)):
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
    return _reservation_denial(parent, cluster, changes, before, Tree(tenants.values()))


def _reservation_denial(
    parent: str, cluster: Cluster, changes: Sequence[Division], before: Tree, after: Tree
) -> str | None:
    """A reservation within the parent divides it for a time, so the sum must hold at every moment."""
    now = timezone.now()
    stored = {row.pk: row.as_booking() for row in cluster.reservations.filter(state__in=Reservation.OPEN)}
    added = [Booking.of(change, now) for change in changes if isinstance(change, AddReservation)]
    cancelled = [stored.pop(c.id) for c in changes if isinstance(c, CancelReservation) and c.id in stored]
    for one in (*added, *cancelled):
        if before.parent(one.tenant) != parent:
            return f"You manage the children of {parent}. {one.tenant}'s reservations need the admin role."
        if not one.within_parent:
            return (
                f"A reservation that adds to {parent}'s guarantee too needs the admin role. "
                "You may make and cancel those that come out of it (`within_parent`)."
            )
    bookings = [*stored.values(), *added]
    raises = any(_raises_any(before, after.tenants, resource) for resource in ("cpu", "memory"))
    shares = [one for one in bookings if one.within_parent and before.parent(one.tenant) == parent]
    for one in shares if raises else added:
        if excess := beyond_parent(after, bookings, parent, max(one.starts, now), one.ends):
            figures = " and ".join(exact_amount(*part) for part in excess.items())
            return (
                f"With reservations, {parent}'s children would have {figures} more than {parent} has. "
                "Lower another's, or ask an admin."
            )
        if beyond_limit(after, bookings, one.tenant, one):
            return f"With its reservation {one.tenant} would pass its limit, which needs the admin role."
    return None


def _raises_any(before: Tree, after: dict[str, Tenant], resource: str) -> bool:
    return any(t.amounts.get(resource, 0) > before.guarantee(t.name).get(resource, 0) for t in after.values())


def _without_amounts(tenant: Tenant) -> Tenant:
    return replace(tenant, cpu=0, memory=0, resources={})
