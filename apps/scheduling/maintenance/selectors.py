"""How far a maintenance has come, and which of its hosts are safe to take out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from apps.clusters.models import Cluster, Maintenance, MaintenanceHost, Restart
from apps.clusters.selectors.closures import stuck_workers
from apps.clusters.selectors.snapshots import read_policy
from apps.engine.collecting import grouped
from apps.scheduling.maintenance.shortages import Shortage

Turn = MaintenanceHost.State

LASTING = ("no_room", "unschedulable")  # what a drain cannot wait out


@dataclass(frozen=True)
class HostProgress:
    host: str
    rack: str
    state: str  # a MaintenanceHost.State, or `stuck`
    workers: int
    obstacle: str  # why its drain was given up, while that stands


@dataclass(frozen=True)
class Progress:
    job: Maintenance

    @cached_property
    def _turns(self) -> list[MaintenanceHost]:
        return list(self.job.hosts.all())

    @cached_property
    def ready(self) -> list[str]:
        """Checked as it is read: the stored state may be a moment behind the facts."""
        stored = [turn for turn in self._turns if turn.state == Turn.READY]
        return sorted(empty_and_safe(self.job.cluster, stored))

    @cached_property
    def hosts(self) -> list[HostProgress]:
        workers = _workers_on(self.job.cluster, self._turns)
        return [
            HostProgress(t.host, t.rack, self._state_of(t), workers.get(t.host, 0), t.obstacle)
            for t in self._turns
        ]

    @cached_property
    def counts(self) -> dict[str, int]:
        found = Counter(map(self._state_of, self._turns))
        return {"hosts": len(self._turns)} | {state: found[state] for state in (*Turn.values, "stuck")}

    @cached_property
    def shortage(self) -> Shortage | None:
        return msgspec.convert(self.job.shortage, Shortage) if self.job.shortage else None

    @cached_property
    def restarting(self) -> list[Restart]:
        return [] if self.job.ended_at else restarting_workers(self.job.cluster)

    @cached_property
    def held_up_by(self) -> dict[str, str]:
        """The hosts that it waits for and that no round will take further, each with why."""
        cluster, turns = self.job.cluster, grouped(self._turns, lambda turn: turn.state)
        returning = turns.get(Turn.RETURNING, [])
        back = set(with_supervisors_present(cluster, returning))
        away = {
            turn.host: f"{turn.host} is patched, and stays closed until Storm has its supervisors again."
            for turn in returning
            if turn not in back
        }
        stuck = out_of_room(cluster, turns.get(Turn.DRAINING, []))
        if not self.job.shortage and turns.keys().isdisjoint(MaintenanceHost.OUT):
            stuck = {turn.host: turn.obstacle for turn in turns.get(Turn.WAITING, []) if turn.obstacle}
        return away | {host: f"{host} cannot be emptied yet. {reason}" for host, reason in stuck.items()}

    @property
    def cause(self) -> str:
        """Why it is not going on, if that is not plain from its state."""
        job = self.job
        if job.ended_at:
            return ""
        if job.pause_cause or self.shortage:
            return job.pause_cause or (self.shortage.summary if self.shortage else "")
        if blind := job.cluster.why_blind:
            return f"No host is safe to take out while the workers cannot be seen. {blind}"
        if job.cluster.hold:
            return "The cluster is on hold."
        overdue = [f"{restart} has not come up." for restart in self.restarting if restart.overdue]
        return next(iter(overdue or self.held_up_by.values()), "")

    def _state_of(self, turn: MaintenanceHost) -> str:
        if turn.state == Turn.READY and turn.host not in self.ready:
            return Turn.DRAINING.value
        gave_up = turn.passed_over_at or self.job.state == Maintenance.State.STUCK
        return "stuck" if turn.state == Turn.WAITING and gave_up else turn.state


def restarting_workers(cluster: Cluster) -> list[Restart]:
    """Those that count against a limit, the overdue first."""
    found = list(cluster.restarts.all())
    return found if found and read_policy(cluster).watches_restarts else []


def overdue_workers(cluster: Cluster) -> list[Restart]:
    """While there is one, nothing is moved by our own choice."""
    if not cluster.restarts.filter(overdue=True).exists():
        return []
    return [restart for restart in restarting_workers(cluster) if restart.overdue]


def empty_and_safe(cluster: Cluster, turns: Sequence[MaintenanceHost]) -> set[str]:
    """Of these closed hosts."""
    turns = [turn for turn in turns if cluster.keeps_empty(turn.closed_in)]
    if not turns:
        return set()
    workers = _workers_on(cluster, turns)
    awaited = {host for left in cluster.restarts.values_list("left", flat=True) for host in left}
    return {turn.host for turn in turns if not workers.get(turn.host) and turn.host not in awaited}


def with_supervisors_present(cluster: Cluster, turns: Sequence[MaintenanceHost]) -> list[MaintenanceHost]:
    """A host may come back with new ids, or under another name. A lost one is listed only for its workers."""
    if not turns:
        return []
    lost = set(cluster.lost_hosts)
    hosts = {key: host for key, host in cluster.supervisors.values_list("key", "host") if host not in lost}
    counts = Counter(hosts.values())
    return [t for t in turns if counts[t.host] >= len(t.supervisors) or hosts.keys() >= set(t.supervisors)]


def out_of_room(cluster: Cluster, turns: Sequence[MaintenanceHost]) -> dict[str, str]:
    """Of these draining hosts, those from which no worker can move at any pace, and why."""
    left = grouped(stuck_workers(cluster), lambda worker: worker.host) if turns else {}
    return {
        turn.host: workers[0].reason
        for turn in turns
        if (workers := left.get(turn.host)) and all(worker.code in LASTING for worker in workers)
    }


def _workers_on(cluster: Cluster, turns: Sequence[MaintenanceHost]) -> Counter[str]:
    """Nimbus may list the workers of a lost supervisor under its id, in place of their host."""
    real_hosts = {key: turn.host for turn in turns for key in turn.supervisors}
    workers: Counter[str] = Counter()
    for key, host, used in cluster.supervisors.filter(used_slots__gt=0).values_list(
        "key", "host", "used_slots"
    ):
        workers[real_hosts.get(key, host) if key == host else host] += used
    return workers
