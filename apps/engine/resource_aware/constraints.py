"""The constraints on which supervisor a worker may start on.

Each compares what supervisors have left with what a worker needs. That one comparison filters (`admits`),
bounds (`places`) and explains (`explain`). To add a constraint, write a `Limit` and list it in `LIMITS`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from apps.engine.plans import Cause
from apps.engine.resource_aware.supervisors import ISOLATED, SLOTS, Ints, Mask

if TYPE_CHECKING:
    from apps.engine.resource_aware.room import Room
    from apps.engine.resource_aware.topology import PlannedTopology, WorkerContents

UNBOUNDED = 2**62


class Constraint(Struct, frozen=True):
    cause: str

    def left(self, room: Room) -> Ints:
        """What each supervisor has left."""
        raise NotImplementedError

    def needed(self, room: Room, contents: WorkerContents) -> int | Ints:
        """What one worker takes of that."""
        return 1

    def admits(self, room: Room, contents: WorkerContents) -> Mask:
        return self.left(room) >= self.needed(room, contents)

    def places(self, room: Room, c: int) -> Ints:
        """An upper bound on the executors of a component that each supervisor could take."""
        raise NotImplementedError

    def explain(self, room: Room, contents: WorkerContents, refused: Mask) -> list[Cause]:
        """The figures for some supervisors that it does not admit."""
        needed, most = np.max(self.needed(room, contents)), self.left(room).max(where=refused, initial=0)
        return [Cause(self.cause, int(refused.sum()), int(needed) / 1000, int(most) / 1000)]


class OpenHost(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return (~room.closed).astype(np.int64)

    def places(self, room: Room, c: int) -> Ints:
        return ~room.closed * UNBOUNDED

    def explain(self, room: Room, contents: WorkerContents, refused: Mask) -> list[Cause]:
        table, causes = room.table, []
        states = {"blacklisted": table.blacklisted, "draining": table.draining, "suspect": table.suspect}
        for cause, listed in [*states.items(), (self.cause, refused)]:
            causes.append(Cause(cause, int((refused & listed).sum())))
            refused = refused & ~listed
        return causes


class Sharing(Constraint, frozen=True):
    """A rule on which topologies may share a supervisor, whatever their workers hold."""

    def allowed(self, room: Room) -> Mask:
        raise NotImplementedError

    def left(self, room: Room) -> Ints:
        return self.allowed(room).astype(np.int64)

    def places(self, room: Room, c: int) -> Ints:
        return self.allowed(room) * UNBOUNDED

    def explain(self, room: Room, contents: WorkerContents, refused: Mask) -> list[Cause]:
        return [Cause(self.cause, int(refused.sum()))]


class NotIsolated(Sharing, frozen=True):
    """Nobody joins an isolated topology."""

    def allowed(self, room: Room) -> Mask:
        own = room.own_counts if room.topology.isolated_nodes else 0
        return room.table.used(room.free, ISOLATED) <= own


class Vacant(Sharing, frozen=True):
    """A round-robin topology joins nobody. It may go on using a supervisor where others have joined it."""

    def allowed(self, room: Room) -> Mask:
        return (room.own_counts > 0) | (room.table.used(room.free, SLOTS) < 1)


class WithinIsolatedNodes(Sharing, frozen=True):
    """This only closes the others once it has all its supervisors. Packing counts those that it takes."""

    def allowed(self, room: Room) -> Mask:
        return (room.own_counts > 0) | (room.more_supervisors != 0)


class Cpu(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.cpu

    def needed(self, room: Room, contents: WorkerContents) -> int:
        return contents.cpu

    def places(self, room: Room, c: int) -> Ints:
        return _times(room.cpu, room.topology.cpu[c])


class Memory(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.memory

    def needed(self, room: Room, contents: WorkerContents) -> int | Ints:
        """Shared memory that a supervisor holds once is needed only where it does not hold it yet."""
        if not contents.regions:
            return contents.memory
        needed = np.full(room.table.size, contents.memory + contents.unpaid_memory())
        for supervisor in room.own_workers:
            needed[supervisor] = contents.memory + contents.unpaid_memory(room.regions_on(supervisor))
        return needed

    def places(self, room: Room, c: int) -> Ints:
        topology, left = room.topology, room.memory
        if c in topology.shared_regions:  # only the first executor needs those
            left = left - self.needed(room, topology.contents({c: 1})) + topology.memory[c]
        return _times(left, topology.memory[c])


class FreeSlot(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.slots

    def places(self, room: Room, c: int) -> Ints:
        return room.slots * min(room.topology.per_worker(c), room.topology.executors[c]) * room.usable

    def explain(self, room: Room, contents: WorkerContents, refused: Mask) -> list[Cause]:
        return [Cause(self.cause, int(refused.sum()))]


class Limit(Constraint, frozen=True):
    """A constraint that only some components have. Each of their executors uses up a fixed amount."""

    @classmethod
    def find(cls, topology: PlannedTopology) -> Iterator[tuple[int, Limit, int]]:
        """Each component that is under such a limit, the limit, and what one executor takes of it."""
        raise NotImplementedError

    def left_on(self, room: Room, supervisor: int) -> int | None:
        """`left` for one supervisor, or None if it has no such thing."""
        raise NotImplementedError

    def needed(self, room: Room, contents: WorkerContents) -> int:
        return contents.limits[self]

    def places(self, room: Room, c: int) -> Ints:
        return self.left(room) // room.topology.limits[c][self]


class GenericResource(Limit, frozen=True):
    """Its cause is the resource's name."""

    @classmethod
    def find(cls, topology: PlannedTopology) -> Iterator[tuple[int, Limit, int]]:
        return ((c, cls(name), n) for c, needs in topology.generic.items() for name, n in needs.items())

    def left(self, room: Room) -> Ints:
        return room.table.generic(room.free, self.cause)

    def left_on(self, room: Room, supervisor: int) -> int | None:
        offered = self.cause in room.table.specs[supervisor].resources
        return room.free.item(room.table.generic_cell(self.cause, supervisor)) if offered else None


class MaxPerNode(Limit, frozen=True):
    component: int
    most: int

    @classmethod
    def find(cls, topology: PlannedTopology) -> Iterator[tuple[int, Limit, int]]:
        for c, component in enumerate(topology.components):
            if component.max_per_node:
                yield c, cls("max_per_node", c, component.max_per_node), 1

    def left(self, room: Room) -> Ints:
        left = np.full(room.table.size, self.most)
        left[list(room.own_workers)] = [self.left_on(room, supervisor) for supervisor in room.own_workers]
        return left

    def left_on(self, room: Room, supervisor: int) -> int:
        workers = room.own_workers.get(supervisor, ())
        return self.most - sum(worker.contents.counts.get(self.component, 0) for worker in workers)

    def explain(self, room: Room, contents: WorkerContents, refused: Mask) -> list[Cause]:
        return [Cause(self.cause, int(refused.sum()), float(self.most))]


LIMITS: list[type[Limit]] = [GenericResource, MaxPerNode]
_OPEN, _AMOUNTS, _SLOT = OpenHost("overcommitted"), (Cpu("cpu"), Memory("memory")), FreeSlot("slots")


def sharing_constraints(room: Room) -> list[Sharing]:
    applying: list[Sharing] = [NotIsolated("isolated")] if room.table.isolates else []
    if room.topology.round_robin:
        applying += [Vacant("occupied"), WithinIsolatedNodes("isolated_nodes")]
    return applying


def constraints(room: Room, limits: dict[Limit, int]) -> list[Constraint]:
    """All that apply to executors under these limits, in the sequence that an explanation tries them."""
    by_kind = sorted(limits, key=lambda limit: LIMITS.index(type(limit)))
    return [_OPEN, *sharing_constraints(room), *_AMOUNTS, *by_kind, _SLOT]


def _times(left: Ints, each: int) -> Ints:
    return left // each if each else (left >= 0) * UNBOUNDED
