"""Guesses that add room."""

import math
from collections.abc import Callable, Iterator
from itertools import count, islice

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_SUPERVISORS, Snapshot, Supervisor
from apps.engine.wording import counted, some
from apps.scheduling.analysis.promises import amount
from apps.scheduling.analysis.remedies.ladders import (
    ALTERNATIVES,
    NAMES_SHOWN,
    Case,
    Ladder,
    Proposal,
    capacity_of,
    need_of,
    requests_of,
)


def open_hosts(case: Case) -> Iterator[Ladder]:
    """The roomiest first: of what the topology lacks, or else in slots. Drains come after blacklistings."""
    snapshot, scarce = case.snapshot, case.scarce
    blacklisted, closed = set(snapshot.blacklist), {*snapshot.blacklist, *snapshot.draining}
    room: dict[str, float] = {}
    for node in (node for node in snapshot.supervisors if node.host in closed):
        room[node.host] = room.get(node.host, 0) + capacity_of(node, scarce)
    hosts = sorted(room, key=lambda host: (-room[host], host not in blacklisted, host))

    def propose(rung: int) -> Proposal:
        opened = sorted(hosts[: rung + 1])
        verb = "Lift the blacklist on" if blacklisted.issuperset(opened) else "Reopen"
        return f"{verb} {some(opened, NAMES_SHOWN)}", [ops.OpenHost(host) for host in opened]

    yield Ladder("open_hosts", len(hosts), propose, guess=0)


def add_supervisors(case: Case) -> Iterator[Ladder]:
    """Of the commonest shapes that can hold its executors."""
    shapes: dict[object, list[Supervisor]] = {}
    for node in sorted(case.snapshot.supervisors, key=lambda node: node.id):
        shapes.setdefault(
            (node.cpu, node.memory, len(node.ports), *sorted(node.resources.items())), []
        ).append(node)
    needs = {
        name: max(need_of(c, name) for c in case.topology.components) for name in requests_of([case.topology])
    }
    scarce = case.scarce
    models = [group[0] for group in sorted(shapes.values(), key=len, reverse=True) if group[0].ports]
    models = [
        m for m in models if case.slots_only or all(capacity_of(m, n) >= need for n, need in needs.items())
    ]
    for model in models[:ALTERNATIVES]:
        # Whatever waits ahead of it takes the new room first.
        order = case.baseline.order[: case.baseline.order.index(case.topology.id) + 1]
        waiting = {key for key in order if case.baseline.topologies[key].state == "pending"}
        executors = sum(t.executors for t in case.snapshot.topologies if t.id in waiting)
        lacks = case.obstacle.shortfall.get(scarce, 0) / (capacity_of(model, scarce) or 1)
        rungs = min(executors, max(64, 4 * len(case.snapshot.supervisors)), MAX_SUPERVISORS)
        yield Ladder(
            "add_supervisors", rungs, _adding(case.snapshot, model), guess=max(0, math.ceil(lacks) - 1)
        )


def _adding(snapshot: Snapshot, model: Supervisor) -> Callable[[int], Proposal]:
    def propose(rung: int) -> Proposal:
        figures = {"cpu": model.cpu, "memory": model.memory} | model.resources
        shape = ", ".join(amount(name, value) for name, value in figures.items())
        summary = f"Add {counted(rung + 1, 'supervisor')} like {model.host} ({shape})"
        return summary, more_like(snapshot, model, rung + 1)

    return propose


def more_like(snapshot: Snapshot, model: Supervisor, number: int) -> list[ops.Change]:
    """Changes that add supervisors of this shape to its rack, each on a new host."""
    taken = {name for node in snapshot.supervisors for name in (node.id, node.host)}
    taken.update(snapshot.blacklist, snapshot.draining, snapshot.suspect)
    names = (name for n in count(1) if (name := f"new-{n}") not in taken)
    return [
        ops.PutSupervisor(replace(model, id=name, host=name, revocable={})) for name in islice(names, number)
    ]
