"""Finds room for one topology: free capacity, best-effort work, suspect hosts, then later topologies."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

import numpy as np

from apps.engine.resource_aware.packing import place, place_some
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import Ints, Mask
from apps.engine.resource_aware.topology import PlannedTopology, Workers
from apps.engine.resource_aware.turn import Turn


class LaterTopologies:
    """The topologies with workers that have not had their turn, the first to lose its room first."""

    def __init__(self, cluster: Placement) -> None:
        running = [topology for topology in reversed(cluster.order) if cluster.workers[topology]]
        self.best_effort = dict.fromkeys(topology for topology in running if topology.best_effort)
        self.ordinary = dict.fromkeys(topology for topology in running if not topology.best_effort)

    def __len__(self) -> int:
        return len(self.best_effort) + len(self.ordinary)

    def __iter__(self) -> Iterator[PlannedTopology]:
        yield from self.best_effort
        yield from self.ordinary

    def discard(self, topology: PlannedTopology) -> None:
        (self.best_effort if topology.best_effort else self.ordinary).pop(topology, None)


class RoomSearch:
    """A *depth* is how many of the later topologies are taken to be gone."""

    def __init__(self, turn: Turn, later: LaterTopologies, existing: Workers) -> None:
        cluster = self.cluster = turn.cluster
        self.topology, self.later, self.existing = turn.topology, later, existing
        self.missing = turn.topology.missing(existing)
        # Supervisors to try before any suspect host, if there is one that is still closed.
        self.trusted = ~cluster.closed if (cluster.closed & cluster.table.suspect).any() else None
        self._cells: dict[int, Ints] = {len(later): turn.left_by_earlier}

    def run(self) -> Workers | None:
        cluster, everyone = self.cluster, len(self.later)
        if cluster.settings.hold:
            return place(self._room(0, cluster.closed), self.missing)
        if not self._room(everyone, cluster.table.always_closed).might_hold(self.missing):
            return None
        best_effort = len(self.later.best_effort)
        return (
            self._without_suspects(cluster.closed)
            or (self._with_suspects(best_effort) if self.trusted is not None else None)
            or self._displacing(best_effort, everyone, cluster.table.always_closed)
        )

    def _without_suspects(self, closed: Mask) -> Workers | None:
        workers = place(self._room(0, closed), self.missing)
        return workers or self._displacing(0, len(self.later.best_effort), closed)

    def _with_suspects(self, depth: int) -> Workers | None:
        cluster, host = self.cluster, self.cluster.table.host
        workers = self._place(depth, cluster.table.always_closed)
        if not workers or not depth:
            return workers
        # With those hosts released, less best-effort work may have to go.
        released = np.isin(host, host[[worker.supervisor for worker in workers]]) & cluster.table.suspect
        return self._without_suspects(cluster.closed & ~released) or workers

    def _displacing(self, failed: int, deepest: int, closed: Mask) -> Workers | None:
        """Places it at about the least depth beyond `failed` that will do.

        Packing is slow and the bound is quick, so find the least depth that the bound allows: double the
        step until it does, then bisect the last step. Pack there. If that fails but `deepest` works, pack
        at depths that double in between, and settle for `deepest` if none does.
        """

        def promising(depth: int) -> bool:
            return self._room(depth, closed).might_hold(self.missing)

        if failed == deepest or not promising(deepest):
            return None
        step = 1
        while failed + step < deepest and not promising(failed + step):
            step *= 2
        low, high = failed + step // 2 + 1, min(failed + step, deepest)
        depth = bisect_left(range(deepest), True, low, high, key=promising)
        if workers := self._at(failed, depth, closed):
            return workers
        if depth == deepest or not (last_resort := self._place(deepest, closed)):
            return None
        step = 1
        while depth < deepest:
            depth, step = min(depth + step, deepest), step * 2
            if workers := self._at(failed, depth, closed):
                return workers
        return last_resort

    def _at(self, shallow: int, depth: int, closed: Mask) -> Workers | None:
        """Uses the cheaper room first, and displaces only for what is left."""
        workers, left = place_some(self._room(shallow, closed), self.missing, self.trusted)
        if not left:
            return workers
        if workers:
            room = self.cluster.room(self.topology, self._free(depth), self.existing + workers, closed)
            if rest := place(room, left, self.trusted):
                return workers + rest
        return self._place(depth, closed)

    def _place(self, depth: int, closed: Mask) -> Workers | None:
        return place(self._room(depth, closed), self.missing, self.trusted)

    def _room(self, depth: int, closed: Mask) -> Room:
        return self.cluster.room(self.topology, self._free(depth), self.existing, closed)

    def _free(self, depth: int) -> Ints:
        if depth not in self._cells:
            self._cells[depth] = self.cluster.free_without([self.topology, *islice(self.later, depth)])
        return self._cells[depth]
