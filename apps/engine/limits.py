"""What is within a tenant's limit. Requests count, best-effort ones too. Amounts are in thousandths."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from apps.engine.plans import Breach
from apps.engine.snapshot import milli
from apps.engine.tree import Tree

# The limits over one owner, the nearest first: each a tenant, and the most of each resource that it caps.
Caps = tuple[tuple[str, dict[str, int]], ...]


def caps_of(tree: Tree, owner: str) -> Caps:
    limits = ((name, tree.limit(name)) for name in tree.path(owner))
    return tuple((name, {r: milli(most) for r, most in limit.items()}) for name, limit in limits if limit)


def passes_alone(caps: Caps, request: Mapping[str, int]) -> bool:
    return not caps or not Usage().breach(caps, request)


class Usage:
    """What has been counted against each limit."""

    def __init__(self) -> None:
        self._used: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def count(self, caps: Caps, request: Mapping[str, int], times: int = 1) -> None:
        for tenant, _ in caps:
            used = self._used[tenant]
            for resource, amount in request.items():
                used[resource] += amount * times

    def breach(self, caps: Caps, request: Mapping[str, int]) -> Breach | None:
        """The nearest limit that this request would pass, if any."""
        for tenant, most in caps:
            used = self._used[tenant]
            for resource, amount in request.items():
                if amount and resource in most and used[resource] + amount > most[resource]:
                    figures = most[resource], used[resource], amount
                    return Breach(tenant, resource, *(figure / 1000 for figure in figures))
        return None
