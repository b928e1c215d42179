"""What to warn of about reservations, now and at each later moment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from apps.clusters.state import ClusterState
from apps.clusters.times import in_utc
from apps.engine.charges import total_of
from apps.engine.reservations import (
    RESOURCES,
    Booking,
    as_of,
    beyond_limit,
    beyond_parent,
    levels,
    with_reservations,
)
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree, covers_nothing
from apps.engine.units import amount

MOST_CHECKED = 5  # of the reservations in one list of changes


def reservation_warnings(state: ClusterState, now: datetime) -> list[str]:
    """`state` is the cluster after some changes, so the reservations that they make have no id yet."""
    bookings = state.policy.reservations
    if not bookings:
        return []
    new = [one for one in bookings if not one.id]
    if state.facts.scheduler == "multitenant":
        return (
            ["The multitenant scheduler counts only slots, so a reservation starts nothing."] if new else []
        )
    tree = Tree(state.standing_tenants, state.policy.settings.default_limit or None)
    during = (max(now, min(one.starts for one in new)), max(one.ends for one in new)) if new else (now, None)
    found = oversold_later(tree, bookings, total_of(state.facts.supervisors), now, *during)
    for one in new[:MOST_CHECKED]:
        found += _doubts(state, tree, one, now)
    if new and state.policy.traits.storm_schedules and not state.policy.published:
        found.append("Publishing is off, so Storm will not hear of this reservation.")
    return list(dict.fromkeys(found))


def adding_to_total(tree: Tree, bookings: Sequence[Booking]) -> list[Booking]:
    """The others only divide a parent's guarantee."""
    return [one for one in bookings if not (one.within_parent and tree.parent(one.tenant))]


def standing_total(tree: Tree) -> Counter[str]:
    """In thousandths. A parent's guarantee covers its children's."""
    return total_of([tenant for tenant in tree.tenants.values() if not tree.parent(tenant.name)])


def oversold_later(
    tree: Tree,
    bookings: Sequence[Booking],
    capacity: Counter[str],
    now: datetime | None,
    since: datetime,
    until: datetime | None = None,
) -> list[str]:
    """A sentence about each resource's worst moment, unless that is `now`, which has its own warning."""
    standing, found = standing_total(tree), []
    steps = list(levels(adding_to_total(tree, bookings), since))
    for name in RESOURCES:
        spans = [
            (level[name], start, end)
            for (start, level), (end, _) in pairwise(steps)
            if not until or start < until
        ]
        reserved, start, end = max(spans, key=lambda span: span[0], default=(0, since, since))
        excess = standing[name] + reserved - capacity[name]
        if reserved and excess > 0 and start != now:
            first = next(at for level, at, _ in spans if level and standing[name] + level > capacity[name])
            found.append(
                f"The cluster is oversold from {in_utc(first)}. At worst, "
                f"{'' if first == start else f'from {in_utc(start)} '}until {in_utc(end)}, guarantees and "
                f"reservations add up to {amount(name, (standing[name] + reserved) / 1000)}, which is "
                f"{amount(name, excess / 1000)} more than it has."
            )
    return found


def _doubts(state: ClusterState, tree: Tree, one: Booking, now: datetime) -> Iterator[str]:
    bookings, name, start = state.policy.reservations, one.tenant, max(one.starts, now)
    if name not in tree.tenants and not any(t.owner == name for t in state.snapshot.topologies):
        yield f"{name} has no guarantee and no topologies. Is the name right?"
    then = Tree(with_reservations(state.standing_tenants, as_of(bookings, start)))
    if not one.active and covers_nothing(then.tenants.get(name) or Tenant(name)):
        yield f"{name} would lack CPU or memory in its guarantee, so the reservation would cover nothing."
    for holder in one.holders(tree):
        if above := beyond_limit(tree, bookings, holder, one):
            yield f"While it lasts, the reservation lifts {holder}'s limit to {figures(above)}."
    parent = tree.parent(name) if one.within_parent else None
    if parent and (excess := beyond_parent(tree, bookings, parent, start, one.ends)):
        yield f"{parent}'s children would be promised {figures(excess)} more than it has."


def figures(amounts: dict[str, float]) -> str:
    return " and ".join(amount(name, value) for name, value in amounts.items() if value)
