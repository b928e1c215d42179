"""What the workers hold, by topology and by supervisor. Amounts are in thousandths.

This is most of the cost of accounting, and most edits leave it as it was.
"""

from typing import Literal

from msgspec import Struct

from apps.engine.charges import Charge, charge_workers
from apps.engine.pools import Pool
from apps.engine.snapshot import Snapshot, milli


class TopologyHolding(Struct, gc=False):
    cpu: int = 0
    memory: int = 0
    executors: int = 0
    workers: int = 0
    supervisors: int = 0


class SupervisorHolding(Struct, gc=False):
    cpu: int = 0
    memory: int = 0
    best_effort_cpu: int = 0  # part of `cpu`
    best_effort_memory: int = 0
    workers: int = 0
    pool: Pool = ""
    pool_tenant: str = ""


class Stock(Struct, gc=False):
    """One resource, summed over the supervisors."""

    capacity: int = 0
    lent: int = 0
    free: int = 0
    closed: int = 0
    best_effort_excess: int = 0  # used beyond what a supervisor has
    isolated_excess: int = 0
    shared_excess: int = 0


class Holdings(Struct, gc=False):
    basis: tuple[object, ...]  # all that the rest was worked out from
    charges: list[Charge]  # one for each of the snapshot's workers
    topologies: dict[str, TopologyHolding]  # those that have workers
    supervisors: dict[str, SupervisorHolding]
    cpu: Stock
    memory: Stock
    slots: int
    assignable_slots: int
    hosts: int
    racks: int


def count_holdings(snapshot: Snapshot, isolated: set[str], earlier: Holdings | None) -> Holdings:
    """Returns `earlier` itself if nothing that it depends on has changed."""
    basis = _basis(snapshot, isolated)
    if earlier and earlier.basis == basis:
        return earlier
    closed = {*snapshot.blacklist, *snapshot.draining, *snapshot.suspect}
    charges = charge_workers(snapshot.topologies, snapshot.workers, snapshot.settings.min_worker_cpu)
    supervisors = _by_supervisor(snapshot, charges, isolated)
    return Holdings(
        basis=basis,
        charges=charges,
        topologies=_by_topology(snapshot, charges),
        supervisors=supervisors,
        cpu=_stock("cpu", snapshot, closed, supervisors),
        memory=_stock("memory", snapshot, closed, supervisors),
        slots=sum(len(s.ports) for s in snapshot.supervisors),
        assignable_slots=sum(len(s.ports) for s in snapshot.supervisors if s.host not in closed),
        hosts=len({s.host for s in snapshot.supervisors}),
        racks=len({s.rack for s in snapshot.supervisors}),
    )


def _basis(snapshot: Snapshot, isolated: set[str]) -> tuple[object, ...]:
    placed = {worker.topology for worker in snapshot.workers}
    topologies = {
        t.id: (t.owner, t.best_effort, t.id in isolated, t.components, t.shared_memory)
        for t in snapshot.topologies
        if t.id in placed
    }
    rules = (snapshot.scheduler, snapshot.settings.min_worker_cpu)
    closed = (snapshot.blacklist, snapshot.draining, snapshot.suspect)
    return rules, closed, topologies, snapshot.supervisors, snapshot.workers


def _by_topology(snapshot: Snapshot, charges: list[Charge]) -> dict[str, TopologyHolding]:
    found = {topology.id: TopologyHolding() for topology in snapshot.topologies}
    nodes: dict[str, set[str]] = {name: set() for name in found}
    for worker, (cpu, memory) in zip(snapshot.workers, charges, strict=True):
        held = found[worker.topology]
        held.cpu += cpu
        held.memory += memory
        held.executors += sum(worker.executors.values())
        held.workers += 1
        nodes[worker.topology].add(worker.supervisor)
    for name, held in found.items():
        held.supervisors = len(nodes[name])
    return {name: held for name, held in found.items() if held.workers}


def _by_supervisor(
    snapshot: Snapshot, charges: list[Charge], isolated: set[str]
) -> dict[str, SupervisorHolding]:
    pooled = snapshot.scheduler == "multitenant"
    found = {s.id: SupervisorHolding(pool="free" if pooled else "") for s in snapshot.supervisors}
    topologies = {topology.id: topology for topology in snapshot.topologies}
    for worker, (cpu, memory) in zip(snapshot.workers, charges, strict=True):
        held, topology = found[worker.supervisor], topologies[worker.topology]
        held.cpu += cpu
        held.memory += memory
        held.workers += 1
        if topology.best_effort:
            held.best_effort_cpu += cpu
            held.best_effort_memory += memory
        if topology.id in isolated:
            held.pool, held.pool_tenant = "isolated", topology.owner
        elif pooled:
            held.pool = "default"
    return found


def _stock(
    resource: Literal["cpu", "memory"],
    snapshot: Snapshot,
    closed: set[str],
    supervisors: dict[str, SupervisorHolding],
) -> Stock:
    stock = Stock()
    for supervisor in snapshot.supervisors:
        held = supervisors[supervisor.id]
        capacity, lent = milli(getattr(supervisor, resource)), milli(supervisor.revocable.get(resource, 0))
        stock.capacity += capacity
        stock.lent += lent
        unused = capacity + lent - getattr(held, resource)
        if unused < 0:
            best_effort = min(-unused, getattr(held, f"best_effort_{resource}"))
            stock.best_effort_excess += best_effort
            if held.pool == "isolated":
                stock.isolated_excess += -unused - best_effort
            else:
                stock.shared_excess += -unused - best_effort
        elif supervisor.host in closed:
            stock.closed += unused
        else:
            stock.free += unused
    return stock
