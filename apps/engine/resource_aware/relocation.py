"""Where a maintenance sends workers, so that each moves once and stays near its topology.

They go to a host that no maintenance has still to take out. They leave alone the room in other racks that are
under way, which those need for their own workers, and of the rest take the rack with most of their topology.
There a topology's workers from one supervisor stay together if they can, on the one that they fill best.
"""

from collections.abc import Iterator

import numpy as np

from apps.engine.collecting import grouped
from apps.engine.resource_aware.layout import Layout
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.preference import tiers
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import Ints, Mask
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology, Workers
from apps.engine.snapshot import Snapshot


class Relocation:
    def __init__(self, cluster: Placement, snapshot: Snapshot) -> None:
        self.layout, self.table = Layout(cluster), cluster.table
        self.to_come = self.table.on_hosts(snapshot.hosts_to_come)
        self.patched = self.table.on_hosts(h for m in snapshot.maintenances or () for h in m.patched)
        self._tiers: dict[PlannedTopology, Ints | None] = {}

    def relocate(self, workers: Workers, *, once: bool = False) -> Iterator[tuple[PlacedWorker, bool]]:
        """Moves each that has room, and says whether it had. With `once`, hosts to come are no room."""
        layout = self.layout
        groups = grouped(workers, lambda worker: (worker.contents.topology, layout.where[worker])).values()
        for group in sorted(groups, key=self._turn):
            group.sort(key=lambda worker: (-worker.contents.cpu, -worker.contents.memory))
            target = None
            for index, worker in enumerate(group):
                room = layout.room(worker.contents.topology)
                takers = layout.takers(worker, room)
                if once:
                    takers &= ~self.to_come
                if target is None or not takers[target] or room.topology.round_robin:
                    target = self._best(room, takers, group[index:])
                if target is not None:
                    layout.move(worker, target)
                yield worker, target is not None

    def _turn(self, group: Workers) -> tuple[bool, int]:
        """First those that can follow their topology's own, since the pace spreads a move over rounds."""
        layout, topology = self.layout, group[0].contents.topology
        followed = (layout.counts(topology) > 0) & ~self.to_come & ~layout.closed
        can_follow = followed.any() and (followed & ~_too_small(layout.room(topology), group)).any()
        return not can_follow, -max(worker.contents.cpu for worker in group)

    def _best(self, room: Room, takers: Mask, group: Workers) -> int | None:
        candidates = np.flatnonzero(takers)
        for figure in self._figures(room, group):
            if len(candidates) < 2:
                break
            values = figure[candidates]
            candidates = candidates[values == values.min()]
        return int(candidates[0]) if len(candidates) else None

    def _figures(self, room: Room, group: Workers) -> Iterator[Ints | Mask]:
        """One for each supervisor, of which the least is best. The most important comes first."""
        table, topology = self.table, room.topology
        yield self.to_come
        if topology not in self._tiers:
            self._tiers[topology] = tiers(room, None)
        if (tier := self._tiers[topology]) is not None:
            yield tier
        own = self.layout.counts(topology)
        if topology.round_robin:
            yield own
        is_too_small = _too_small(room, group)
        home, others = table.rack[self.layout.where[group[0]]], np.add.reduceat(own, table.rack_starts)
        others[home] -= len(group)
        is_under_way = np.logical_or.reduceat(self.to_come, table.rack_starts)
        if others[home]:
            is_under_way[home] = False
        else:  # nothing ties them to their rack
            yield others[table.rack] == 0
            yield is_too_small
        yield is_under_way[table.rack]
        yield -others[table.rack]
        yield is_too_small
        yield own == 0
        yield ~self.patched
        yield room.cpu


def _too_small(room: Room, group: Workers) -> Mask:
    cpu, memory = sum(w.contents.cpu for w in group), sum(w.contents.memory for w in group)
    return (room.cpu < cpu) | (room.memory < memory) | (room.slots < len(group))
