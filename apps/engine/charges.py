"""What topologies ask for and what workers are charged: CPU and memory, in thousandths."""

from collections import Counter
from collections.abc import Iterable, Sequence

from apps.engine.snapshot import Supervisor, Tenant, Topology, Worker, milli

Charge = tuple[int, int]


def requested(topology: Topology) -> Charge:
    """Every executor, and each shared region in use once."""
    cpu = sum(milli(c.cpu) * c.executors for c in topology.components)
    memory = sum((milli(c.on_heap) + milli(c.off_heap)) * c.executors for c in topology.components)
    for name in {name for c in topology.components for name in c.shared_memory}:
        region = topology.shared_memory[name]
        memory += milli(region.on_heap) + milli(region.off_heap_worker) + milli(region.off_heap_node)
    return cpu, memory


def full_request(topology: Topology) -> dict[str, int]:
    """By resource, generic ones included."""
    cpu, memory = requested(topology)
    request = {"cpu": cpu, "memory": memory}
    for component in topology.components:
        for name, amount in component.resources.items():
            request[name] = request.get(name, 0) + milli(amount) * component.executors
    return request


def total_of(holders: Sequence[Tenant | Supervisor]) -> Counter[str]:
    """The sum of guarantees or capacities, by resource."""
    total = Counter(cpu=sum(milli(h.cpu) for h in holders), memory=sum(milli(h.memory) for h in holders))
    for holder in holders:
        for name, amount in holder.resources.items():
            total[name] += milli(amount)
    return total


def no_new_workers(topology: Topology) -> tuple[str, str] | None:
    """The code and the reason, if the topology may only keep the workers that it has."""
    result = "so it keeps the workers that it has and gets no new ones"
    if topology.status == "killed":
        return "killed", f"It has been killed, {result}"
    if topology.unschedulable:
        return "unschedulable", f"{topology.unschedulable}, {result}"
    return None


def invalid_cause(topology: Topology) -> tuple[str, str] | None:
    """The code and the reason, if no cluster could run this topology."""
    if cause := no_new_workers(topology):
        return cause
    if all(component.kind != "spout" for component in topology.components):
        return "no_spout", "It has no spout"
    for component in sorted(topology.components, key=lambda c: c.id):
        regions = (topology.shared_memory[name] for name in component.shared_memory)
        heap = milli(component.on_heap) + sum(milli(region.on_heap) for region in regions)
        if heap > milli(topology.max_heap):
            needs = f"{component.id} needs {heap / 1000:,.12g} MB of heap for each executor"
            return "over_max_heap", f"{needs}, but max_heap is {topology.max_heap:,.12g} MB"
    return None


def charge_workers(
    topologies: Iterable[Topology], workers: Sequence[Worker], min_worker_cpu: float
) -> list[Charge]:
    """Each worker's charge. The lowest port pays for a region that a supervisor holds once."""
    by_id = {topology.id: topology for topology in topologies}
    needs = {
        topology.id: {c.id: (milli(c.cpu), milli(c.on_heap) + milli(c.off_heap)) for c in topology.components}
        for topology in by_id.values()
    }
    floor = milli(min_worker_cpu)
    shared = _shared_memory(by_id, workers)
    charges = []
    for index, worker in enumerate(workers):
        cpu, memory, each = 0, shared.get(index, 0), needs[worker.topology]
        for component, count in worker.executors.items():
            need = each[component]
            cpu += need[0] * count
            memory += need[1] * count
        charges.append(
            (
                max(cpu, floor) if worker.cpu is None else milli(worker.cpu),
                memory if worker.memory is None else milli(worker.memory),
            )
        )
    return charges


def _shared_memory(topologies: dict[str, Topology], workers: Sequence[Worker]) -> dict[int, int]:
    uses = {
        t.id: {c.id: c.shared_memory for c in t.components} for t in topologies.values() if t.shared_memory
    }
    sharing = [(w.port, i, w) for i, w in enumerate(workers) if w.topology in uses and w.memory is None]
    paid: set[tuple[str, str, str]] = set()
    totals: dict[int, int] = {}
    for _, index, worker in sorted(sharing):
        totals[index] = 0
        for name in {name for component in worker.executors for name in uses[worker.topology][component]}:
            region = topologies[worker.topology].shared_memory[name]
            totals[index] += milli(region.on_heap) + milli(region.off_heap_worker)
            if (worker.supervisor, worker.topology, name) not in paid:
                paid.add((worker.supervisor, worker.topology, name))
                totals[index] += milli(region.off_heap_node)
    return totals
