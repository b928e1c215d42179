"""Turns seats into the plan's workers."""

from msgspec.structs import replace

from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.workload import Seat, Workload, without
from apps.engine.snapshot import Worker


def hand_out_ports(cluster: Occupancy) -> tuple[list[Worker], set[int]]:
    """Every worker, and the nodes that got a new one."""
    workers: list[Worker] = []
    new: list[tuple[Workload, list[Seat]]] = []
    for work, seats in cluster.seats.items():
        workers += [seat.origin for seat in seats if seat.origin]
        if seats is not cluster.found[work]:
            new.append((work, _not_as_before(cluster, work, workers)))
    receivers = {seat.node for _, seats in new for seat in seats}
    ports = _free_ports(cluster, receivers, workers) if receivers else {}
    for work, seats in new:
        names = {shape: work.named(shape.counts) for shape in {seat.shape for seat in seats}}
        for seat in seats:
            slot = cluster.grid.supervisors[seat.node].id, ports[seat.node].pop()
            workers.append(Worker(work.topology.id, *slot, names[seat.shape], *seat.shape.reported))
    workers.sort(key=lambda worker: (worker.supervisor, worker.port))
    return workers, receivers


def _not_as_before(cluster: Occupancy, work: Workload, workers: list[Worker]) -> list[Seat]:
    """The new seats. One that is just like a worker lifted from its node is that worker, not a restart."""
    seats = cluster.seats[work]
    lifted: dict[object, list[Worker]] = {}
    for seat in without(cluster.found[work], seats):
        if seat.origin:
            lifted.setdefault((seat.node, frozenset(seat.shape.counts.items())), []).append(seat.origin)
    new = []
    for seat in (seat for seat in seats if not seat.origin):
        if lifted and (twins := lifted.get((seat.node, frozenset(seat.shape.counts.items())))):
            twin = min(twins, key=lambda worker: worker.port)
            twins.remove(twin)
            cpu, memory = seat.shape.reported
            workers.append(replace(twin, cpu=cpu, memory=memory))
        else:
            new.append(seat)
    return new


def _free_ports(cluster: Occupancy, nodes: set[int], staying: list[Worker]) -> dict[int, list[int]]:
    """Each node's free ports, to be taken from the end. One whose worker is only now stopping goes last."""
    supervisors = cluster.grid.supervisors
    ports = {node: sorted(supervisors[node].ports, reverse=True) for node in nodes}
    taken = {(worker.supervisor, worker.port) for worker in staying}
    used: dict[int, set[int]] = {}
    for seats in cluster.found.values():
        for seat in seats:
            if seat.origin and seat.node in nodes:
                used.setdefault(seat.node, set()).add(seat.origin.port)
    for node, were_used in used.items():
        stopping = [port for port in sorted(were_used) if (supervisors[node].id, port) not in taken]
        ports[node] = stopping + [port for port in ports[node] if port not in were_used]
    return ports
