"""What is within a tenant's guarantee. Amounts are in thousandths.

A caller counts something against the guarantees, and then asks:

    Who asks     What it counts               Question
    The order    Running requests, by queue   `covers`: is the next topology inside?
    Scores       Requests, in the order       `excess`: how far beyond would the next topology go?
    Accounting   What ordinary workers hold   `split`: how much of each topology's use is guaranteed?
    Evictions    What ordinary workers hold   `is_under`: had the tenant some guarantee left?
    History      Requests that could run      `within`: how much is the tenant due?

Every answer follows from `count` and `excess`, and only `excess` compares anything with a guarantee.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

from apps.engine.snapshot import Tenant, milli

CPU_AND_MEMORY = ("cpu", "memory")


class Guarantees:
    """Each tenant's guarantee, and what has been counted against it. An unknown owner is guaranteed 0."""

    def __init__(self, tenants: Iterable[Tenant]) -> None:
        self._guaranteed: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._left: defaultdict[str, dict[str, int]] = defaultdict(dict)  # below 0 once it is passed
        for tenant in tenants:
            self._guaranteed[tenant.name] = {name: milli(amount) for name, amount in tenant.amounts.items()}
            self._left[tenant.name] = self._guaranteed[tenant.name].copy()

    def resources(self, tenant: str) -> Collection[str]:
        """Those that its guarantee names."""
        return self._guaranteed[tenant].keys()

    def count(self, tenant: str, amounts: Mapping[str, int]) -> None:
        left = self._left[tenant]
        for resource, amount in amounts.items():
            left[resource] = left.get(resource, 0) - amount

    def excess(self, tenant: str, resource: str, request: int = 0) -> int:
        """How far beyond its guarantee the tenant would be with this request. Below 0, some is left."""
        return request - self._left[tenant].get(resource, 0)

    def within(self, tenant: str, resource: str) -> int:
        """The part of what was counted that the guarantee covers."""
        return self._guaranteed[tenant].get(resource, 0) + min(0, self.excess(tenant, resource))

    def is_under(self, tenant: str) -> bool:
        """Whether it has both CPU and memory left."""
        return all(self.excess(tenant, resource) < 0 for resource in CPU_AND_MEMORY)

    def covers(self, tenant: str, request: Mapping[str, int] | None = None, *, generic: bool = False) -> bool:
        """Whether all that was counted, and this request, is within the guarantee: CPU and memory, or all."""
        request = request or {}
        for resource in {*self._left[tenant], *request} if generic else CPU_AND_MEMORY:
            if self.excess(tenant, resource, request.get(resource, 0)) > 0:
                return False
        return True

    def split(self, tenant: str, resource: str, counted: Sequence[int]) -> list[int]:
        """The guaranteed part of each of the amounts that were counted, in proportion to its size."""
        total, within = sum(counted), self.within(tenant, resource)
        if within == total:
            return list(counted)
        # Rounding the running sum makes the parts add up exactly.
        return [b - a for a, b in pairwise(upto * within // total for upto in accumulate(counted, initial=0))]
