"""Who uses what in a snapshot, counted once for the pages, the API and the reports."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from apps.engine.charges import Charge, invalid_cause, requested
from apps.engine.guarantees import Guarantees
from apps.engine.holdings import Holdings, Stock, TopologyHolding, count_holdings
from apps.engine.pools import Pool, isolated_topologies, wanted_slots
from apps.engine.shares import own_shares
from apps.engine.snapshot import Snapshot, Tenant, Topology, milli
from apps.engine.tree import Tree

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

    def less(self, other: "Amounts") -> "Amounts":
        """Never below 0."""
        return Amounts.of(max(0, milli(self.cpu - other.cpu)), max(0, milli(self.memory - other.memory)))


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


class TopologyUse(Struct, frozen=True, gc=False):
    topology: Topology
    requested: Amounts
    state: State
    used: Amounts
    classes: dict[str, Amounts]  # only those in use
    placed: int
    workers: int
    supervisors: int
    pool: Pool
    wanted_workers: int | None  # multitenant only


class TenantUse(Struct, frozen=True, gc=False):
    """Its own topologies, and none of its children's."""

    name: str
    guarantee: Amounts
    divided: Amounts  # the sum of its children's guarantees
    under_guarantee: bool
    isolated_nodes: int
    empty_pool: bool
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
        return Utilization.of(self.used, self.guarantee.less(self.divided))


class Slots(Struct, frozen=True, gc=False):
    total: int = 0
    used: int = 0
    available: int = 0
    assignable: int = 0


class Totals(Struct, frozen=True, gc=False):
    """The cluster as a whole. `classes` add up to `capacity` plus `revocable`."""

    capacity: Amounts = Amounts()
    revocable: Amounts = Amounts()
    classes: dict[str, Amounts] = field(default_factory=lambda: dict.fromkeys(CLASSES, Amounts()))
    overcommitted: Amounts = Amounts()
    guarantees: Amounts = Amounts()  # of the tenants that have no parent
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


class Ledger(Struct, frozen=True, gc=False):
    holdings: Holdings
    topologies: dict[str, TopologyUse]
    tenants: dict[str, TenantUse]
    totals: Totals
    tree: Tree


def account(snapshot: Snapshot, earlier: Holdings | None = None) -> Ledger:
    """`earlier` is from any other ledger. It saves time if the workers still hold the same."""
    isolated = isolated_topologies(snapshot)
    holdings = count_holdings(snapshot, isolated, earlier)
    tree = Tree.of(snapshot)
    guarantees = Guarantees(own_shares(tree, _ordinary_use(snapshot, holdings, isolated)))
    classes = _classes(snapshot, holdings, isolated, guarantees)
    topologies = {
        t.id: _topology_use(t, holdings, classes.get(t.id, {}), _pool(snapshot, t, isolated))
        for t in sorted(snapshot.topologies, key=lambda t: t.id)
    }
    tenants = _tenant_uses(snapshot, topologies, guarantees, tree)
    return Ledger(holdings, topologies, tenants, _totals(snapshot, holdings, topologies, tenants, tree), tree)


def _ordinary_use(snapshot: Snapshot, holdings: Holdings, isolated: set[str]) -> dict[str, Charge]:
    use: dict[str, Charge] = {}
    for topology in snapshot.topologies:
        held = holdings.topologies.get(topology.id)
        if held and not topology.best_effort and topology.id not in isolated:
            cpu, memory = use.get(topology.owner, (0, 0))
            use[topology.owner] = cpu + held.cpu, memory + held.memory
    return use


def _classes(
    snapshot: Snapshot, holdings: Holdings, isolated: set[str], guarantees: Guarantees
) -> dict[str, dict[str, Amounts]]:
    """The use, by class, of each topology with workers. It counts ordinary use against `guarantees`."""
    classes: dict[str, dict[str, Amounts]] = {}
    ordinary: dict[str, dict[str, TopologyHolding]] = {}
    for topology in sorted(snapshot.topologies, key=lambda t: t.id):
        if not (held := holdings.topologies.get(topology.id)):
            continue
        if topology.best_effort or topology.id in isolated:
            name = "revocable" if topology.best_effort else "isolated"
            classes[topology.id] = _in_use(**{name: (held.cpu, held.memory)})
        else:
            guarantees.count(topology.owner, {"cpu": held.cpu, "memory": held.memory})
            ordinary.setdefault(topology.owner, {})[topology.id] = held
    for owner, own in ordinary.items():
        cpus = guarantees.split(owner, "cpu", [held.cpu for held in own.values()])
        memories = guarantees.split(owner, "memory", [held.memory for held in own.values()])
        for (key, held), cpu, memory in zip(own.items(), cpus, memories, strict=True):
            classes[key] = _in_use(guaranteed=(cpu, memory), borrowed=(held.cpu - cpu, held.memory - memory))
    return classes


def _in_use(**classes: Charge) -> dict[str, Amounts]:
    return {name: Amounts.of(*part) for name, part in classes.items() if any(part)}


def _pool(snapshot: Snapshot, topology: Topology, isolated: set[str]) -> Pool:
    if snapshot.scheduler != "multitenant":
        return ""
    return "isolated" if topology.id in isolated else "default"


def _topology_use(
    topology: Topology, holdings: Holdings, classes: dict[str, Amounts], pool: Pool
) -> TopologyUse:
    held = holdings.topologies.get(topology.id) or TopologyHolding()
    state: State = "running"
    if held.executors != topology.executors:
        state = "invalid" if invalid_cause(topology) else "pending"
    return TopologyUse(
        topology=topology,
        requested=Amounts.of(*requested(topology)),
        state=state,
        used=Amounts.of(held.cpu, held.memory),
        classes=classes,
        placed=held.executors,
        workers=held.workers,
        supervisors=held.supervisors,
        pool=pool,
        wanted_workers=wanted_slots(topology, isolated=pool == "isolated") if pool else None,
    )


def _tenant_uses(
    snapshot: Snapshot, topologies: dict[str, TopologyUse], guarantees: Guarantees, tree: Tree
) -> dict[str, TenantUse]:
    tenants = {tenant.name: tenant for tenant in snapshot.tenants}
    owned: dict[str, list[TopologyUse]] = {name: [] for name in tenants}
    for use in topologies.values():
        owned.setdefault(use.topology.owner, []).append(use)
    uses = {}
    for name, own in sorted(owned.items()):
        tenant = tenants.get(name) or Tenant(name)
        promised = tree.promised_to_children(name)
        uses[name] = TenantUse(
            name=name,
            guarantee=Amounts(tenant.cpu, tenant.memory),
            divided=Amounts(promised.get("cpu", 0), promised.get("memory", 0)),
            under_guarantee=guarantees.is_under(name),
            isolated_nodes=tenant.isolated_nodes if snapshot.scheduler == "multitenant" else 0,
            empty_pool=bool(tenant.empty_pool) and snapshot.scheduler == "multitenant",
            requested=Amounts.total(use.requested for use in own),
            used=Amounts.total(use.used for use in own),
            classes={c: Amounts.total(u.classes[c] for u in own if c in u.classes) for c in USED_CLASSES},
            held_nodes=sum(use.supervisors for use in own if use.pool == "isolated"),
            running=sum(use.state == "running" for use in own),
            pending=sum(use.state == "pending" for use in own),
        )
    return uses


def _totals(
    snapshot: Snapshot,
    holdings: Holdings,
    topologies: dict[str, TopologyUse],
    tenants: dict[str, TenantUse],
    tree: Tree,
) -> Totals:
    cpu, memory = _by_class("cpu", holdings.cpu, tenants), _by_class("memory", holdings.memory, tenants)
    amounts = {name: Amounts.of(cpu[name], memory[name]) for name in cpu}
    slots, workers = sum(len(s.ports) for s in snapshot.supervisors), len(snapshot.workers)
    states = [use.state for use in topologies.values()]
    return Totals(
        capacity=amounts["capacity"],
        revocable=amounts["lent"],
        classes={name: amounts[name] for name in CLASSES},
        overcommitted=amounts["overcommitted"],
        guarantees=Amounts.total(t.guarantee for t in tenants.values() if not tree.parent(t.name)),
        requested=Amounts.total(tenant.requested for tenant in tenants.values()),
        used=Amounts.total(tenant.used for tenant in tenants.values()),
        slots=Slots(slots, workers, slots - workers, holdings.assignable_slots),
        supervisors=len(snapshot.supervisors),
        hosts=len({s.host for s in snapshot.supervisors}),
        racks=len({s.rack for s in snapshot.supervisors}),
        executors=sum(topology.executors for topology in snapshot.topologies),
        running=states.count("running"),
        pending=states.count("pending"),
        degraded=sum(use.state == "pending" and use.workers > 0 for use in topologies.values()),
        invalid=states.count("invalid"),
    )


def _by_class(resource: str, stock: Stock, tenants: dict[str, TenantUse]) -> dict[str, int]:
    sums = {c: sum(milli(getattr(t.classes[c], resource)) for t in tenants.values()) for c in USED_CLASSES}
    sums |= {"closed": stock.closed, "free": stock.free, "capacity": stock.capacity, "lent": stock.lent}
    # Use beyond capacity is shown apart, so it leaves its class: the least entitled first.
    sums["overcommitted"] = stock.best_effort_excess + stock.isolated_excess + stock.shared_excess
    sums["revocable"] -= stock.best_effort_excess
    sums["isolated"] -= stock.isolated_excess
    borrowed_excess = min(stock.shared_excess, sums["borrowed"])
    sums["borrowed"] -= borrowed_excess
    sums["guaranteed"] -= stock.shared_excess - borrowed_excess
    return sums
