"""Storm's priority strategies: the score that decides which tenant's next topology goes first."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol, TypeVar

import numpy as np

from apps.engine.guarantees import CPU_AND_MEMORY, Guarantees
from apps.engine.snapshot import Strategy, Tenant, Topology


class Entry(Protocol):
    topology: Topology
    request: dict[str, int]
    score: float | None


E = TypeVar("E", bound=Entry)
FEW_TENANTS = 16  # are scored faster without numpy, and a tree has a handout for every parent


def newest_first(entry: Entry) -> tuple[float, str]:
    return entry.topology.uptime, entry.topology.id


class Handout:
    """Gives out the cluster's capacity on paper, one topology at a time.

    Each tenant offers the first topology of its queue. That topology scores, in the tenant's worst
    resource, its excess over the guarantee ÷ what is left of the cluster. The lowest score goes next: its
    request counts against its tenant's guarantee and leaves the cluster, and the tenant offers another.

    What is left changes at each step, and with it every score, so all tenants are scored at once from the
    array `excess`. A tenant has a cell in it only for each resource that it is guaranteed or asks for, so
    the cost of a step does not grow with tenants × resources.
    """

    def __init__(
        self,
        strategy: Strategy,
        capacity: Counter[str],
        tenants: Iterable[Tenant],
        entries: Mapping[str, Iterable[Entry]],
    ) -> None:
        """`entries` has, by tenant, all that will be offered."""
        self.fifo, generic = strategy == "fifo", strategy == "generic"
        names = [*CPU_AND_MEMORY, *sorted((+capacity).keys() - CPU_AND_MEMORY if generic else ())]
        self.resources = {name: index for index, name in enumerate(names)}
        self.total = [float(max(capacity[name], 1)) for name in names]
        self.available = self.total.copy()
        self.used_up = False
        self.tenants = sorted(entries)
        self.guarantees = Guarantees(tenants)
        count = len(self.tenants)
        # CPU for every tenant, then memory for every tenant, then the generic resources.
        self.cells = [{"cpu": tenant, "memory": count + tenant} for tenant in range(count)]
        extra = self._generic_cells(entries) if generic else []
        for cell, (tenant, name) in enumerate(extra, 2 * count):
            self.cells[tenant][name] = cell
        self.extra_tenant = np.array([tenant for tenant, _ in extra], dtype=int)
        self.extra_resource = np.array([self.resources[name] for _, name in extra], dtype=int)
        self.excess = np.zeros(2 * count + len(extra))
        # A resource that a tenant neither has nor wants scores 0.
        self.least_score = [0.0 if len(cells) < len(names) else -np.inf for cells in self.cells]
        self.floor = np.full(count, np.inf)  # no tenant scores below its floor

    def _generic_cells(self, entries: Mapping[str, Iterable[Entry]]) -> list[tuple[int, str]]:
        cells = set()
        for tenant, owner in enumerate(self.tenants):
            cells |= {(tenant, name) for name in self.guarantees.resources(owner)}
            cells |= {(tenant, name) for entry in entries[owner] for name in entry.request}
        return [(tenant, name) for tenant, name in cells if self.resources.get(name, 0) > 1]

    def merge(self, queues: Mapping[str, Iterable[E]], *, by_age: bool = False) -> Iterator[E]:
        """Scores the entries, and keeps each queue's sequence. With `by_age` the score is the uptime."""
        waiting = [deque(queues.get(name, ())) for name in self.tenants]
        for tenant, queue in enumerate(waiting):
            self._offer(tenant, queue, by_age)
        for _ in range(sum(map(len, waiting))):
            tenant, score = self._lowest()
            entry = waiting[tenant].popleft()
            entry.score = score + 0.0
            self._take(self.tenants[tenant], entry.request)
            self._offer(tenant, waiting[tenant], by_age)
            yield entry

    def give_back(self, tenant: str, entry: Entry) -> None:
        """From here on the entry counts against nobody."""
        self._take(tenant, {name: -amount for name, amount in entry.request.items()})
        self.used_up = min(self.available) <= 0

    def _lowest(self) -> tuple[int, float]:
        count, divisor = len(self.tenants), self.total if self.used_up else self.available
        if count <= FEW_TENANTS and not self.extra_tenant.size:
            excess, cpu, memory = self.excess.tolist(), divisor[0], divisor[1]
            floors = enumerate(self.floor.tolist())
            few = [max(excess[i] / cpu, excess[count + i] / memory, floor) for i, floor in floors]
            return few.index(lowest := min(few)), lowest
        scores = np.maximum(self.excess[:count] / divisor[0], self.excess[count : 2 * count] / divisor[1])
        if self.extra_tenant.size:
            extra = self.excess[2 * count :] / np.take(divisor, self.extra_resource)
            np.maximum.at(scores, self.extra_tenant, extra)
        tenant = int(np.maximum(scores, self.floor, out=scores).argmin())
        return tenant, float(scores[tenant])

    def _take(self, tenant: str, request: Mapping[str, int]) -> None:
        self.guarantees.count(tenant, request)
        for name, amount in request.items():
            if amount and name in self.resources:
                self.available[self.resources[name]] -= amount
                self.used_up |= self.available[self.resources[name]] <= 0

    def _offer(self, tenant: int, queue: deque[E], by_age: bool) -> None:
        if not queue:
            self.floor[tenant] = np.inf
            return
        self.floor[tenant] = queue[0].topology.uptime if by_age else self.least_score[tenant]
        owner, request = self.tenants[tenant], queue[0].request
        for name, cell in self.cells[tenant].items():
            self.excess[cell] = 0 if by_age else self.guarantees.excess(owner, name, request.get(name, 0))


class StormsHandout(Handout):
    """Under `fifo`, a tenant that reaches its guarantee offers its newest topology, and scores its age."""

    def merge(self, queues: Mapping[str, Iterable[E]], *, by_age: bool = False) -> Iterator[E]:
        self.turned: set[int] = set()
        return super().merge(queues, by_age=by_age)

    def _offer(self, tenant: int, queue: deque[E], by_age: bool) -> None:
        if tenant not in self.turned and self._reaches_guarantee(tenant, queue):
            self.turned.add(tenant)
            turned = sorted(queue, key=newest_first)
            queue.clear()
            queue.extend(turned)
        super()._offer(tenant, queue, by_age or self._reaches_guarantee(tenant, queue))

    def _reaches_guarantee(self, tenant: int, queue: deque[E]) -> bool:
        if not self.fifo or not queue:
            return False
        owner, request = self.tenants[tenant], queue[0].request
        return any(self.guarantees.excess(owner, name, request[name]) >= 0 for name in CPU_AND_MEMORY)
