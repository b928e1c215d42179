"""Why each worker that a round left on a draining host is still there."""

from apps.engine import wording
from apps.engine.charges import no_new_workers
from apps.engine.pace import Pace
from apps.engine.plans import NEXT_BATCH, Stuck
from apps.engine.resource_aware.drain import gate_of, leaving, origin, trusted_room
from apps.engine.resource_aware.placement import Placement
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.topology import WorkerContents


def stuck(cluster: Placement, pace: Pace, *, batch_used: bool) -> list[Stuck]:
    results = []
    for topology in cluster.order if cluster.table.draining.any() else ():
        if workers := leaving(cluster, topology):
            room, gate = trusted_room(cluster, topology), gate_of(cluster, pace, topology)
            obstacles = {contents: obstacle(room, contents) for contents in {w.contents for w in workers}}
            for placed in workers:
                worker = origin(placed)
                if not (cause := pace.halt(worker) or obstacles[placed.contents]):
                    if not gate.allows(worker):
                        cause = gate.wait(worker)
                    elif batch_used:
                        cause = NEXT_BATCH, wording.next_batch(cluster.settings.drain_batch)
                    else:
                        cause = _no_room(room, placed.contents)
                results.append(Stuck(worker.supervisor, worker.port, cause[1], cause[0]))
    return sorted(results, key=lambda entry: (entry.supervisor, entry.port))


def obstacle(room: Room, contents: WorkerContents) -> tuple[str, str] | None:
    """The code and the reason, if such a worker could not move at any pace."""
    if cause := no_new_workers(room.topology.spec):
        return cause[0], wording.STUCK_WITHOUT_NEW_WORKERS
    has_room = sum(cause.supervisors for cause in room.causes(contents)) < room.table.size
    return None if has_room else _no_room(room, contents)


def _no_room(room: Room, contents: WorkerContents) -> tuple[str, str]:
    if not room.topology.allows(contents.counts):
        return "no_room", wording.STUCK_BREAKING_RULES
    return "no_room", wording.stuck(room.topology.spec, room.causes(contents))
