"""Finds room for one topology: free capacity, best-effort work, suspect hosts, then later topologies."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import numpy as np

from apps.engine.resource_aware.grid import Ints, Mask
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.packing import place, place_some
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.workload import Seat, Workload


class Later:
    """The topologies with workers that have not had their turn, in the sequence that they give way."""

    def __init__(self, cluster: Occupancy) -> None:
        seated = [work for work in reversed(cluster.order) if cluster.seats[work]]
        self.best_effort = dict.fromkeys(work for work in seated if work.best_effort)
        self.ordinary = dict.fromkeys(work for work in seated if not work.best_effort)

    def __len__(self) -> int:
        return len(self.best_effort) + len(self.ordinary)

    def __iter__(self) -> Iterator[Workload]:
        yield from self.best_effort
        yield from self.ordinary

    def discard(self, work: Workload) -> None:
        (self.best_effort if work.best_effort else self.ordinary).pop(work, None)


class Search:
    """A *depth* is how many of the later topologies are taken to be gone."""

    def __init__(
        self, cluster: Occupancy, later: Later, firm: Ints, work: Workload, held: list[Seat]
    ) -> None:
        self.cluster, self.later, self.firm, self.work, self.held = cluster, later, firm, work, held
        self.missing = work.missing(held)
        self.suspects = bool((cluster.closed & cluster.grid.suspect).any())
        self._cells: dict[int, Ints] = {len(later): firm}

    def run(self) -> list[Seat] | None:
        cluster, everyone = self.cluster, len(self.later)
        if cluster.settings.hold:
            return place(self._room(0, cluster.closed), self.missing)
        if not self._room(everyone, cluster.grid.barred).might_hold(self.missing):
            return None
        best_effort = len(self.later.best_effort)
        return (
            self._without_suspects(cluster.closed)
            or (self._with_suspects(best_effort) if self.suspects else None)
            or self._displacing(best_effort, everyone, cluster.grid.barred)
        )

    def _without_suspects(self, closed: Mask) -> list[Seat] | None:
        seats = place(self._room(0, closed), self.missing)
        return seats or self._displacing(0, len(self.later.best_effort), closed)

    def _with_suspects(self, depth: int) -> list[Seat] | None:
        cluster, host = self.cluster, self.cluster.grid.host
        seats = place(self._room(depth, cluster.grid.barred), self.missing, ~cluster.closed)
        if not seats or not depth:
            return seats
        # With those hosts released, less best-effort work may have to go.
        released = np.isin(host, host[[seat.node for seat in seats]]) & cluster.grid.suspect
        return self._without_suspects(cluster.closed & ~released) or seats

    def _displacing(self, failed: int, deepest: int, closed: Mask) -> list[Seat] | None:
        """Places it at about the least depth beyond `failed` that will do."""

        def promising(depth: int) -> bool:
            return self._room(depth, closed).might_hold(self.missing)

        if failed == deepest or not promising(deepest):
            return None
        step = 1
        while failed + step < deepest and not promising(failed + step):
            step *= 2
        depth = bisect_left(
            range(deepest), True, failed + step // 2 + 1, min(failed + step, deepest), key=promising
        )
        if seats := self._at(failed, depth, closed):
            return seats
        if depth == deepest or not (last_resort := self._place(deepest, closed)):
            return None
        step = 1
        while depth < deepest:
            depth, step = min(depth + step, deepest), step * 2
            if seats := self._at(failed, depth, closed):
                return seats
        return last_resort

    def _at(self, shallow: int, depth: int, closed: Mask) -> list[Seat] | None:
        """Uses the cheaper room first, and displaces only for what is left."""
        trusted = ~self.cluster.closed if self.suspects else None
        seats, left = place_some(self._room(shallow, closed), self.missing, trusted)
        if not left:
            return seats
        if seats:
            room = self.cluster.room(self.work, self._free(depth), self.held + seats, closed)
            if rest := place(room, left, trusted):
                return seats + rest
        return self._place(depth, closed)

    def _place(self, depth: int, closed: Mask) -> list[Seat] | None:
        return place(self._room(depth, closed), self.missing, ~self.cluster.closed if self.suspects else None)

    def _room(self, depth: int, closed: Mask) -> Room:
        return self.cluster.room(self.work, self._free(depth), self.held, closed)

    def _free(self, depth: int) -> Ints:
        if depth not in self._cells:
            self._cells[depth] = self.cluster.free_without([self.work, *islice(self.later, depth)])
        return self._cells[depth]
