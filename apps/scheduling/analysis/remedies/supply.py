"""Candidates that add room."""

import math
from collections.abc import Callable, Iterator
from itertools import count, islice

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_SUPERVISORS, Snapshot, Supervisor
from apps.engine.units import amount
from apps.engine.wording import counted, some
from apps.scheduling.analysis.remedies.candidates import (
    ALTERNATIVES,
    NAMES_SHOWN,
    Candidate,
    Proposal,
    WaitingTopology,
    capacity_of,
    need_of,
    requests_of,
)


def open_hosts(waiting: WaitingTopology) -> Iterator[Candidate]:
    """The roomiest first: of what the topology lacks, or else in slots. Drains come after blacklistings."""
    if waiting.obstacle.limit:  # more room does not lift a limit
        return
    snapshot, scarce = waiting.snapshot, waiting.scarce
    blacklisted, closed = set(snapshot.blacklist), {*snapshot.blacklist, *snapshot.draining}
    room: dict[str, float] = {}
    for supervisor in (supervisor for supervisor in snapshot.supervisors if supervisor.host in closed):
        room[supervisor.host] = room.get(supervisor.host, 0) + capacity_of(supervisor, scarce)
    hosts = sorted(room, key=lambda host: (-room[host], host not in blacklisted, host))

    def propose(size: int) -> Proposal:
        opened = sorted(hosts[: size + 1])
        verb = "Lift the blacklist on" if blacklisted.issuperset(opened) else "Reopen"
        return f"{verb} {some(opened, NAMES_SHOWN)}", [ops.OpenHost(host) for host in opened]

    yield Candidate("open_hosts", len(hosts), propose, guess=0)


def add_supervisors(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Of the commonest shapes that can hold its executors."""
    if waiting.obstacle.limit:
        return
    shapes: dict[object, list[Supervisor]] = {}
    for s in sorted(waiting.snapshot.supervisors, key=lambda s: s.id):
        shape = (s.cpu, s.memory, len(s.ports), *sorted(s.resources.items()))
        shapes.setdefault(shape, []).append(s)
    needs = {
        name: max(need_of(c, name) for c in waiting.topology.components)
        for name in requests_of([waiting.topology])
    }
    scarce = waiting.scarce
    models = [group[0] for group in sorted(shapes.values(), key=len, reverse=True) if group[0].ports]
    models = [
        m for m in models if waiting.slots_only or all(capacity_of(m, n) >= need for n, need in needs.items())
    ]
    for model in models[:ALTERNATIVES]:
        # Whatever waits ahead of it takes the new room first.
        order = waiting.baseline.order[: waiting.baseline.order.index(waiting.topology.id) + 1]
        pending = {key for key in order if waiting.baseline.topologies[key].state == "pending"}
        executors = sum(t.executors for t in waiting.snapshot.topologies if t.id in pending)
        lacks = waiting.obstacle.shortfall.get(scarce, 0) / (capacity_of(model, scarce) or 1)
        sizes = min(executors, max(64, 4 * len(waiting.snapshot.supervisors)), MAX_SUPERVISORS)
        yield Candidate(
            "add_supervisors", sizes, _adding(waiting.snapshot, model), guess=max(0, math.ceil(lacks) - 1)
        )


def _adding(snapshot: Snapshot, model: Supervisor) -> Callable[[int], Proposal]:
    def propose(size: int) -> Proposal:
        figures = {"cpu": model.cpu, "memory": model.memory} | model.resources
        shape = ", ".join(amount(name, value) for name, value in figures.items())
        summary = f"Add {counted(size + 1, 'supervisor')} like {model.host} ({shape})"
        return summary, more_like(snapshot, model, size + 1)

    return propose


def more_like(snapshot: Snapshot, model: Supervisor, number: int) -> list[ops.Change]:
    """Changes that add supervisors of this shape to its rack, each on a new host."""
    taken = {name for supervisor in snapshot.supervisors for name in (supervisor.id, supervisor.host)}
    taken.update(snapshot.blacklist, snapshot.draining, snapshot.suspect)
    names = (name for n in count(1) if (name := f"new-{n}") not in taken)
    return [
        ops.PutSupervisor(replace(model, id=name, host=name, revocable={})) for name in islice(names, number)
    ]
