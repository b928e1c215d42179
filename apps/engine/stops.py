"""Workers that stopped between two snapshots though no plan stopped them, and why."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from apps.engine.changes import Change, FreeSlot
from apps.engine.difference import missing
from apps.engine.snapshot import Snapshot, Topology, Worker
from apps.engine.wording import counted

Code = Literal["killed", "supervisor_lost", "edited", "rebalanced", "slot_freed", "unexplained"]
REASONS: dict[Code, str] = {
    "killed": "It was killed, which stopped {}",
    "supervisor_lost": "A lost supervisor or slot stopped {}",
    "edited": "An edit of it stopped {}",
    "rebalanced": "A rebalance stopped {}",
    "slot_freed": "Freeing a slot stopped {}",
    "unexplained": "It lost {}, and Storm does not say why",
}
WITHOUT_WORKERS: dict[Code, str] = {
    "killed": "It was killed while it had no workers",
    "rebalanced": "A rebalance left its workers as they were",
}


class Stop(Struct, frozen=True):
    """Workers of one topology. It names the topology, which may be gone."""

    topology: str
    name: str
    tenant: str
    code: Code
    workers: int
    cause: str = ""  # the change that stopped them, if it was one of ours

    @property
    def reason(self) -> str:
        if not self.workers:
            return WITHOUT_WORKERS[self.code]
        return REASONS[self.code].format(counted(self.workers, "worker"))


def irreplaceable(why_it_waits: str | None) -> str:
    """The reason of an eviction that makes room for nobody."""
    return f"It loses workers that cannot be replaced. {why_it_waits or ''}".rstrip(". ")


def stops_by_changes(before: Snapshot, after: Snapshot, changes: Sequence[Change]) -> list[Stop]:
    """`after` is `before` with the changes made."""
    if not (stopped := missing(before.workers, after.workers)):
        return []
    survivors = {topology.id for topology in after.topologies}
    ports = {supervisor.id: supervisor.ports for supervisor in after.supervisors}
    freed = {(change.supervisor, change.port) for change in changes if isinstance(change, FreeSlot)}

    def code_of(worker: Worker) -> Code:
        if worker.topology not in survivors:
            return "killed"
        if worker.port not in ports.get(worker.supervisor, ()):
            return "supervisor_lost"
        return "slot_freed" if (worker.supervisor, worker.port) in freed else "edited"

    old = {topology.id: topology for topology in before.topologies}
    counts = Counter((worker.topology, code_of(worker)) for worker in stopped)
    return [Stop(key, old[key].name, old[key].owner, code, count) for (key, code), count in counts.items()]


def stops_between(before: Snapshot, after: Snapshot, *, if_changed: Code, otherwise: Code) -> list[Stop]:
    """`if_changed` is for a topology whose definition differs, and `otherwise` for no visible cause."""
    stopped: dict[str, list[Worker]] = {}
    for worker in missing(before.workers, after.workers):
        stopped.setdefault(worker.topology, []).append(worker)
    if not stopped:
        return []
    lost_hosts = set(after.blacklist)
    ports = {s.id: s.ports for s in after.supervisors if s.host not in lost_hosts}
    survivors = {topology.id: topology for topology in after.topologies}
    running = {worker.topology for worker in after.workers}
    stops = []
    for old in (topology for topology in before.topologies if topology.id in stopped):
        workers, new = stopped[old.id], survivors.get(old.id)
        if not new or new.status == "killed":
            code: Code = "killed"
        elif _definition(new) != _definition(old):
            code = if_changed
        elif new.status == "rebalancing" and new.id not in running:
            code = "rebalanced"
        elif any(worker.port not in ports.get(worker.supervisor, ()) for worker in workers):
            code = "supervisor_lost"
        elif old.status == "rebalancing" and new.status != "rebalancing":
            code = "rebalanced"
        else:
            code = otherwise
        stops.append(Stop(old.id, old.name, old.owner, code, len(workers)))
    return stops


def _definition(topology: Topology) -> Topology:
    return replace(topology, uptime=0, status=None, warnings=[])
