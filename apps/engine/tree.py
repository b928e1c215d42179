"""The tree of tenants, and the limits in it. Amounts are as in a snapshot, not in thousandths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from apps.engine.snapshot import Limit, Snapshot, Tenant, milli

N = TypeVar("N", int, float)


class Tree:
    """Of tenants that validation has passed. An owner that is not among them is a top with no children.

    A tenant whose parent is not among them is a top too, so that a part of a tree can be given.
    """

    def __init__(self, tenants: Iterable[Tenant], default_limit: Limit | None = None) -> None:
        self.tenants = {tenant.name: tenant for tenant in tenants}
        self.default_limit = default_limit
        self._parents = {
            t.name: t.parent for t in self.tenants.values() if t.parent and t.parent in self.tenants
        }
        self._children: dict[str, list[str]] = {}
        for name in sorted(self._parents):
            self._children.setdefault(self._parents[name], []).append(name)
        self._paths: dict[str, tuple[str, ...]] = {}

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Tree":
        return cls(snapshot.tenants, snapshot.settings.default_limit or None)

    @property
    def is_flat(self) -> bool:
        return not self._parents

    def parent(self, name: str) -> str | None:
        return self._parents.get(name)

    def children(self, name: str) -> Sequence[str]:
        """By name."""
        return self._children.get(name, ())

    def path(self, name: str) -> tuple[str, ...]:
        """The tenant, its parent, and so on up."""
        if name not in self._paths:
            parent = self.parent(name)
            self._paths[name] = (name, *self.path(parent)) if parent else (name,)
        return self._paths[name]

    def ancestors(self, name: str) -> tuple[str, ...]:
        """The nearest first."""
        return self.path(name)[1:]

    def depth(self, name: str) -> int:
        """0 for a top."""
        return len(self.path(name)) - 1

    def subtree(self, name: str) -> Iterator[str]:
        """The tenant and all below it, each parent before its children."""
        yield name
        for child in self.children(name):
            yield from self.subtree(child)

    def in_order(self, owners: Iterable[str] = ()) -> Iterator[str]:
        """Every tenant, and these owners too, as an indented list would show them."""
        for top in sorted({*self.tenants, *owners} - self._parents.keys()):
            yield from self.subtree(top)

    def rolled_up(self, own: Mapping[str, N]) -> dict[str, N]:
        """Each tenant's own figure plus those of all below it."""
        totals: dict[str, N] = {}
        for name, figure in own.items():
            for holder in self.path(name):
                totals[holder] = totals.get(holder, 0) + figure
        return totals

    def guarantee(self, name: str) -> dict[str, float]:
        return (self.tenants.get(name) or Tenant(name)).amounts

    def has_default_limit(self, name: str) -> bool:
        tenant = self.tenants.get(name)
        return bool(self.default_limit) and not (tenant and tenant.limit) and not self.children(name)

    def limit(self, name: str) -> dict[str, float]:
        """By capped resource: its own limit or the default, and never less than its guarantee.

        The limits of its ancestors hold as well.
        """
        tenant = self.tenants.get(name)
        limit = self.default_limit if self.has_default_limit(name) else tenant and tenant.limit
        if not limit:
            return {}
        guarantee = self.guarantee(name)
        return {resource: max(most, guarantee.get(resource, 0)) for resource, most in limit.amounts.items()}

    def promised_to_children(self, name: str) -> dict[str, float]:
        """The sum of its children's guarantees."""
        sums: dict[str, int] = {}
        for child in self.children(name):
            for resource, amount in self.guarantee(child).items():
                sums[resource] = sums.get(resource, 0) + milli(amount)
        return {resource: amount / 1000 for resource, amount in sums.items()}

    def undivided(self, name: str) -> Tenant:
        """What its children's guarantees leave of its own, for its own topologies."""
        promised = self.promised_to_children(name)
        left = {
            resource: max(0, n - promised.get(resource, 0)) for resource, n in self.guarantee(name).items()
        }
        return Tenant(name, left.pop("cpu"), left.pop("memory"), left)

    def overdivided(self) -> dict[str, dict[str, float]]:
        """By parent and resource: the sum of its children's guarantees, where that is above its own."""
        found = {}
        for name in sorted(self._children):
            own, promised = self.guarantee(name), self.promised_to_children(name)
            if over := {resource: sum_ for resource, sum_ in promised.items() if sum_ > own.get(resource, 0)}:
                found[name] = over
        return found


def covers_nothing(tenant: Tenant) -> bool:
    """Whether it is guaranteed something, but lacks the CPU or the memory that topologies ask for."""
    return any(tenant.amounts.values()) and not (tenant.cpu and tenant.memory)
