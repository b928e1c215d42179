"""Which topology is most entitled. The order depends on requests, never on what runs."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from apps.engine.charges import invalid_cause, requested
from apps.engine.snapshot import Snapshot, Tenant, Topology, milli


class Ranked(Struct, gc=False):
    """A topology at its place in the order. Amounts are in thousandths."""

    topology: Topology
    request: dict[str, int]
    invalid: tuple[str, str] | None  # the code and the reason
    score: float | None = None  # None for those that come last and count against nobody


def rank(snapshot: Snapshot) -> list[Ranked]:
    """Ordinary topologies, then best-effort ones, then those that this cluster can never run."""
    capacity, revocable = _totals(snapshot)
    ordinary: list[Ranked] = []
    best_effort: list[Ranked] = []
    last: list[Ranked] = []
    for topology in sorted(snapshot.topologies, key=lambda t: t.queue_key):
        entry = Ranked(topology, _request(topology), invalid_cause(topology))
        lent = revocable if topology.best_effort else Counter()
        oversize = any(amount > capacity[name] + lent[name] for name, amount in entry.request.items())
        if entry.invalid or (oversize and snapshot.scheduler == "resource-aware"):
            last.append(entry)
        else:
            (best_effort if topology.best_effort else ordinary).append(entry)
    simulation = _Simulation(snapshot, capacity, ordinary + best_effort)
    last.sort(key=lambda entry: entry.topology.best_effort)
    return [*simulation.run(ordinary), *simulation.run(best_effort), *last]


def _totals(snapshot: Snapshot) -> tuple[Counter[str], Counter[str]]:
    capacity = Counter(
        cpu=sum(milli(s.cpu) for s in snapshot.supervisors),
        memory=sum(milli(s.memory) for s in snapshot.supervisors),
    )
    revocable: Counter[str] = Counter()
    for supervisor in snapshot.supervisors:
        for name, amount in supervisor.resources.items():
            capacity[name] += milli(amount)
        for name, amount in supervisor.revocable.items():
            revocable[name] += milli(amount)
    return capacity, revocable


def _request(topology: Topology) -> dict[str, int]:
    cpu, memory = requested(topology)
    request = {"cpu": cpu, "memory": memory}
    for component in topology.components:
        for name, amount in component.resources.items():
            request[name] = request.get(name, 0) + milli(amount) * component.executors
    return request


class _Simulation:
    """Hands the cluster out on paper, each time to the tenant whose next topology scores lowest.

    A tenant has one cell for each resource that it is guaranteed or asks for, so the cost of a step
    does not grow with tenants × resources.
    """

    def __init__(self, snapshot: Snapshot, capacity: Counter[str], entries: list[Ranked]) -> None:
        self.fifo = snapshot.settings.priority_strategy == "fifo"
        generic = snapshot.settings.priority_strategy == "generic"
        names = ["cpu", "memory", *sorted((+capacity).keys() - {"cpu", "memory"} if generic else ())]
        self.resources = {name: index for index, name in enumerate(names)}
        self.total = np.array([max(capacity[name], 1) for name in names], dtype=float)
        self.available = self.total.copy()
        self.used_up = False
        self.tenants = {name: i for i, name in enumerate(sorted({e.topology.owner for e in entries}))}
        guarantees = self._guarantees(snapshot, entries)
        count = len(guarantees)
        # CPU for every tenant, then memory for every tenant, then the generic resources.
        self.cells = [{"cpu": tenant, "memory": count + tenant} for tenant in range(count)]
        extra = [(t, name) for t, g in enumerate(guarantees) for name in g if self.resources[name] > 1]
        for cell, (tenant, name) in enumerate(extra, 2 * count):
            self.cells[tenant][name] = cell
        self.extra_tenant = np.array([tenant for tenant, _ in extra], dtype=int)
        self.extra_resource = np.array([self.resources[name] for _, name in extra], dtype=int)
        self.over = [{name: -amount for name, amount in guarantee.items()} for guarantee in guarantees]
        self.wanted = np.zeros(2 * count + len(extra))
        # A resource that a tenant neither has nor wants scores 0.
        self.least = [0.0 if len(guarantee) < len(names) else -np.inf for guarantee in guarantees]
        self.floor = np.full(count, np.inf)

    def _guarantees(self, snapshot: Snapshot, entries: list[Ranked]) -> list[dict[str, int]]:
        known = {tenant.name: tenant for tenant in snapshot.tenants}
        guarantees = []
        for name in self.tenants:
            tenant = known.get(name) or Tenant(name)
            amounts = {"cpu": tenant.cpu, "memory": tenant.memory, **tenant.resources}
            guarantees.append({r: milli(amount) for r, amount in amounts.items() if r in self.resources})
        for entry in entries:
            for name in entry.request.keys() & self.resources.keys():
                guarantees[self.tenants[entry.topology.owner]].setdefault(name, 0)
        return guarantees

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
            self._take(tenant, entry)
            self._offer_next(tenant, queues, by_age)
            yield entry

    def _lowest(self) -> tuple[int, float]:
        count, divisor = len(self.tenants), self.total if self.used_up else self.available
        scores = np.maximum(self.wanted[:count] / divisor[0], self.wanted[count : 2 * count] / divisor[1])
        if self.extra_tenant.size:
            np.maximum.at(scores, self.extra_tenant, self.wanted[2 * count :] / divisor[self.extra_resource])
        tenant = int(np.maximum(scores, self.floor, out=scores).argmin())
        return tenant, float(scores[tenant])

    def _take(self, tenant: int, entry: Ranked) -> None:
        for name, amount in entry.request.items():
            if amount and name in self.resources:
                self.over[tenant][name] += amount
                self.available[self.resources[name]] -= amount
                self.used_up |= bool(self.available[self.resources[name]] <= 0)

    def _offer_next(self, tenant: int, queues: list[deque[Ranked]], by_age: set[int]) -> None:
        if not queues[tenant]:
            self.floor[tenant] = np.inf
            return
        wanted = self._wanted(tenant, queues[tenant][0])
        if self.fifo and tenant not in by_age and max(wanted.values()) >= 0:
            by_age.add(tenant)
            queues[tenant] = deque(sorted(queues[tenant], key=lambda e: (e.topology.uptime, e.topology.id)))
            wanted = self._wanted(tenant, queues[tenant][0])
        borrows_by_age = self.fifo and max(wanted.values()) >= 0
        self.floor[tenant] = queues[tenant][0].topology.uptime if borrows_by_age else self.least[tenant]
        for name, cell in self.cells[tenant].items():
            self.wanted[cell] = 0 if borrows_by_age else wanted[name]

    def _wanted(self, tenant: int, entry: Ranked) -> dict[str, int]:
        """How far beyond its guarantee the tenant would be with this topology."""
        return {name: over + entry.request.get(name, 0) for name, over in self.over[tenant].items()}
