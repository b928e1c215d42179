"""Reservations, which add to a guarantee for a time. docs/reservations.md has the rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from msgspec import UNSET, Struct
from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_AMOUNT, Reserved, Snapshot, Tenant, milli, rounded
from apps.engine.tree import Tree
from apps.engine.validation import InputError

MAX_RESERVATIONS = 1_000  # that have not ended, in one cluster
LAST_YEAR = 8999  # leaves room to show a time in any zone
RESOURCES = ("cpu", "memory")


class Booking(Struct, frozen=True):
    """A reservation that has not ended. `active` is stored, so that no reader depends on its own clock."""

    id: int  # 0 until it is stored
    tenant: str
    cpu: float
    memory: float
    starts: datetime
    ends: datetime
    within_parent: bool = False
    active: bool = False

    @classmethod
    def of(cls, change: ops.AddReservation, now: datetime) -> "Booking":
        starts, amounts = change.starts or now, (rounded(change.cpu), rounded(change.memory))
        return cls(0, change.tenant, *amounts, starts, change.ends, change.within_parent, starts <= now)

    def holders(self, tree: Tree) -> tuple[str, ...]:
        """Whose guarantees it adds to. Work is inside only as far up as every guarantee covers it."""
        return (self.tenant,) if self.within_parent else tree.path(self.tenant)


def as_of(bookings: Iterable[Booking], moment: datetime) -> list[Booking]:
    """As they will stand at a later moment."""
    return [replace(one, active=one.starts <= moment) for one in bookings if one.ends > moment]


def bookings_after(bookings: list[Booking], changes: Sequence[ops.Change], now: datetime) -> list[Booking]:
    """Those that are left, then the new ones. Raises InputError."""
    kept, added = {one.id: one for one in bookings}, []
    for index, change in enumerate(changes):
        if isinstance(change, ops.CancelReservation) and not kept.pop(change.id, None):
            raise InputError(f"changes[{index}].id", f"no reservation {change.id} is active or to come")
        if isinstance(change, ops.AddReservation):
            _check(change, now, f"changes[{index}]")
            added.append(Booking.of(change, now))
    if added and len(kept) + len(added) > MAX_RESERVATIONS:
        raise InputError("", f"past the limit of {MAX_RESERVATIONS:,} reservations that have not ended")
    return [*kept.values(), *added]


def _check(change: ops.AddReservation, now: datetime, path: str) -> None:
    if not (milli(change.cpu) or milli(change.memory)):
        raise InputError(f"{path}.cpu", "a reservation needs some CPU or memory")
    if change.starts and change.starts.year < 1970:
        raise InputError(f"{path}.starts", "must not be before the year 1970")
    if change.starts and change.ends <= change.starts:
        raise InputError(f"{path}.ends", "a reservation must end after it starts")
    if change.ends <= now or change.ends.year > LAST_YEAR:
        raise InputError(f"{path}.ends", f"must be in the future, and no later than the year {LAST_YEAR}")


def with_reservations(tenants: list[Tenant], bookings: Iterable[Booking]) -> list[Tenant]:
    """The guarantees in effect, by name: these, with the active reservations added."""
    if not (active := [one for one in bookings if one.active]):
        return tenants
    tree = Tree(tenants)
    added: dict[str, Counter[str]] = {}
    for one in active:
        for name in one.holders(tree):
            added.setdefault(name, Counter()).update(cpu=milli(one.cpu), memory=milli(one.memory))
    raised = {name: _raised(tree.tenants.get(name) or Tenant(name), more) for name, more in added.items()}
    return sorted((tree.tenants | raised).values(), key=lambda tenant: tenant.name)


def _raised(tenant: Tenant, more: Counter[str]) -> Tenant:
    amounts = {
        name: min((milli(getattr(tenant, name)) + more[name]) / 1000, MAX_AMOUNT) for name in RESOURCES
    }
    if limit := tenant.limit:  # a limit never cuts below a guarantee
        capped = limit.amounts
        limit = replace(limit, **{name: max(capped[name], amounts[name]) for name in amounts.keys() & capped})
    return replace(tenant, **amounts, limit=limit)


def levels(bookings: Iterable[Booking], since: datetime) -> Iterator[tuple[datetime, Counter[str]]]:
    """What these add up to, in thousandths: at `since`, and at each later moment when one starts or ends."""
    steps: dict[datetime, Counter[str]] = {since: Counter()}
    for one in (one for one in bookings if one.ends > since):
        amounts = {"cpu": milli(one.cpu), "memory": milli(one.memory)}
        steps.setdefault(max(one.starts, since), Counter()).update(amounts)
        steps.setdefault(one.ends, Counter()).subtract(amounts)
    total: Counter[str] = Counter()
    for moment in sorted(steps):
        total.update(steps[moment])
        yield moment, total.copy()


def beyond_parent(
    tree: Tree, bookings: Iterable[Booking], parent: str, since: datetime, until: datetime | None = None
) -> dict[str, float]:
    """By resource: the most by which its children are promised more than it has, at any moment."""
    children = set(tree.children(parent))
    taken = [
        replace(one, cpu=-one.cpu, memory=-one.memory) if one.tenant == parent else one
        for one in bookings
        if one.tenant == parent or (one.within_parent and one.tenant in children)
    ]
    steps = [level for moment, level in levels(taken, since) if not until or moment < until]
    own, promised = tree.guarantee(parent), tree.promised_to_children(parent)
    excess = {
        name: milli(promised.get(name, 0))
        + max((level[name] for level in steps), default=0)
        - milli(own[name])
        for name in RESOURCES
    }
    return {name: amount / 1000 for name, amount in excess.items() if amount > 0}


def beyond_limit(tree: Tree, bookings: Iterable[Booking], name: str, during: Booking) -> dict[str, float]:
    """By resource: the tenant's highest guarantee during one reservation, where that is above its limit."""
    if not (limit := tree.limit(name)):
        return {}
    own = (one for one in bookings if name in one.holders(tree))
    steps = [level for moment, level in levels(own, during.starts) if moment < during.ends]
    peaks = {
        r: tree.guarantee(name)[r] + max((level[r] for level in steps), default=0) / 1000 for r in RESOURCES
    }
    return {r: peak for r, peak in peaks.items() if r in limit and milli(peak) > milli(limit[r])}


def marked(snapshot: Snapshot, standing_tenants: list[Tenant]) -> Snapshot:
    """For an export: it says what part of its guarantees is reserved, so that `standing` can take it out."""
    own, parts = {tenant.name: tenant for tenant in standing_tenants}, []
    for tenant in (tenant for tenant in snapshot.tenants if tenant != own.get(tenant.name)):
        base = own.get(tenant.name) or Tenant(tenant.name)
        amounts = max(0, tenant.cpu - base.cpu), max(0, tenant.memory - base.memory)
        limit = base.limit if tenant.limit and base.limit != tenant.limit else UNSET
        parts.append(Reserved(tenant.name, *amounts, limit or None, whole=tenant.name not in own))
    return replace(snapshot, reserved=parts or UNSET)


def standing(snapshot: Snapshot) -> Snapshot:
    """For an import: a snapshot has no clock, so a reservation in it would never end."""
    if not snapshot.reserved:
        return replace(snapshot, reserved=UNSET)
    parts, tenants = {part.tenant: part for part in snapshot.reserved}, []
    parents = {tenant.parent for tenant in snapshot.tenants}
    for tenant in snapshot.tenants:
        if part := parts.get(tenant.name):
            cpu, memory = max(0, tenant.cpu - part.cpu), max(0, tenant.memory - part.memory)
            tenant = replace(tenant, cpu=cpu, memory=memory, limit=part.limit or tenant.limit)
            if part.whole and tenant == Tenant(tenant.name) and tenant.name not in parents:
                continue
        tenants.append(tenant)
    return replace(snapshot, tenants=tenants, reserved=UNSET)
