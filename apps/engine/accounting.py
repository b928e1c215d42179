"""Who uses what in a snapshot, counted once for the pages, the API and the reports."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Literal

from msgspec import Struct, field

from apps.engine.charges import Charge, charge_workers, invalid_cause, requested
from apps.engine.pools import Pool, isolated_topologies, wanted_slots
from apps.engine.snapshot import Snapshot, Tenant, Topology, milli

State = Literal["running", "pending", "invalid"]
USED_CLASSES = ("guaranteed", "borrowed", "isolated", "revocable")
CLASSES = (*USED_CLASSES, "closed", "free")


class Amounts(Struct, frozen=True, gc=False):
    """CPU in percent of a core and memory in MB, exact to a thousandth."""

    cpu: float = 0
    memory: float = 0

    @classmethod
    def of(cls, cpu: int, memory: int) -> "Amounts":
        return cls(cpu / 1000, memory / 1000)

    @classmethod
    def total(cls, parts: Iterable["Amounts"]) -> "Amounts":
        cpu = memory = 0
        for part in parts:
            cpu += milli(part.cpu)
            memory += milli(part.memory)
        return cls.of(cpu, memory)


class Utilization(Struct, frozen=True, gc=False):
    """Used ÷ guarantee. There is no ratio to a guarantee of 0."""

    cpu: float | None
    memory: float | None
    average: float | None

    @classmethod
    def of(cls, used: Amounts, guarantee: Amounts) -> "Utilization":
        cpu = used.cpu / guarantee.cpu if guarantee.cpu else None
        memory = used.memory / guarantee.memory if guarantee.memory else None
        return cls(cpu, memory, None if cpu is None or memory is None else (cpu + memory) / 2)


class TopologyUse(Struct, gc=False):
    topology: Topology
    requested: Amounts
    state: State = "pending"
    used: Amounts = Amounts()
    classes: dict[str, Amounts] = {}  # only those in use
    placed: int = 0
    workers: int = 0
    supervisors: int = 0
    pool: Pool = ""
    wanted_workers: int | None = None  # multitenant only


class SupervisorUse(Struct, gc=False):
    used: Amounts
    best_effort: Amounts  # part of `used`
    workers: int
    pool: Pool
    pool_tenant: str


class TenantUse(Struct, gc=False):
    name: str
    guarantee: Amounts
    isolated_nodes: int
    requested: Amounts
    used: Amounts
    classes: dict[str, Amounts]
    held_nodes: int
    running: int
    pending: int

    @property
    def utilization(self) -> Utilization:
        if self.isolated_nodes:
            share = self.held_nodes / self.isolated_nodes
            return Utilization(share, share, share)
        return Utilization.of(self.used, self.guarantee)


class Slots(Struct, frozen=True, gc=False):
    total: int = 0
    used: int = 0
    available: int = 0
    assignable: int = 0


class Totals(Struct, gc=False):
    """The cluster as a whole. `classes` add up to `capacity` plus `revocable`."""

    capacity: Amounts = Amounts()
    revocable: Amounts = Amounts()
    classes: dict[str, Amounts] = field(default_factory=lambda: dict.fromkeys(CLASSES, Amounts()))
    overcommitted: Amounts = Amounts()
    guarantees: Amounts = Amounts()
    requested: Amounts = Amounts()
    used: Amounts = Amounts()
    slots: Slots = Slots()
    supervisors: int = 0
    hosts: int = 0
    racks: int = 0
    executors: int = 0
    running: int = 0
    pending: int = 0
    degraded: int = 0  # part of `pending`
    invalid: int = 0


class Ledger(Struct, gc=False):
    charges: list[Charge]  # in thousandths, one for each of the snapshot's workers
    topologies: dict[str, TopologyUse]
    supervisors: dict[str, SupervisorUse]
    tenants: dict[str, TenantUse]
    totals: Totals


def account(snapshot: Snapshot) -> Ledger:
    charges = charge_workers(snapshot.topologies, snapshot.workers, snapshot.settings.min_worker_cpu)
    topologies = _topology_uses(snapshot, charges)
    supervisors = _supervisor_uses(snapshot, charges, topologies)
    tenants = _tenant_uses(snapshot, topologies)
    return Ledger(
        charges, topologies, supervisors, tenants, _totals(snapshot, topologies, supervisors, tenants)
    )


def _topology_uses(snapshot: Snapshot, charges: list[Charge]) -> dict[str, TopologyUse]:
    sums = {topology.id: [0, 0, 0, 0] for topology in snapshot.topologies}
    nodes: dict[str, set[str]] = {topology.id: set() for topology in snapshot.topologies}
    for worker, (cpu, memory) in zip(snapshot.workers, charges, strict=True):
        total = sums[worker.topology]
        total[0] += cpu
        total[1] += memory
        total[2] += sum(worker.executors.values())
        total[3] += 1
        nodes[worker.topology].add(worker.supervisor)
    isolated = isolated_topologies(snapshot)
    uses = {}
    for topology in sorted(snapshot.topologies, key=lambda t: t.id):
        use = uses[topology.id] = TopologyUse(topology, Amounts.of(*requested(topology)))
        cpu, memory, use.placed, use.workers = sums[topology.id]
        use.used, use.supervisors = Amounts.of(cpu, memory), len(nodes[topology.id])
        if use.placed == topology.executors:
            use.state = "running"
        elif invalid_cause(topology):
            use.state = "invalid"
        if snapshot.scheduler == "multitenant":
            use.pool = "isolated" if topology.id in isolated else "default"
            use.wanted_workers = wanted_slots(topology, isolated=topology.id in isolated)
    return uses


def _supervisor_uses(
    snapshot: Snapshot, charges: list[Charge], topologies: dict[str, TopologyUse]
) -> dict[str, SupervisorUse]:
    sums = {supervisor.id: [0, 0, 0, 0, 0] for supervisor in snapshot.supervisors}
    occupant: dict[str, TopologyUse] = {}
    for worker, (cpu, memory) in zip(snapshot.workers, charges, strict=True):
        total = sums[worker.supervisor]
        use = occupant[worker.supervisor] = topologies[worker.topology]
        total[0] += cpu
        total[1] += memory
        total[4] += 1
        if use.topology.best_effort:
            total[2] += cpu
            total[3] += memory
    empty: Pool = "free" if snapshot.scheduler == "multitenant" else ""
    uses = {}
    for name, total in sums.items():
        pool = occupant[name].pool if name in occupant else empty
        tenant = occupant[name].topology.owner if pool == "isolated" else ""
        uses[name] = SupervisorUse(Amounts.of(*total[:2]), Amounts.of(*total[2:4]), total[4], pool, tenant)
    return uses


def _tenant_uses(snapshot: Snapshot, topologies: dict[str, TopologyUse]) -> dict[str, TenantUse]:
    tenants = {tenant.name: tenant for tenant in snapshot.tenants}
    owned: dict[str, list[TopologyUse]] = {name: [] for name in tenants}
    for use in topologies.values():
        owned.setdefault(use.topology.owner, []).append(use)
    uses = {}
    for name, own in sorted(owned.items()):
        tenant = tenants.get(name) or Tenant(name)
        _classify(tenant, own)
        uses[name] = TenantUse(
            name=name,
            guarantee=Amounts(tenant.cpu, tenant.memory),
            isolated_nodes=tenant.isolated_nodes if snapshot.scheduler == "multitenant" else 0,
            requested=Amounts.total(use.requested for use in own),
            used=Amounts.total(use.used for use in own),
            classes={c: Amounts.total(u.classes[c] for u in own if c in u.classes) for c in USED_CLASSES},
            held_nodes=sum(use.supervisors for use in own if use.pool == "isolated"),
            running=sum(use.state == "running" for use in own),
            pending=sum(use.state == "pending" for use in own),
        )
    return uses


def _classify(tenant: Tenant, uses: list[TopologyUse]) -> None:
    ordinary = []
    for use in (use for use in uses if use.used != Amounts()):
        if use.topology.best_effort or use.pool == "isolated":
            use.classes = {"revocable" if use.topology.best_effort else "isolated": use.used}
        else:
            ordinary.append(use)
    cpus = _shares(milli(tenant.cpu), [milli(use.used.cpu) for use in ordinary])
    memories = _shares(milli(tenant.memory), [milli(use.used.memory) for use in ordinary])
    for use, cpu, memory in zip(ordinary, cpus, memories, strict=True):
        above = Amounts.of(milli(use.used.cpu) - cpu, milli(use.used.memory) - memory)
        parts = {"guaranteed": Amounts.of(cpu, memory), "borrowed": above}
        use.classes = {name: part for name, part in parts.items() if part != Amounts()}


def _shares(guarantee: int, used: list[int]) -> list[int]:
    """The guarantee shared in proportion. Rounding the running sum makes the shares add up exactly."""
    total = sum(used)
    if total <= guarantee:
        return used
    return [b - a for a, b in pairwise(upto * guarantee // total for upto in accumulate(used, initial=0))]


def _totals(
    snapshot: Snapshot,
    topologies: dict[str, TopologyUse],
    supervisors: dict[str, SupervisorUse],
    tenants: dict[str, TenantUse],
) -> Totals:
    closed = {*snapshot.blacklist, *snapshot.draining, *snapshot.suspect}
    cpu, memory = (_by_class(r, snapshot, closed, supervisors, tenants) for r in ("cpu", "memory"))
    amounts = {name: Amounts.of(cpu[name], memory[name]) for name in cpu}
    slots = sum(len(s.ports) for s in snapshot.supervisors)
    assignable = sum(len(s.ports) for s in snapshot.supervisors if s.host not in closed)
    states = [use.state for use in topologies.values()]
    return Totals(
        capacity=amounts["capacity"],
        revocable=amounts["lent"],
        classes={name: amounts[name] for name in CLASSES},
        overcommitted=amounts["overcommitted"],
        guarantees=Amounts.total(tenant.guarantee for tenant in tenants.values()),
        requested=Amounts.total(tenant.requested for tenant in tenants.values()),
        used=Amounts.total(tenant.used for tenant in tenants.values()),
        slots=Slots(slots, len(snapshot.workers), slots - len(snapshot.workers), assignable),
        supervisors=len(snapshot.supervisors),
        hosts=len({s.host for s in snapshot.supervisors}),
        racks=len({s.rack for s in snapshot.supervisors}),
        executors=sum(topology.executors for topology in snapshot.topologies),
        running=states.count("running"),
        pending=states.count("pending"),
        degraded=sum(use.state == "pending" and use.workers > 0 for use in topologies.values()),
        invalid=states.count("invalid"),
    )


def _by_class(
    resource: Literal["cpu", "memory"],
    snapshot: Snapshot,
    closed: set[str],
    supervisors: dict[str, SupervisorUse],
    tenants: dict[str, TenantUse],
) -> dict[str, int]:
    sums = {c: sum(milli(getattr(t.classes[c], resource)) for t in tenants.values()) for c in USED_CLASSES}
    sums |= dict.fromkeys(("closed", "free", "capacity", "lent", "overcommitted"), 0)
    ordinary_excess = 0
    for supervisor in snapshot.supervisors:
        use = supervisors[supervisor.id]
        capacity, lent = milli(getattr(supervisor, resource)), milli(supervisor.revocable.get(resource, 0))
        sums["capacity"] += capacity
        sums["lent"] += lent
        unused = capacity + lent - milli(getattr(use.used, resource))
        if unused >= 0:
            sums["closed" if supervisor.host in closed else "free"] += unused
            continue
        # Use beyond capacity is shown apart, so it leaves its class: the least entitled first.
        best_effort_excess = min(-unused, milli(getattr(use.best_effort, resource)))
        sums["overcommitted"] -= unused
        sums["revocable"] -= best_effort_excess
        ordinary_excess += -unused - best_effort_excess
    for name in ("borrowed", "guaranteed", "isolated"):
        taken = min(ordinary_excess, sums[name])
        sums[name] -= taken
        ordinary_excess -= taken
    return sums
