"""The drains of a multitenant round: how many workers may still move, which, and those that have."""

from apps.engine.multitenant.slots import Slot, Slots
from apps.engine.pace import Gate, Pace
from apps.engine.plans import Move
from apps.engine.snapshot import Snapshot, Worker


class Drain:
    def __init__(self, snapshot: Snapshot) -> None:
        self.pace = Pace(snapshot)
        self.left = 0 if snapshot.settings.hold else snapshot.settings.drain_batch or len(snapshot.workers)
        self.found = {(w.supervisor, w.port): w for w in snapshot.workers if snapshot.draining}
        self.moves: list[Move] = []

    def gate(self, slots: Slots, topology: str) -> Gate:
        return self.pace.gate(
            w if self.found.get(slot) is w else None for slot, w in slots.of[topology].items()
        )

    def allowed(self, slots: Slots, workers: list[Worker]) -> list[Worker]:
        """Those of one topology's workers that may move now."""
        if not workers or not self.left:
            return []
        return list(filter(self.gate(slots, workers[0].topology).take, workers))[: self.left]

    def move(self, slots: Slots, workers: list[Worker], places: list[Slot]) -> None:
        """As many as there are places for."""
        for worker, slot in zip(workers, places, strict=False):
            slots.move(worker, slot)
            self.moves.append(self.pace.drained(worker, slot[0]))
            self.left -= 1
