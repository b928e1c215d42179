"""Works out the figures behind each decision. `apps.engine.wording` makes sentences of them."""

import numpy as np
from msgspec.structs import replace

from apps.engine import wording
from apps.engine.plans import NEVER_FITS, Eviction, Obstacle, Outcome, Stuck
from apps.engine.resource_aware.drain import leaving, trusted_room
from apps.engine.resource_aware.grid import Ints
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.packing import first_fit, place
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.workload import Counts, Shape, Workload


def outcomes(cluster: Occupancy) -> dict[str, Outcome]:
    firm = cluster.grid.capacity.copy()
    results = {}
    alike: dict[bytes, Outcome] = {}  # by signature, since the firm room last changed
    for work in cluster.order:
        if work not in cluster.incomplete:
            outcome = Outcome("running")
        elif work.entry.invalid:
            outcome = Outcome("invalid", *work.entry.invalid)
        elif not cluster.seats[work] and work.signature in alike:
            outcome = alike[work.signature]
        else:
            outcome = alike[work.signature] = _never(cluster, work) or _not_now(cluster, work, firm)
        results[work.topology.id] = replace(outcome, score=work.entry.score)
        if cluster.incomplete and cluster.seats[work]:
            np.subtract.at(firm, *cluster.loads[work])
            alike.clear()
    return results


def _never(cluster: Occupancy, work: Workload) -> Outcome | None:
    grid, everything = cluster.grid, work.missing([])
    empty = Room(grid, work, grid.capacity, [], np.zeros(grid.size, dtype=bool))
    has_run = cluster.found[work] and not work.missing(cluster.found[work])
    if empty.might_hold(everything) and (has_run or place(empty, everything)):
        return None
    obstacle = _obstacle(cluster, empty, everything)
    return Outcome("pending", NEVER_FITS, wording.never_fits(obstacle), obstacle=obstacle)


def _not_now(cluster: Occupancy, work: Workload, firm: Ints) -> Outcome:
    """Explains it in the room that it is entitled to: whatever the earlier topologies leave."""
    held = cluster.seats[work]
    room, missing = cluster.room(work, firm, held, cluster.grid.barred), work.missing(held)
    if cluster.settings.hold and _fits_but_for_hold(cluster, work, firm):
        obstacle = _obstacle(cluster, cluster.free_room(work), missing)
        return Outcome("pending", "held", wording.held(obstacle), obstacle=obstacle)
    obstacle = _obstacle(cluster, room, missing)
    code, sentence = ("full", wording.full) if obstacle.shortfall else ("fragmented", wording.fragmented)
    return Outcome("pending", code, sentence(obstacle), obstacle=obstacle)


def _fits_but_for_hold(cluster: Occupancy, work: Workload, firm: Ints) -> bool:
    """Whether it fits around its workers, or once those on open hosts restart."""
    held, barred = cluster.seats[work], cluster.grid.barred
    pinned = [seat for seat in held if barred[seat.node]]
    for kept in [held] if len(pinned) == len(held) else [held, pinned]:
        room, missing = cluster.room(work, firm, kept, barred), work.missing(kept)
        if room.might_hold(missing) and place(room, missing):
            return True
    return False


def _obstacle(cluster: Occupancy, room: Room, missing: Counts) -> Obstacle:
    work = room.work
    lacks = room.shortfall(missing, stranded=True)
    shortfall = {name: float(n) if name == "slots" else n / 1000 for name, n in lacks.items()}
    c, alone = room.cramped(missing), True
    if c is None and shortfall:
        c = work.largest_first(missing)[0]
    elif c is None:  # each component has room, but not all at once: look at where first fit ends
        seats, left = first_fit(room, missing)
        room, missing = cluster.room(work, room.free, seats, room.shut), left or missing
        room.held = room.held + cluster.seats[work]
        c, alone = work.largest_first(missing)[0], False
    places = room.places(c)
    causes = room.causes(work.shape({c: 1}))
    return Obstacle(
        component=work.components[c].id,
        unplaced=missing[c],
        causes=causes,
        shortfall=shortfall,
        places=min(int(places.sum()), missing[c]),
        with_room=int(np.count_nonzero(places)),
        max_per_node=work.components[c].max_per_node,
        min_worker_cpu=work.cpu[c] < work.min_cpu and any(cause.cause == "cpu" for cause in causes),
        alone=alone,
    )


def evictions(cluster: Occupancy) -> list[Eviction]:
    results = []
    for work in cluster.order:
        if work in cluster.evicted and cluster.found[work] and not cluster.seats[work]:
            node, taker = cluster.evicted[work]
            host, workers = cluster.grid.supervisors[node].host, len(cluster.found[work])
            if taker is None:
                results.append(Eviction(work.topology.id, None, "revoked", wording.revoked(host, workers)))
            else:
                reason = wording.displaced(taker.topology, taker.rank, work.rank, host, workers)
                results.append(Eviction(work.topology.id, taker.topology.id, "displaced", reason))
    return results


def stuck(cluster: Occupancy, *, batch_used: bool) -> list[Stuck]:
    results = []
    for work in cluster.order if cluster.grid.draining.any() else ():
        if seats := leaving(cluster, work):
            room = trusted_room(cluster, work)
            why = {shape: _why_stuck(cluster, room, shape, batch_used) for shape in {s.shape for s in seats}}
            for seat in seats:
                if seat.origin:
                    code, reason = why[seat.shape]
                    results.append(Stuck(seat.origin.supervisor, seat.origin.port, reason, code))
    return sorted(results, key=lambda entry: (entry.supervisor, entry.port))


def _why_stuck(cluster: Occupancy, room: Room, shape: Shape, batch_used: bool) -> tuple[str, str]:
    if cluster.settings.hold:
        return "held", wording.STUCK_ON_HOLD
    # The figure is the worker's whole memory, with the shared regions that a supervisor may hold already.
    memory = shape.memory + room.work.unpaid_memory(shape, set())
    causes = room.causes(replace(shape, memory=memory, regions=frozenset()))
    has_room = sum(cause.supervisors for cause in causes) < room.grid.size
    if has_room and batch_used:
        return "next_batch", wording.next_batch(cluster.settings.drain_batch)
    if not room.work.allows(shape.counts):
        return "no_room", wording.STUCK_BREAKING_RULES
    return "no_room", wording.stuck(room.work.topology, causes)
