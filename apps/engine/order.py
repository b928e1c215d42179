"""Which topology is most entitled. The order depends on requests, never on what runs."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from apps.engine.charges import full_request, invalid_cause, no_new_workers, total_of
from apps.engine.guarantees import CPU_AND_MEMORY, Guarantees
from apps.engine.plans import Outcome
from apps.engine.snapshot import Snapshot, Topology, milli


class Ranked(Struct, gc=False):
    """A topology at its place in the order. Amounts are in thousandths."""

    topology: Topology
    request: dict[str, int]
    invalid: tuple[str, str] | None  # the code and the reason
    score: float | None = None  # None for those that come last and count against nobody

    def running(self) -> Outcome:
        """Its outcome when no executor is missing, which says so if it can get no new worker."""
        code, reason = no_new_workers(self.topology) or (None, None)
        return Outcome("running", code, reason, self.score)


def rank(snapshot: Snapshot) -> list[Ranked]:
    """Ordinary topologies, then best-effort ones, then those that this cluster can never run."""
    capacity = total_of(snapshot.supervisors)
    with_revocable = capacity.copy()
    for supervisor in snapshot.supervisors:
        for name, amount in supervisor.revocable.items():
            with_revocable[name] += milli(amount)
    ordinary: list[Ranked] = []
    best_effort: list[Ranked] = []
    last: list[Ranked] = []
    for topology in sorted(snapshot.topologies, key=lambda t: t.queue_key):
        entry = Ranked(topology, full_request(topology), invalid_cause(topology))
        most = with_revocable if topology.best_effort else capacity
        oversize = any(amount > most[name] for name, amount in entry.request.items())
        # One that only keeps its workers keeps its place, since the last is the first to be evicted.
        invalid = entry.invalid and not no_new_workers(topology)
        if invalid or (oversize and snapshot.scheduler == "resource-aware"):
            last.append(entry)
        else:
            (best_effort if topology.best_effort else ordinary).append(entry)
    simulation = _Simulation(snapshot, capacity, ordinary + best_effort)
    last.sort(key=lambda entry: entry.topology.best_effort)
    return [*simulation.run(ordinary), *simulation.run(best_effort), *last]


class _Simulation:
    """Gives out the cluster's capacity one topology at a time, as Storm's priority strategies do.

    Each tenant offers the first topology of its queue. That topology scores, in the tenant's worst
    resource, its excess over the guarantee ÷ what is left of the cluster. The lowest score goes next: its
    request counts against its tenant's guarantee and leaves the cluster, and the tenant offers another.
    Under `fifo`, a tenant that reaches its guarantee offers its newest topology, which scores its uptime.

    What is left changes at each step, and with it every score, so all tenants are scored at once from the
    array `excess`. A tenant has a cell in it only for each resource that it is guaranteed or asks for, so
    the cost of a step does not grow with tenants × resources.
    """

    def __init__(self, snapshot: Snapshot, capacity: Counter[str], entries: list[Ranked]) -> None:
        self.fifo = snapshot.settings.priority_strategy == "fifo"
        generic = snapshot.settings.priority_strategy == "generic"
        names = [*CPU_AND_MEMORY, *sorted((+capacity).keys() - CPU_AND_MEMORY if generic else ())]
        self.resources = {name: index for index, name in enumerate(names)}
        self.total = np.array([max(capacity[name], 1) for name in names], dtype=float)
        self.available = self.total.copy()
        self.used_up = False
        self.tenants = {name: i for i, name in enumerate(sorted({e.topology.owner for e in entries}))}
        self.guarantees = Guarantees(snapshot.tenants)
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

    def _generic_cells(self, entries: list[Ranked]) -> list[tuple[int, str]]:
        cells = {(t, name) for owner, t in self.tenants.items() for name in self.guarantees.resources(owner)}
        cells |= {(self.tenants[entry.topology.owner], name) for entry in entries for name in entry.request}
        return [(tenant, name) for tenant, name in cells if self.resources.get(name, 0) > 1]

    def run(self, entries: list[Ranked]) -> Iterator[Ranked]:
        queues: list[deque[Ranked]] = [deque() for _ in self.tenants]
        for entry in entries:
            queues[self.tenants[entry.topology.owner]].append(entry)
        by_age: set[int] = set()
        for tenant in range(len(queues)):
            self._offer_next(tenant, queues, by_age)
        for _ in entries:
            tenant, score = self._lowest()
            entry = queues[tenant].popleft()
            entry.score = score + 0.0
            self._take(entry)
            self._offer_next(tenant, queues, by_age)
            yield entry

    def _lowest(self) -> tuple[int, float]:
        count, divisor = len(self.tenants), self.total if self.used_up else self.available
        scores = np.maximum(self.excess[:count] / divisor[0], self.excess[count : 2 * count] / divisor[1])
        if self.extra_tenant.size:
            np.maximum.at(scores, self.extra_tenant, self.excess[2 * count :] / divisor[self.extra_resource])
        tenant = int(np.maximum(scores, self.floor, out=scores).argmin())
        return tenant, float(scores[tenant])

    def _take(self, entry: Ranked) -> None:
        self.guarantees.count(entry.topology.owner, entry.request)
        for name, amount in entry.request.items():
            if amount and name in self.resources:
                self.available[self.resources[name]] -= amount
                self.used_up |= bool(self.available[self.resources[name]] <= 0)

    def _offer_next(self, tenant: int, queues: list[deque[Ranked]], by_age: set[int]) -> None:
        if not queues[tenant]:
            self.floor[tenant] = np.inf
            return
        excess = self._excess_with(tenant, queues[tenant][0])
        if self.fifo and tenant not in by_age and max(excess.values()) >= 0:
            by_age.add(tenant)
            queues[tenant] = deque(sorted(queues[tenant], key=lambda e: (e.topology.uptime, e.topology.id)))
            excess = self._excess_with(tenant, queues[tenant][0])
        borrows_by_age = self.fifo and max(excess.values()) >= 0
        self.floor[tenant] = queues[tenant][0].topology.uptime if borrows_by_age else self.least_score[tenant]
        for cell, amount in excess.items():
            self.excess[cell] = 0 if borrows_by_age else amount

    def _excess_with(self, tenant: int, entry: Ranked) -> dict[int, int]:
        """For each of the tenant's cells, how far beyond its guarantee it would be with this topology."""
        return {
            cell: self.guarantees.excess(entry.topology.owner, name, entry.request.get(name, 0))
            for name, cell in self.cells[tenant].items()
        }
