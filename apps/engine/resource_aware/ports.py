"""Turns seats into the plan's workers."""

from collections.abc import Iterator

from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.workload import Seat, Workload
from apps.engine.snapshot import Worker


def hand_out_ports(cluster: Occupancy) -> tuple[list[Worker], set[int]]:
    """Every worker, and the nodes that got a new one."""
    workers: list[Worker] = []
    new: list[tuple[Workload, list[Seat]]] = []
    for work, seats in cluster.seats.items():
        workers += [seat.origin for seat in seats if seat.origin]
        if seats is not cluster.found[work]:
            new.append((work, _not_as_before(cluster, work, workers)))
    ports = _Ports(cluster, workers)
    for work, seats in new:
        names: dict[int, dict[str, int]] = {}
        for seat in seats:
            if id(seat.shape) not in names:
                names[id(seat.shape)] = {
                    work.components[c].id: n for c, n in sorted(seat.shape.counts.items())
                }
            supervisor = cluster.grid.supervisors[seat.node].id
            worker = Worker(work.topology.id, supervisor, ports.take(seat.node), names[id(seat.shape)])
            if reported := seat.shape.reported:
                worker.cpu, worker.memory = reported.cpu, reported.memory
            workers.append(worker)
    workers.sort(key=lambda worker: (worker.supervisor, worker.port))
    return workers, {seat.node for _, seats in new for seat in seats}


def _not_as_before(cluster: Occupancy, work: Workload, workers: list[Worker]) -> list[Seat]:
    """The new seats. One that is just like a worker lifted from its node is that worker, not a restart."""
    seats = cluster.seats[work]
    kept = set(map(id, seats)) if cluster.found[work] else set()
    lifted: dict[object, list[Worker]] = {}
    for seat in cluster.found[work]:
        if seat.origin and id(seat) not in kept:
            lifted.setdefault((seat.node, frozenset(seat.shape.counts.items())), []).append(seat.origin)
    new = []
    for seat in (seat for seat in seats if not seat.origin):
        if lifted and (twins := lifted.get((seat.node, frozenset(seat.shape.counts.items())))):
            twin = min(twins, key=lambda worker: worker.port)
            twins.remove(twin)
            charged = seat.shape.reported or Worker(twin.topology, twin.supervisor, twin.port, {})
            workers.append(
                Worker(twin.topology, twin.supervisor, twin.port, twin.executors, charged.cpu, charged.memory)
            )
        else:
            new.append(seat)
    return new


class _Ports:
    """Each node's free ports. One whose worker has only just been stopped comes last."""

    def __init__(self, cluster: Occupancy, staying: list[Worker]) -> None:
        self.cluster, self.staying = cluster, staying
        self.free: dict[int, Iterator[int]] = {}
        self.taken: set[tuple[str, int]] | None = None
        self.warm: set[tuple[str, int]] = set()

    def take(self, node: int) -> int:
        if self.taken is None:
            self.taken = {(worker.supervisor, worker.port) for worker in self.staying}
            changed = (f for work, f in self.cluster.found.items() if f is not self.cluster.seats[work])
            self.warm = {(s.origin.supervisor, s.origin.port) for seats in changed for s in seats if s.origin}
        if node not in self.free:
            supervisor = self.cluster.grid.supervisors[node]
            ports = sorted(supervisor.ports)
            if self.taken or self.warm:
                ports = [port for port in ports if (supervisor.id, port) not in self.taken]
                ports.sort(key=lambda port: (supervisor.id, port) in self.warm)
            self.free[node] = iter(ports)
        return next(self.free[node])
