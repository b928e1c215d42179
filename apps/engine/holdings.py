"""What the workers hold, by topology and by supervisor. Amounts are in thousandths.

This is most of the cost of accounting, and most edits leave it as it was.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import compress
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from apps.engine.charges import Charge, charge_workers
from apps.engine.collecting import grouped
from apps.engine.pools import Pool
from apps.engine.snapshot import Snapshot, Worker, milli


class TopologyHolding(Struct, frozen=True, gc=False):
    cpu: int = 0
    memory: int = 0
    executors: int = 0
    workers: int = 0
    supervisors: int = 0


class SupervisorHolding(Struct, frozen=True, gc=False):
    cpu: int = 0
    memory: int = 0
    best_effort_cpu: int = 0  # part of `cpu`
    best_effort_memory: int = 0
    workers: int = 0
    pool: Pool = ""
    pool_tenant: str = ""


class Stock(Struct, frozen=True, gc=False):
    """One resource, summed over the supervisors."""

    capacity: int = 0
    lent: int = 0
    free: int = 0
    closed: int = 0
    best_effort_excess: int = 0  # used beyond what a supervisor has
    isolated_excess: int = 0
    shared_excess: int = 0


class Holdings(Struct, frozen=True, gc=False):
    basis: tuple[object, ...]  # all that the rest was worked out from
    charges: list[Charge]  # one for each of the snapshot's workers
    topologies: dict[str, TopologyHolding]  # those that have workers
    supervisors: dict[str, SupervisorHolding]
    cpu: Stock
    memory: Stock
    assignable_slots: int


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
        assignable_slots=sum(len(s.ports) for s in snapshot.supervisors if s.host not in closed),
    )


def _basis(snapshot: Snapshot, isolated: set[str]) -> tuple[object, ...]:
    placed = {worker.topology for worker in snapshot.workers}
    topologies = {
        t.id: (t.owner, t.best_effort, t.id in isolated, t.components, t.shared_memory)
        for t in snapshot.topologies
        if t.id in placed
    }
    rules = (snapshot.scheduler, snapshot.settings.min_worker_cpu)
    closed = (tuple(snapshot.blacklist), tuple(snapshot.draining), tuple(snapshot.suspect))
    return rules, closed, topologies, tuple(snapshot.supervisors), tuple(snapshot.workers)


def _by_topology(snapshot: Snapshot, charges: list[Charge]) -> dict[str, TopologyHolding]:
    found = {}
    for name, workers, cpu, memory in _charges_by(snapshot.workers, charges, attrgetter("topology")):
        executors = sum([sum(worker.executors.values()) for worker in workers])
        supervisors = {worker.supervisor for worker in workers}
        found[name] = TopologyHolding(sum(cpu), sum(memory), executors, len(workers), len(supervisors))
    return {topology.id: found[topology.id] for topology in snapshot.topologies if topology.id in found}


def _by_supervisor(
    snapshot: Snapshot, charges: list[Charge], isolated: set[str]
) -> dict[str, SupervisorHolding]:
    pooled = snapshot.scheduler == "multitenant"
    empty = SupervisorHolding(pool="free" if pooled else "")
    found = dict.fromkeys((supervisor.id for supervisor in snapshot.supervisors), empty)
    best_effort = {topology.id for topology in snapshot.topologies if topology.best_effort}
    pool_tenants = {
        topology.id: topology.owner for topology in snapshot.topologies if topology.id in isolated
    }
    for name, workers, cpu, memory in _charges_by(snapshot.workers, charges, attrgetter("supervisor")):
        is_best_effort = [worker.topology in best_effort for worker in workers]
        tenant = pool_tenants.get(workers[0].topology, "")  # an isolated topology is alone there
        found[name] = SupervisorHolding(
            cpu=sum(cpu),
            memory=sum(memory),
            best_effort_cpu=sum(compress(cpu, is_best_effort)),
            best_effort_memory=sum(compress(memory, is_best_effort)),
            workers=len(workers),
            pool="isolated" if tenant else "default" if pooled else "",
            pool_tenant=tenant,
        )
    return found


def _charges_by(
    workers: list[Worker], charges: list[Charge], key: Callable[[Worker], str]
) -> Iterator[tuple[str, list[Worker], list[int], list[int]]]:
    """For each key: its workers, and the CPU and the memory that each of them is charged."""
    for name, group in grouped(range(len(workers)), lambda i: key(workers[i])).items():
        yield (
            name,
            [workers[i] for i in group],
            [charges[i][0] for i in group],
            [charges[i][1] for i in group],
        )


def _stock(
    resource: Literal["cpu", "memory"],
    snapshot: Snapshot,
    closed: set[str],
    supervisors: dict[str, SupervisorHolding],
) -> Stock:
    total: defaultdict[str, int] = defaultdict(int)
    for supervisor in snapshot.supervisors:
        held = supervisors[supervisor.id]
        capacity, lent = milli(getattr(supervisor, resource)), milli(supervisor.revocable.get(resource, 0))
        total["capacity"] += capacity
        total["lent"] += lent
        unused = capacity + lent - getattr(held, resource)
        if unused < 0:
            best_effort = min(-unused, getattr(held, f"best_effort_{resource}"))
            total["best_effort_excess"] += best_effort
            total["isolated_excess" if held.pool == "isolated" else "shared_excess"] += -unused - best_effort
        else:
            total["closed" if supervisor.host in closed else "free"] += unused
    return Stock(**total)
