"""Works out the figures behind each decision. `apps.engine.wording` makes sentences of them."""

import numpy as np
from msgspec.structs import replace

from apps.engine import wording
from apps.engine.plans import NEVER_FITS, OVER_LIMIT, Eviction, Obstacle, Outcome
from apps.engine.resource_aware.limiting import Tally
from apps.engine.resource_aware.packing import first_fit, place
from apps.engine.resource_aware.placement import Placement, room_after
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.topology import Counts, PlannedTopology, Workers
from apps.engine.resource_aware.turn import Turn
from apps.engine.snapshot import rounded


def outcomes(cluster: Placement) -> dict[str, Outcome]:
    left_by_earlier = cluster.table.capacity.copy()
    results = {}
    alike: dict[bytes, Outcome] = {}  # by signature, since a topology last took room
    never: dict[bytes, Outcome | None] = {}  # by signature
    earlier = Tally(cluster)
    for topology in cluster.order:
        if topology not in cluster.incomplete:
            outcome = topology.entry.running()
        elif topology.entry.invalid:
            outcome = Outcome("invalid", *topology.entry.invalid)
        elif hopeless := _never_once(cluster, topology, never):
            outcome = hopeless
        elif breach := earlier.breach(topology):
            shortfall = {breach.resource: rounded(breach.used + breach.requested - breach.limit)}
            obstacle = Obstacle(shortfall=shortfall, limit=breach)
            outcome = Outcome("pending", OVER_LIMIT, wording.over_limit(breach), obstacle=obstacle)
        elif not cluster.workers[topology] and topology.signature in alike:
            outcome = alike[topology.signature]
        else:
            turn = Turn(cluster, topology, left_by_earlier)
            outcome = alike[topology.signature] = _not_now(turn)
        results[topology.spec.id] = replace(outcome, score=topology.entry.score)
        if cluster.incomplete and cluster.workers[topology]:
            np.subtract.at(left_by_earlier, *cluster.loads[topology])
            earlier.count(topology)
            alike.clear()
    return results


def _never_once(
    cluster: Placement, topology: PlannedTopology, known: dict[bytes, Outcome | None]
) -> Outcome | None:
    if cluster.found[topology]:
        return _never(cluster, topology)
    if topology.signature not in known:
        known[topology.signature] = _never(cluster, topology)
    return known[topology.signature]


def _never(cluster: Placement, topology: PlannedTopology) -> Outcome | None:
    table, everything = cluster.table, topology.missing([])
    empty = Room(table, topology, table.capacity, [], np.zeros(table.size, dtype=bool))
    has_run = cluster.found[topology] and not topology.missing(cluster.found[topology])
    if empty.might_hold(everything) and (has_run or place(empty, everything)):
        return None
    obstacle = _obstacle(empty, everything)
    return Outcome("pending", NEVER_FITS, wording.never_fits(obstacle), obstacle=obstacle)


def _not_now(turn: Turn) -> Outcome:
    """Explains it in the room that it is entitled to: whatever the earlier topologies leave."""
    cluster, topology = turn.cluster, turn.topology
    existing = cluster.workers[topology]
    missing = topology.missing(existing)
    # The hold is the cause if it fits around its workers, or once those on open hosts restart.
    if cluster.settings.hold and (_fits(turn, existing) or _fits(turn, turn.pinned())):
        obstacle = _obstacle(cluster.free_room(topology), missing)
        return Outcome("pending", "held", wording.held(obstacle), obstacle=obstacle)
    obstacle = _obstacle(turn.room(existing), missing)
    code, sentence = ("full", wording.full) if obstacle.shortfall else ("fragmented", wording.fragmented)
    return Outcome("pending", code, sentence(obstacle), obstacle=obstacle)


def _fits(turn: Turn, kept: Workers) -> bool:
    room, missing = turn.room(kept), turn.topology.missing(kept)
    return room.might_hold(missing) and bool(place(room, missing))


def _obstacle(room: Room, missing: Counts) -> Obstacle:
    topology = room.topology
    lacks = room.shortfall(missing, stranded=True)
    shortfall = {name: float(n) if name == "slots" else n / 1000 for name, n in lacks.items()}
    c, alone = room.short_of_places(missing), True
    if c is None and shortfall:
        c = topology.largest_first(missing)[0]
    elif c is None:  # each component has room, but not all at once: look at where first fit ends
        workers, left = first_fit(room, missing)
        room, missing = room_after(room, workers), left or missing
        c, alone = topology.largest_first(missing)[0], False
    places = room.places(c)
    causes = room.causes(topology.contents({c: 1}))
    return Obstacle(
        component=topology.components[c].id,
        unplaced=missing[c],
        causes=causes,
        shortfall=shortfall,
        places=min(room.total(places), missing[c]),
        with_room=int(np.count_nonzero(places)),
        max_per_node=topology.components[c].max_per_node,
        min_worker_cpu=topology.cpu[c] < topology.min_cpu and any(cause.cause == "cpu" for cause in causes),
        alone=alone,
        round_robin=topology.round_robin,
        isolated_nodes=topology.isolated_nodes or None,
    )


def evictions(cluster: Placement) -> list[Eviction]:
    stopped = (t for t in cluster.order if cluster.found[t] and not cluster.workers[t])
    return [_eviction(cluster, t) for t in stopped if t in cluster.capped or t in cluster.evicted]


def _eviction(cluster: Placement, topology: PlannedTopology) -> Eviction:
    key, workers = topology.spec.id, len(cluster.found[topology])
    breach, capper = cluster.capped.get(topology, (None, None))
    supervisor, taker = (0, capper) if breach else cluster.evicted[topology]
    if taker and not cluster.workers[taker] and (heir := _heir(cluster, topology)):
        breach, (supervisor, taker) = None, heir
    if breach:
        reason = wording.capped(breach, taker.spec if taker else None, workers)
        return Eviction(key, taker.spec.id if taker else None, OVER_LIMIT, reason)
    host = cluster.table.specs[supervisor].host
    if taker is None:
        return Eviction(key, None, "revoked", wording.revoked(host, workers))
    reason = wording.displaced(taker.spec, taker.rank, topology.rank, host, workers)
    return Eviction(key, taker.spec.id, "displaced", reason)


def _heir(cluster: Placement, topology: PlannedTopology) -> tuple[int, PlannedTopology] | None:
    """An earlier topology that now has its room, and where. For when the one that took it lost it in turn."""
    supervisors = {worker.supervisor for worker in cluster.found[topology]}
    for other in reversed(cluster.order[: topology.rank]):
        if shared := supervisors & {w.supervisor for w in cluster.workers[other] if not w.origin}:
            return min(shared), other
    return None
