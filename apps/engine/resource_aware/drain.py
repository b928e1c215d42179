"""Moves workers off draining hosts, whole and into free room only."""

import numpy as np

from apps.engine.resource_aware.grid import Ints, ints
from apps.engine.resource_aware.occupancy import Occupancy
from apps.engine.resource_aware.packing import place
from apps.engine.resource_aware.room import Room
from apps.engine.resource_aware.site import Site
from apps.engine.resource_aware.siting import tiers
from apps.engine.resource_aware.workload import Seat, Shape, Workload, standing_order, without


def drain(cluster: Occupancy, allowed: int) -> int:
    """Moves up to `allowed` workers, in order, and says how many it moved."""
    moved = 0
    if not cluster.settings.hold and cluster.grid.draining.any():
        for work in cluster.order:
            if moved < allowed and (seats := leaving(cluster, work)):
                moved += _move_whole(cluster, work, seats, allowed - moved)
                moved += _regroup(cluster, work, seats, allowed - moved)
    return moved


def leaving(cluster: Occupancy, work: Workload) -> list[Seat]:
    """The topology's workers on draining hosts, largest first."""
    seats = [seat for seat in cluster.seats[work] if cluster.grid.draining[seat.node]]
    return sorted(seats, key=lambda seat: (-seat.shape.cpu, -seat.shape.memory, standing_order(seat)))


def trusted_room(cluster: Occupancy, work: Workload) -> Room:
    """A drain is planned work, so it never releases a suspect host."""
    grid = cluster.grid
    return cluster.room(work, cluster.free_without([work]), cluster.seats[work], grid.barred | grid.suspect)


def _move_whole(cluster: Occupancy, work: Workload, seats: list[Seat], allowed: int) -> int:
    room = trusted_room(cluster, work)
    nodes = _nearest_and_tightest(room)
    sites: dict[int, Site] = {}
    moves: dict[Seat, Seat] = {}
    shape: Shape | None = None
    candidates: list[int] = []
    for seat in seats:
        if len(moves) == allowed:
            break
        if seat.shape is not shape:
            shape = seat.shape
            fits = nodes[(room.cpu[nodes] >= shape.cpu) & (room.memory[nodes] >= shape.memory)]
            candidates = fits[::-1].tolist() if work.allows(shape.counts) else []
        while candidates:
            node = candidates[-1]
            site = sites.get(node) or sites.setdefault(node, room.site(node))
            if site.copies(shape, 1):
                site.add(shape)
                moves[seat] = Seat(node, shape)
                break
            candidates.pop()
    if moves:
        _replace(cluster, work, list(moves), list(moves.values()))
    return len(moves)


def _regroup(cluster: Occupancy, work: Workload, seats: list[Seat], allowed: int) -> int:
    """A worker that breaks its topology's rules, as after a lower `max_heap`, cannot move as it is."""
    moved = 0
    for seat in seats:
        if moved < allowed and not work.entry.invalid and not work.allows(seat.shape.counts):
            new = place(trusted_room(cluster, work), dict(sorted(seat.shape.counts.items())))
            if new:
                _replace(cluster, work, [seat], new)
                moved += 1
    return moved


def _replace(cluster: Occupancy, work: Workload, gone: list[Seat], new: list[Seat]) -> None:
    cluster.assign(work, without(cluster.seats[work], gone) + new, complete=work not in cluster.incomplete)
    cluster.claimed.update({seat.node: work for seat in new})


def _nearest_and_tightest(room: Room) -> Ints:
    grid = room.grid
    staying = ints(seat.node for seat in room.held if not grid.draining[seat.node])
    company = np.bincount(grid.rack[staying], minlength=len(grid.rack_starts))[grid.rack]
    tier = tiers(room, None)
    nodes = np.lexsort((room.cpu, -company, np.zeros_like(company) if tier is None else tier))
    return nodes[(room.slots[nodes] > 0) & ~room.shut[nodes]]
