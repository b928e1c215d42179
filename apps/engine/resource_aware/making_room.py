"""The whole workers to move so that one waiting topology fits in free room. It changes no cluster."""

from collections.abc import Sequence

from apps.engine.charges import no_new_workers
from apps.engine.resource_aware.layout import Layout, MovedWorker, Steps
from apps.engine.resource_aware.openings import Openings
from apps.engine.resource_aware.packing import first_fit
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.supervisors import CPU, MEMORY, SLOTS
from apps.engine.resource_aware.topology import PlacedWorker, PlannedTopology
from apps.engine.snapshot import RepackMove


def found_steps(cluster: Placement, topology: PlannedTopology, most_restarts: int) -> Steps:
    """Takes the best openings until first fit places it, then undoes those that it turns out not to need.

    Each step has room after those before it, or trades places with the next. Empty if none were found.
    """
    if not _has_enough_in_all(cluster, topology):
        return []
    draft = _Draft(cluster, topology)
    search = Openings(draft.layout, topology, draft.missing, draft.is_movable)
    openings: list[Steps] = []
    while not draft.fits():
        if not (opening := search.take_best(most_restarts)):
            return []
        openings.append(opening)
        most_restarts -= sum(worker.origin is not None for worker, _ in opening)
    steps: Steps = []
    for opening in reversed(openings):
        if not draft.undo(opening, later=steps):
            steps = opening + steps
    return steps


def requested_steps(cluster: Placement, moves: Sequence[RepackMove]) -> Steps:
    """Those of the moves that are still to be made. Empty unless they all still can be."""
    layout, index, steps = Layout(cluster), cluster.table.index, []
    slots = {(w.origin.supervisor, w.origin.port): w for w in layout.where if w.origin}
    for move in moves:
        worker = slots.pop((move.supervisor, move.port), None)
        if worker and worker.origin and move.is_of(worker.origin):
            steps.append((worker, index.get(move.to, worker.supervisor)))
    is_valid = all(target != w.supervisor and not layout.closed[w.supervisor] for w, target in steps)
    return (
        steps if is_valid and all(_can_restart(w) for w, _ in steps) and layout.move_together(steps) else []
    )


def _has_enough_in_all(cluster: Placement, topology: PlannedTopology) -> bool:
    table, missing = cluster.table, topology.missing(cluster.workers[topology])
    closed = table.always_closed | table.suspect
    free = (int(table.row(cluster.free, row) @ ~closed) for row in (CPU, MEMORY, SLOTS))
    if any(needs > has for needs, has in zip(topology.least_charge(missing), free, strict=True)):
        return False
    return Room(table, topology, table.capacity, [], closed).might_hold(missing)


def _can_restart(worker: PlacedWorker) -> bool:
    topology = worker.contents.topology
    is_barred = no_new_workers(topology.spec) or topology.entry.invalid
    return not is_barred and topology.allows(worker.contents.counts)


class _Draft:
    def __init__(self, cluster: Placement, topology: PlannedTopology) -> None:
        self.cluster, self.topology, self.layout = cluster, topology, Layout(cluster)
        self.missing = topology.missing(cluster.workers[topology])

    def is_movable(self, worker: PlacedWorker) -> bool:
        """One that has just moved, or is not up yet, is left alone, as are those of a degraded topology."""
        is_settled = not isinstance(worker, MovedWorker) and not (worker.origin and worker.origin.restarting)
        return is_settled and worker.contents.topology not in self.cluster.incomplete and _can_restart(worker)

    def fits(self) -> bool:
        layout, topology = self.layout, self.topology
        room = Room(layout.table, topology, layout.free, self.cluster.workers[topology], layout.closed)
        return room.might_hold(self.missing) and not first_fit(room, self.missing)[1]

    def undo(self, opening: Steps, *, later: Steps) -> bool:
        """Does so if the topology fits without it, and no later step goes to where it made room."""
        sources = {worker.supervisor for worker, _ in opening}
        if any(target in sources for _, target in later):
            return False
        if not self.layout.move_together([(worker, worker.supervisor) for worker, _ in opening]):
            return False
        if not (fits := self.fits()):
            self.layout.restore(opening)
        return fits
