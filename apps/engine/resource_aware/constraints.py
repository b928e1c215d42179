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
from apps.engine.resource_aware.grid import Ints, Mask

if TYPE_CHECKING:
    from apps.engine.resource_aware.room import Room
    from apps.engine.resource_aware.workload import Shape, Workload


class Constraint(Struct, frozen=True):
    cause: str

    def left(self, room: Room) -> Ints:
        """What each supervisor has left."""
        raise NotImplementedError

    def needed(self, room: Room, shape: Shape) -> int | Ints:
        """What one worker takes of that."""
        return 1

    def admits(self, room: Room, shape: Shape) -> Mask:
        return self.left(room) >= self.needed(room, shape)

    def places(self, room: Room, c: int) -> Ints:
        """An upper bound on the executors of a component that each supervisor could take."""
        raise NotImplementedError

    def explain(self, room: Room, shape: Shape, refused: Mask) -> list[Cause]:
        """The figures for some supervisors that it does not admit."""
        needed, most = np.max(self.needed(room, shape)), self.left(room).max(where=refused, initial=0)
        return [Cause(self.cause, int(refused.sum()), int(needed) / 1000, int(most) / 1000)]


class OpenHost(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return (~room.shut).astype(np.int64)

    def places(self, room: Room, c: int) -> Ints:
        return ~room.shut * room.work.executors[c]

    def explain(self, room: Room, shape: Shape, refused: Mask) -> list[Cause]:
        causes = []
        for cause, listed in [*room.grid.closed_by_cause.items(), (self.cause, refused)]:
            causes.append(Cause(cause, int((refused & listed).sum())))
            refused = refused & ~listed
        return causes


class Cpu(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.cpu

    def needed(self, room: Room, shape: Shape) -> int:
        return shape.cpu

    def places(self, room: Room, c: int) -> Ints:
        return _times(room.cpu, room.work.cpu[c], room.work.executors[c])


class Memory(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.memory

    def needed(self, room: Room, shape: Shape) -> int | Ints:
        """Shared memory that a supervisor holds once is needed only where it does not hold it yet."""
        if not shape.regions:
            return shape.memory
        needed = np.full(room.grid.size, shape.memory + room.work.unpaid_memory(shape, set()))
        for node in room.neighbours:
            needed[node] = shape.memory + room.work.unpaid_memory(shape, room.regions_on(node))
        return needed

    def places(self, room: Room, c: int) -> Ints:
        work = room.work
        shared = self.needed(room, work.shape({c: 1})) - work.memory[c] if c in work.shares else 0
        return _times(room.memory - shared, work.memory[c], work.executors[c])


class FreeSlot(Constraint, frozen=True):
    def left(self, room: Room) -> Ints:
        return room.slots

    def places(self, room: Room, c: int) -> Ints:
        return room.slots * room.usable * min(room.work.per_worker(c), room.work.executors[c])

    def explain(self, room: Room, shape: Shape, refused: Mask) -> list[Cause]:
        return [Cause(self.cause, int(refused.sum()))]


class Limit(Constraint, frozen=True):
    """A constraint that only some components have. Each of their executors uses up a fixed amount."""

    @classmethod
    def find(cls, work: Workload) -> Iterator[tuple[int, Limit, int]]:
        """Each component that is under such a limit, the limit, and what one executor takes of it."""
        raise NotImplementedError

    def left_on(self, room: Room, node: int) -> int | None:
        """`left` for one supervisor, or None if it has no such thing."""
        raise NotImplementedError

    def needed(self, room: Room, shape: Shape) -> int:
        return shape.limits[self]

    def places(self, room: Room, c: int) -> Ints:
        return self.left(room) // room.work.limits[c][self]


class GenericResource(Limit, frozen=True):
    """Its cause is the resource's name."""

    @classmethod
    def find(cls, work: Workload) -> Iterator[tuple[int, Limit, int]]:
        return ((c, cls(name), n) for c, needs in work.generic.items() for name, n in needs.items())

    def left(self, room: Room) -> Ints:
        return room.grid.generic(room.free, self.cause)

    def left_on(self, room: Room, node: int) -> int | None:
        offered = self.cause in room.grid.supervisors[node].resources
        return room.free.item(room.grid.generic_cell(self.cause, node)) if offered else None


class MaxPerNode(Limit, frozen=True):
    component: int
    most: int

    @classmethod
    def find(cls, work: Workload) -> Iterator[tuple[int, Limit, int]]:
        for c, component in enumerate(work.components):
            if component.max_per_node:
                yield c, cls("max_per_node", c, component.max_per_node), 1

    def left(self, room: Room) -> Ints:
        left = np.full(room.grid.size, self.most)
        left[list(room.neighbours)] = [self.left_on(room, node) for node in room.neighbours]
        return left

    def left_on(self, room: Room, node: int) -> int:
        return self.most - sum(w.shape.counts.get(self.component, 0) for w in room.neighbours.get(node, ()))

    def explain(self, room: Room, shape: Shape, refused: Mask) -> list[Cause]:
        return [Cause(self.cause, int(refused.sum()), float(self.most))]


LIMITS: list[type[Limit]] = [GenericResource, MaxPerNode]
_FIRST = OpenHost("overcommitted"), Cpu("cpu"), Memory("memory")
_LAST = FreeSlot("slots")


def constraints(limits: dict[Limit, int]) -> list[Constraint]:
    """All that apply to executors under these limits, in the sequence that an explanation tries them."""
    return [*_FIRST, *sorted(limits, key=lambda limit: LIMITS.index(type(limit))), _LAST]


def _times(left: Ints, each: int, most: int) -> Ints:
    return left // each if each else (left >= 0) * most
