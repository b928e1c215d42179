"""Gives each new worker a port, and lists the plan's workers."""

from operator import attrgetter

from apps.engine.collecting import grouped
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.topology import PlacedWorker, Workers, without
from apps.engine.snapshot import Worker


def assign_ports(cluster: Placement) -> tuple[list[Worker], set[int]]:
    """Every worker, and the supervisors that got a new one."""
    planned: list[Worker] = []
    new: Workers = []
    for topology, workers in cluster.workers.items():
        planned += [worker.origin for worker in workers if worker.origin]
        if workers is not cluster.found[topology]:
            new += _not_as_before(cluster.found[topology], workers, planned)
    receivers = {worker.supervisor for worker in new}
    ports = _free_ports(cluster, receivers, planned) if receivers else {}
    names = {contents: contents.named() for contents in {worker.contents for worker in new}}
    for worker in new:
        contents, supervisor = worker.contents, cluster.table.specs[worker.supervisor].id
        port, (cpu, memory) = ports[worker.supervisor].pop(), contents.reported
        planned.append(Worker(contents.topology.spec.id, supervisor, port, names[contents], cpu, memory))
    planned.sort(key=attrgetter("supervisor", "port"))
    return planned, receivers


def _not_as_before(found: Workers, workers: Workers, planned: list[Worker]) -> Workers:
    """The new workers. One just like a worker that left its supervisor is that worker, so it is `planned`."""

    def key(worker: PlacedWorker) -> object:
        return worker.supervisor, frozenset(worker.contents.counts.items())

    left = grouped(without(found, workers), key) if found else {}  # lowest port first, as they were found
    new = []
    for worker in (worker for worker in workers if not worker.origin):
        if left and (alike := left.get(key(worker))) and (old := alike.pop(0).origin):
            cpu, memory = worker.contents.reported
            planned.append(Worker(old.topology, old.supervisor, old.port, old.executors, cpu, memory))
        else:
            new.append(worker)
    return new


def _free_ports(cluster: Placement, supervisors: set[int], staying: list[Worker]) -> dict[int, list[int]]:
    """Free ports, to be taken from the end. One whose worker is only now stopping is taken last."""
    specs = cluster.table.specs
    ports = {supervisor: sorted(specs[supervisor].ports, reverse=True) for supervisor in supervisors}
    taken = {(worker.supervisor, worker.port) for worker in staying}
    found = (w for workers in cluster.found.values() for w in workers if w.supervisor in supervisors)
    for supervisor, workers in grouped(found, lambda worker: worker.supervisor).items():
        used = {worker.origin.port for worker in workers if worker.origin}
        stopping = [port for port in sorted(used) if (specs[supervisor].id, port) not in taken]
        ports[supervisor] = stopping + [port for port in ports[supervisor] if port not in used]
    return ports
