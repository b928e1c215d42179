"""One pass through the order. Each topology gets its turn, and what it then holds is final.

A later topology's worker is *lifted* when it no longer fits its node. At its own turn it goes back
if it fits beside the earlier topologies after all. Otherwise it needs another place, or its topology
is evicted. Revocation is the same step: best-effort workers are lifted from nodes that shrank.
"""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from apps.engine.resource_aware.occupancy import Occupancy, charges
from apps.engine.resource_aware.repair import restart_some
from apps.engine.resource_aware.search import Later, Search
from apps.engine.resource_aware.workload import Seat, Workload, without

# Passes that learn who will be evicted, so that their room is used before anybody else is moved.
REPLANS = 2


def admit(cluster: Occupancy) -> Occupancy:
    if not cluster.waiting() and not cluster.overcommitted:
        return cluster
    best = result = _Pass(cluster).run(())
    known: list[set[Workload]] = []
    for _ in range(REPLANS):
        victims = {work for work in result.incomplete if cluster.seats[work] and not result.seats[work]}
        if not victims or victims in known or cluster.settings.hold:
            break
        known.append(victims)
        result = _Pass(cluster).run(victims)
        # On a tie the replan is better: it did not split a topology to spare room that came free anyway.
        best = min(result, best, key=lambda after: _cost(cluster, after))
    return best


def _cost(before: Occupancy, after: Occupancy) -> tuple[int, int, int]:
    return len(after.incomplete), len(after.incomplete - before.incomplete), _moved(before, after)


def _moved(before: Occupancy, after: Occupancy) -> int:
    return sum(
        len(set(before.seats[work]).difference(seats))
        for work, seats in after.seats.items()
        if seats and seats is not before.seats[work]
    )


class _Pass:
    def __init__(self, cluster: Occupancy) -> None:
        self.before, self.cluster, self.grid = cluster, cluster.copy(), cluster.grid
        self.firm = self.grid.capacity.copy()  # what the topologies that have had their turn leave free
        self.turn = 0
        self.later = Later(cluster)
        self.hopeless: set[bytes] = set()  # signatures that failed since the firm room last changed
        self.lifted: dict[Workload, list[Seat]] = {}
        self.away: set[Seat] = set()  # all of those
        self.revoked: set[Seat] = set()  # the seats that had to go before anybody needed their room

    def run(self, victims: Collection[Workload]) -> Occupancy:
        cluster = self.cluster
        overdrawn = self.grid.overdrawn(cluster.free)
        for work in victims:
            self._lift(work, [seat for seat in cluster.seats[work] if not overdrawn[seat.node]])
        if cluster.overcommitted:
            self.revoked = set(self._settle(range(self.grid.size)))
        for work in cluster.order:
            self.later.discard(work)
            lost = self._put_back(work) if work in self.lifted else []
            new = self._complete(work, lost) if work in cluster.incomplete else []
            if cluster.seats[work]:
                np.subtract.at(self.firm, *cluster.loads[work])
                self.hopeless.clear()
            self.turn += 1
            if new:
                cluster.release(new)
                self._settle({seat.node for seat in new})
        return cluster

    def _complete(self, work: Workload, lost: list[Seat]) -> list[Seat]:
        """Places what is missing and returns it, or evicts the topology if it lost a worker."""
        cluster = self.cluster
        held = cluster.seats[work]
        if not work.entry.invalid and (held or work.signature not in self.hopeless):
            if new := Search(cluster, self.later, self.firm, work, held).run():
                cluster.start(work, held, new)
                return new
            if not cluster.settings.hold and (repaired := restart_some(cluster, self.later, self.firm, work)):
                cluster.start(work, *repaired)
                return repaired[1]
            if not held:
                self.hopeless.add(work.signature)
        if lost:
            self._stop(work, lost)
        return []

    def _stop(self, work: Workload, lost: list[Seat]) -> None:
        cluster, found = self.cluster, self.cluster.found[work]
        if found and set(found) <= set(cluster.seats[work]):
            cluster.assign(work, found, complete=False)  # it lost only this round's repair
            return
        revoked = [seat for seat in lost if seat in self.revoked]
        node = min(seat.node for seat in revoked or lost)
        cluster.evicted[work] = node, None if revoked else cluster.claimed.get(node)
        cluster.assign(work, [], complete=False)

    def _put_back(self, work: Workload) -> list[Seat]:
        """Returns the lifted workers to their nodes, and gives those that still do not fit."""
        cluster, seats = self.cluster, self.lifted.pop(work)
        self.away.difference_update(seats)
        complete = work not in self.before.incomplete
        cluster.assign(work, cluster.seats[work] + seats, complete=complete)
        self._settle({seat.node for seat in seats}, returning=seats)
        return self.lifted.pop(work, [])

    def _lift(self, work: Workload, seats: list[Seat]) -> None:
        self.away.update(seats)
        self.lifted[work] = self.lifted.get(work, []) + seats
        self.cluster.assign(work, without(self.cluster.seats[work], seats), complete=False)
        if not self.cluster.seats[work]:
            self.later.discard(work)

    def _settle(self, nodes: Iterable[int], returning: Iterable[Seat] = ()) -> list[Seat]:
        """Lifts the workers that no longer fit these nodes, and gives them."""
        overdrawn = self.grid.overdrawn(self.cluster.free)
        if not (crowded := [node for node in nodes if overdrawn[node]]):
            return []
        overfull = self.grid.overdrawn(self.firm) if self.cluster.overcommitted else None
        back = set(returning)
        lifts: dict[Workload, list[Seat]] = {}
        for node in crowded:
            found = self._residents.get(node, ())
            present = [
                (work, seat) for work, seat in found if work.rank >= self.turn and seat not in self.away
            ]
            present.sort(key=lambda pair: (pair[0].rank, pair[1] in back))
            for work, seat in self._excess(node, present, overfull is not None and overfull[node]):
                lifts.setdefault(work, []).append(seat)
        for work, seats in lifts.items():
            self._lift(work, seats)
        return [seat for seats in lifts.values() for seat in seats]

    def _excess(
        self, node: int, present: list[tuple[Workload, Seat]], overfull: bool
    ) -> list[tuple[Workload, Seat]]:
        """Keeps each worker that fits beside those before it."""
        # A node that was found over capacity keeps its ordinary work until somebody needs the room.
        lenient = node not in self.cluster.claimed
        if lenient:
            present.sort(key=lambda pair: pair[0].best_effort)
        left: dict[int, int] = {}
        paid: dict[Workload, set[str]] = {}
        excess = []
        for work, seat in present:
            needs = charges(self.grid, work, seat, paid.setdefault(work, set()))
            after = {cell: left.get(cell, self.firm.item(cell)) - amount for cell, amount in needs}
            overdraws = overfull or min(after.values()) < 0
            if overdraws and (work.best_effort or not lenient):
                excess.append((work, seat))
            else:
                overfull = overdraws
                left |= after
                paid[work] |= seat.shape.regions
        return excess

    @cached_property
    def _residents(self) -> dict[int, list[tuple[Workload, Seat]]]:
        residents: dict[int, list[tuple[Workload, Seat]]] = {}
        for work, seats in self.before.seats.items():
            for seat in seats:
                residents.setdefault(seat.node, []).append((work, seat))
        return residents
