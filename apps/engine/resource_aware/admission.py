"""One pass through the order. Each topology gets its turn, and what it then holds is final.

At its turn a topology may use all that the earlier ones leave. A later topology's worker that then no
longer fits its supervisor is *displaced*. At its own turn it goes back if it fits after all. Otherwise it
needs another place, or its topology is evicted. Revocation is the same step: best-effort workers are
displaced from supervisors that shrank. Once a pass has shown who is evicted, it runs again with their
room free from the start, and the result that runs the most and moves the least is kept. Those that a limit
evicts go first, so that a tenant at its limit takes its own room before anybody else's.
"""

from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np

from apps.engine.collecting import grouped
from apps.engine.resource_aware.limiting import LimitTurns, exceeds_a_limit
from apps.engine.resource_aware.placement import Placement, load_of
from apps.engine.resource_aware.repair import restart_some
from apps.engine.resource_aware.search import LaterTopologies, RoomSearch
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers, without
from apps.engine.resource_aware.turn import Turn

REPLANS = 2


def admit(cluster: Placement) -> Placement:
    if not cluster.waiting() and not cluster.overcommitted and not exceeds_a_limit(cluster):
        return cluster
    best = result = _Pass(cluster).run(())
    known: list[set[PlannedTopology]] = []
    capped = {t for t in result.capped if cluster.workers[t] and not result.workers[t]}
    if capped and not cluster.settings.hold:
        known.append(capped)
        best = result = _Pass(cluster).run(capped)
    for _ in range(REPLANS):
        victims = {t for t in result.incomplete if cluster.workers[t] and not result.workers[t]}
        if not victims or victims in known or cluster.settings.hold:
            break
        known.append(victims)
        result = _Pass(cluster).run(victims)
        # On a tie the replan is better: it did not split a topology to spare room that came free anyway.
        best = min(result, best, key=lambda after: _cost(cluster, after))
    return best


def _cost(before: Placement, after: Placement) -> tuple[int, int, int]:
    return len(after.incomplete), len(after.incomplete - before.incomplete), _moved(before, after)


def _moved(before: Placement, after: Placement) -> int:
    return sum(
        len(set(before.workers[topology]).difference(workers))
        for topology, workers in after.workers.items()
        if workers and workers is not before.workers[topology]
    )


class _Pass:
    def __init__(self, cluster: Placement) -> None:
        self.before, self.cluster, self.table = cluster, cluster.copy(), cluster.table
        self.left_by_earlier = self.table.capacity.copy()
        self.turns_taken = 0
        self.later = LaterTopologies(cluster)
        self.failed: set[bytes] = set()  # signatures that failed since a topology last took room
        self.displaced: dict[PlannedTopology, Workers] = {}
        self.all_displaced: set[PlacedWorker] = set()  # those workers, as one set
        self.revoked: set[PlacedWorker] = set()  # the workers that had to go before anybody needed their room
        self.takers: dict[int, list[PlannedTopology]] = {}  # by supervisor: who put new work on it
        self.entered: set[int] = set()  # supervisors with a new worker, which an isolated topology must leave
        self.cleared: set[int] = set()  # those that a round-robin topology took, which all others must leave

    def run(self, victims: Collection[PlannedTopology]) -> Placement:
        cluster = self.cluster
        overdrawn = self.table.overdrawn(cluster.free)
        for topology in victims:
            self._displace(topology, [w for w in cluster.workers[topology] if not overdrawn[w.supervisor]])
        if cluster.overcommitted:
            self.revoked = set(self._displace_excess(range(self.table.size)))
        limits = LimitTurns(cluster)
        for topology in cluster.order:
            self.later.discard(topology)
            limits.begin(topology)
            lost = self._put_back(topology) if topology in self.displaced else []
            new: Workers = []
            if lost and (taker := limits.taker(topology)) and taker.entry in topology.entry.passed_by:
                self._stop(topology, lost)  # that one got its share of the limit only because it stops
            elif not limits.allows(topology):
                limits.enforce(topology, lost_workers=bool(lost))
            elif topology in cluster.incomplete:
                new = self._complete(topology, lost)
            limits.end(topology)
            if cluster.workers[topology]:
                np.subtract.at(self.left_by_earlier, *cluster.loads[topology])
                self.failed.clear()
            self.turns_taken += 1
            if new:
                cluster.release(new)
                self._note_entry(topology, new)
                self._displace_excess({worker.supervisor for worker in new})
        return cluster

    def _note_entry(self, topology: PlannedTopology, new: Workers) -> None:
        supervisors = {worker.supervisor for worker in new}
        for supervisor in supervisors:
            self.takers.setdefault(supervisor, []).append(topology)
        if self.table.isolates or topology.round_robin:
            self.entered |= supervisors
        if topology.round_robin:
            self.cleared |= supervisors - {w.supervisor for w in without(self.cluster.workers[topology], new)}

    def _complete(self, topology: PlannedTopology, lost: Workers) -> Workers:
        """Places what is missing and returns it, or evicts the topology if it lost a worker."""
        cluster, existing = self.cluster, self.cluster.workers[topology]
        turn = Turn(cluster, topology, self.left_by_earlier)
        if not topology.entry.invalid and (existing or topology.signature not in self.failed):
            if new := RoomSearch(turn, self.later, existing).run():
                cluster.start(topology, existing, new)
                return new
            if not cluster.settings.hold and (repaired := restart_some(turn, self.later)):
                cluster.start(topology, *repaired)
                return repaired[1]
            if not existing:
                self.failed.add(topology.signature)
        if lost:
            self._stop(topology, lost)
        return []

    def _stop(self, topology: PlannedTopology, lost: Workers) -> None:
        cluster, found = self.cluster, self.cluster.found[topology]
        if found and set(found) <= set(cluster.workers[topology]):
            cluster.assign(topology, found, complete=False)  # it lost only this round's repair
            return
        revoked = [worker for worker in lost if worker in self.revoked]
        cluster.capped.pop(topology, None)
        cluster.evicted[topology] = (
            (min(w.supervisor for w in revoked), None) if revoked else self._cause(topology, lost)
        )
        cluster.assign(topology, [], complete=False)

    def _cause(self, topology: PlannedTopology, lost: Workers) -> tuple[int, PlannedTopology | None]:
        """Where it lost its room, and to whom. Work that passes it only once it has stopped is no cause."""
        passers = set(topology.entry.passed_by)
        supervisors = sorted({worker.supervisor for worker in lost})
        if (taker := self.cluster.claimed.get(supervisors[0])) and taker.entry in passers:
            for supervisor in supervisors:
                if causes := [t for t in self.takers.get(supervisor, ()) if t.entry not in passers]:
                    return supervisor, causes[-1]
        return supervisors[0], taker

    def _put_back(self, topology: PlannedTopology) -> Workers:
        """Returns the displaced workers to their supervisors, and gives those that still do not fit."""
        cluster, workers = self.cluster, self.displaced.pop(topology)
        self.all_displaced.difference_update(workers)
        complete = topology not in self.before.incomplete
        cluster.assign(topology, cluster.workers[topology] + workers, complete=complete)
        self._displace_excess({worker.supervisor for worker in workers}, returning=workers)
        return self.displaced.pop(topology, [])

    def _displace(self, topology: PlannedTopology, workers: Workers) -> None:
        self.all_displaced.update(workers)
        self.displaced[topology] = self.displaced.get(topology, []) + workers
        self.cluster.assign(topology, without(self.cluster.workers[topology], workers), complete=False)
        if not self.cluster.workers[topology]:
            self.later.discard(topology)

    def _displace_excess(self, supervisors: Iterable[int], returning: Iterable[PlacedWorker] = ()) -> Workers:
        """Displaces the workers that no longer fit these supervisors or may not stay, and gives them."""
        overdrawn = self.table.overdrawn(self.cluster.free)
        if not (crowded := [s for s in supervisors if overdrawn[s] or s in self.entered]):
            return []
        overfull = self.table.overdrawn(self.left_by_earlier) if self.cluster.overcommitted else None
        back = set(returning)
        excess: Workers = []
        for supervisor in crowded:
            found = (
                w for w in self._workers_by_supervisor.get(supervisor, ()) if w not in self.all_displaced
            )
            present = [worker for worker in found if worker.contents.topology.rank >= self.turns_taken]
            present.sort(key=lambda worker: (worker.contents.topology.rank, worker in back))
            if supervisor in self.entered:
                barred = [
                    w for w in present if supervisor in self.cleared or w.contents.topology.isolated_nodes
                ]
                excess, present = excess + barred, without(present, barred)
            if overdrawn[supervisor]:
                excess += self._excess(supervisor, present, overfull is not None and overfull[supervisor])
        for topology, workers in grouped(excess, attrgetter("contents.topology")).items():
            self._displace(topology, workers)
        return excess

    def _excess(self, supervisor: int, present: Workers, overfull: bool) -> Workers:
        """Keeps each worker that fits beside those before it, and gives the rest."""
        # A supervisor that was found over capacity keeps its ordinary work until somebody needs the room.
        claimed = supervisor in self.cluster.claimed
        if not claimed:
            present.sort(key=lambda worker: worker.contents.topology.best_effort)
        left: dict[int, int] = {}
        paid: dict[PlannedTopology, set[str]] = {}
        excess = []
        for worker in present:
            topology = worker.contents.topology
            cells, amounts = load_of(self.table, [worker], paid.setdefault(topology, set()))
            needs = zip(cells.tolist(), amounts.tolist(), strict=True)
            after = {cell: left.get(cell, self.left_by_earlier.item(cell)) - amount for cell, amount in needs}
            overdraws = overfull or min(after.values()) < 0
            if overdraws and (topology.best_effort or claimed):
                excess.append(worker)
            else:
                overfull = overdraws
                left |= after
                paid[topology] |= worker.contents.regions
        return excess

    @cached_property
    def _workers_by_supervisor(self) -> dict[int, Workers]:
        return grouped(chain.from_iterable(self.before.workers.values()), attrgetter("supervisor"))
