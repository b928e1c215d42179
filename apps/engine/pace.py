"""Allows or defers every move of our own choice, under either scheduler. docs/moving.md has the rules."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from apps.engine import wording
from apps.engine.plans import NEXT_BATCH, Move
from apps.engine.snapshot import Maintenance, Snapshot, Worker
from apps.engine.wording import counted

MOVES_PAUSED = "Moves are paused until the workers that were moved are known to work"


class Pace:
    """What a snapshot says about moving its workers."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.settings = snapshot, snapshot.settings
        draining = set(snapshot.draining)
        out = {host: m for m in snapshot.maintenances or () for host in m.draining if host in draining}
        self.maintenances: dict[str, Maintenance] = (  # by supervisor
            {s.id: out[s.host] for s in snapshot.supervisors if s.host in out} if out else {}
        )

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(worker.topology for worker in self.snapshot.workers)

    def most_restarting(self, worker: Worker) -> int | None:
        """How many of its topology's workers may be restarting once it has moved. None is any number."""
        maintenance = self.maintenances.get(worker.supervisor)
        share = maintenance.max_restarting if maintenance else self.settings.max_restarting
        if not isinstance(share, int | float) or share == 1:
            return None
        return max(1, int(round(share * self.sizes[worker.topology], 6)))  # 0.29 * 100 is a little under 29

    def halt(self, worker: Worker) -> tuple[str, str] | None:
        """The code and the reason, if it may not move however few are restarting."""
        if self.settings.hold:
            return "held", wording.STUCK_ON_HOLD
        if self.settings.moves_paused:
            return "paused", MOVES_PAUSED
        if (maintenance := self.maintenances.get(worker.supervisor)) and maintenance.paused:
            return "paused", f"Maintenance {maintenance.name} is paused"
        return None

    def drained(self, worker: Worker, to: str) -> Move:
        """The record of its move off a draining host."""
        maintenance = self.maintenances.get(worker.supervisor)
        if maintenance:
            return Move(worker.topology, worker.supervisor, worker.port, to, "maintenance", maintenance.name)
        return Move(worker.topology, worker.supervisor, worker.port, to, "drain")

    def gate(self, workers: Iterable[Worker | None]) -> "Gate":
        """`workers` are one topology's: each as the snapshot has it, or None if this round has started it."""
        return Gate(self, sum(worker is None or worker.restarting for worker in workers))


class Gate:
    """Counts one topology's restarting workers while some of them move."""

    def __init__(self, pace: Pace, restarting: int) -> None:
        self.pace, self.restarting = pace, restarting

    def allows(self, worker: Worker) -> bool:
        if self.pace.halt(worker):
            return False
        most = self.pace.most_restarting(worker)
        return most is None or self.restarting + (not worker.restarting) <= most

    def take(self, worker: Worker) -> bool:
        """Counts its move, if that is allowed."""
        if allowed := self.allows(worker):
            self.restarting += not worker.restarting
        return allowed

    def wait(self, worker: Worker) -> tuple[str, str]:
        """The code and the reason of a worker that has room to move, and is not allowed to yet."""
        most = self.pace.most_restarting(worker) or 0
        return NEXT_BATCH, (
            f"It waits for a later round: its topology has {counted(self.restarting, 'worker')} restarting, "
            f"and max_restarting allows {most:,}"
        )


def repacking(moves_left: int, halt: tuple[str, str] | None) -> str:
    """The reason of a topology whose room is kept while a repack goes on."""
    why = halt[1] if halt else "They move as max_restarting allows"
    return (
        f"Its room is kept, and it starts once a repack has moved {counted(moves_left, 'more worker')}. {why}"
    )


def described(moves: Iterable[Move], names: Mapping[str, str]) -> list[str]:
    """A sentence for each cause of these moves. `names` are those of topologies, by id."""
    sentences = []
    for (cause, purpose), count in Counter((move.cause, move.for_ or "") for move in moves).items():
        moved = f"moved {counted(count, 'worker')}"
        if cause == "repack":
            sentences.append(f"A repack {moved}, to make room for {names.get(purpose, purpose)}")
        else:
            sentences.append(f"Maintenance {purpose} {moved}" if purpose else f"A drain {moved}")
    return sentences


def in_slot_order(moves: Iterable[Move]) -> list[Move]:
    """One for each slot: a worker that was regrouped became several."""
    by_slot = {(move.supervisor, move.port): move for move in moves}
    return [by_slot[slot] for slot in sorted(by_slot)]
