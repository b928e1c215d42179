"""What a stuck maintenance lacks, and the changes that were rehearsed and seen to let it go on."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from apps.clusters.state import ClusterState
from apps.engine import changes as ops
from apps.engine.maintenance import StuckHost, forecast, next_hosts
from apps.engine.order import rank
from apps.engine.snapshot import Snapshot
from apps.engine.units import cores, gib
from apps.engine.validation import InputError
from apps.engine.wording import counted, some
from apps.scheduling.analysis.remedies.candidates import NAMES_SHOWN, Proposal
from apps.scheduling.analysis.remedies.supply import more_like

MOST_TRIED = 4  # sizes of each remedy
Kind = Literal["open_hosts", "add_supervisors", "stop"]


class RoomRemedy(Struct):
    kind: Kind
    summary: str
    changes: list[ops.Change]


class Shortage(Struct):
    hosts: list[StuckHost]
    remedies: list[RoomRemedy]  # each lets at least one more host be emptied

    @property
    def summary(self) -> str:
        least = min(self.hosts, key=lambda host: (host.cpu, host.memory))
        return (
            f"{some([host.host for host in self.hosts], NAMES_SHOWN)} cannot be emptied without evicting. "
            f"Room is lacking for {counted(least.workers, 'worker')} of {least.host}: "
            f"{cores(least.cpu)} and {gib(least.memory)} in all."
        )


def find_shortage(state: ClusterState, name: str) -> Shortage | None:
    """None if a host that is left can be emptied after all."""
    snapshot = state.planner_input
    if next_hosts(snapshot, name, 1) or not (stuck := forecast(snapshot, name, 1).stuck):
        return None
    nearest = min(stuck, key=lambda host: (host.cpu, host.memory)).host
    candidates: dict[Kind, Iterator[Proposal]] = {
        "open_hosts": _openings(state),
        "add_supervisors": _additions(snapshot, nearest),
        "stop": _stops(snapshot, nearest),
    }
    remedies = []
    for kind, proposals in candidates.items():
        if found := next((proposal for proposal in proposals if _helps(state, name, proposal[1])), None):
            remedies.append(RoomRemedy(kind, *found))
    return Shortage(stuck, remedies)


def _helps(state: ClusterState, name: str, changes: list[ops.Change]) -> bool:
    try:
        return bool(next_hosts(state.after(changes).planner_input, name, 1))
    except InputError:  # past one of a snapshot's limits
        return False


def _openings(state: ClusterState) -> Iterator[Proposal]:
    closed = sorted(state.policy.closed.keys() & {supervisor.host for supervisor in state.facts.supervisors})
    for hosts in [*([host] for host in closed[:MOST_TRIED]), *([closed] if len(closed) > 1 else [])]:
        yield f"Reopen {some(hosts, NAMES_SHOWN)}", [ops.OpenHost(host) for host in hosts]


def _additions(snapshot: Snapshot, host: str) -> Iterator[Proposal]:
    own = [supervisor for supervisor in snapshot.supervisors if supervisor.host == host]
    model = max(own, key=lambda supervisor: (supervisor.cpu, supervisor.memory))
    for number in range(1, len(own) + MOST_TRIED):
        yield f"Add {counted(number, 'supervisor')} like {host}", more_like(snapshot, model, number)


def _stops(snapshot: Snapshot, host: str) -> Iterator[Proposal]:
    """The least entitled first: of the whole cluster, and then of those on the host."""
    own = {supervisor.id for supervisor in snapshot.supervisors if supervisor.host == host}
    running = {worker.topology for worker in snapshot.workers}
    here = {worker.topology for worker in snapshot.workers if worker.supervisor in own}
    last_first = [entry.topology for entry in reversed(rank(snapshot))]
    for among in (running, here):
        for stopped in accumulate([[t] for t in last_first if t.id in among][:MOST_TRIED]):
            names = some([topology.name for topology in stopped], NAMES_SHOWN)
            yield f"Stop {names} until the maintenance is done", [ops.Kill(t.id) for t in stopped]
