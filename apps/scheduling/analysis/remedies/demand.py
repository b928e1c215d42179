"""Candidates that ask for less."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_AMOUNT, Component, Topology
from apps.engine.submission import least_heap_to_submit
from apps.engine.units import amount
from apps.engine.wording import counted, some
from apps.scheduling.analysis.remedies.candidates import (
    ALTERNATIVES,
    NAMES_SHOWN,
    Candidate,
    Proposal,
    WaitingTopology,
    need_of,
    one_size,
    requests_of,
)

SHRINK_STEPS = 20


def raise_max_heap(waiting: WaitingTopology) -> Iterator[Candidate]:
    topology = waiting.topology
    heap = max(
        c.on_heap + sum(topology.shared_memory[name].on_heap for name in c.shared_memory)
        for c in topology.components
    )
    limit = math.ceil(max(heap, least_heap_to_submit(topology)))  # or Nimbus would refuse the result
    if topology.max_heap < heap and limit <= MAX_AMOUNT:
        yield one_size(
            "max_heap",
            waiting.edit(f"Raise its max heap to {limit:,} MB", max_heap=limit),
        )


def raise_isolated_nodes(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Lets a round-robin topology use more supervisors."""
    if not (limit := waiting.obstacle.isolated_nodes):
        return

    def propose(size: int) -> Proposal:
        more = limit + size + 1
        return waiting.edit(f"Let it use {more:,} supervisors instead of {limit:,}", isolated_nodes=more)

    most = min(len(waiting.snapshot.supervisors), waiting.topology.executors)
    yield Candidate("isolated_nodes", most - limit, propose, guess=0)


def right_size_own_topologies(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Those that free the most of what is short go first. Measurements can be false, so none may evict."""
    names = {topology.id: topology.name for topology in waiting.same_tenant}
    order = ("cpu", "memory") if waiting.scarce == "cpu" else ("memory", "cpu")
    freed = {r.edit.id: [getattr(r.saving, name) for name in order] for r in waiting.resizings}
    edits = [r.edit for r in waiting.resizings if r.edit.id in names and max(freed[r.edit.id]) > 0]
    edits.sort(key=lambda edit: freed[edit.id], reverse=True)

    def propose(size: int) -> Proposal:
        chosen = edits[: size + 1]
        listed = some([names[edit.id] for edit in chosen], NAMES_SHOWN)
        return f"Right-size {waiting.topology.owner}'s {listed}, as measured", [*chosen]

    yield Candidate("right_size", len(edits), propose, guess=0, stops_none=True)


def shrink(waiting: WaitingTopology) -> Iterator[Candidate]:
    """The component that was in the way, then the one that asks for most of what is short."""
    topology, scarce = waiting.topology, waiting.scarce
    if waiting.slots_only:
        yield _ask_for_fewer(waiting, "isolated_nodes", "isolated supervisor")
        yield _ask_for_fewer(waiting, "workers", "worker")
        return
    largest = max(topology.components, key=lambda c: (c.executors * need_of(c, scarce), c.id))
    blocked = next((c for c in topology.components if c.id == waiting.obstacle.component), largest)
    for component in [blocked] if blocked is largest else [blocked, largest]:
        yield _fewer_executors(waiting, component)
        if scarce in ("cpu", "memory"):
            yield _lighter_executors(waiting, component, scarce)


def _ask_for_fewer(waiting: WaitingTopology, field: str, noun: str) -> Candidate:
    asked = getattr(waiting.topology, field) or 0

    def propose(size: int) -> Proposal:
        fewer = asked - size - 1
        return waiting.edit(f"Ask for {counted(fewer, noun)} instead of {asked:,}", **{field: fewer})

    return Candidate("shrink", asked - 1, propose)


def _fewer_executors(waiting: WaitingTopology, component: Component) -> Candidate:
    def propose(size: int) -> Proposal:
        fewer = component.executors - size - 1
        summary = f"Shrink {component.id} from {component.executors:,} to {counted(fewer, 'executor')}"
        return _with_component(waiting, summary, replace(component, executors=fewer))

    return Candidate("shrink", component.executors - 1, propose)


def _lighter_executors(waiting: WaitingTopology, component: Component, resource: str) -> Candidate:
    field = (
        "cpu" if resource == "cpu" else "on_heap" if component.on_heap >= component.off_heap else "off_heap"
    )
    asked = getattr(component, field)
    values = sorted(
        {math.floor(asked * step / SHRINK_STEPS) for step in range(2, SHRINK_STEPS)} - {0}, reverse=True
    )
    what = {"cpu": "CPU", "on_heap": "heap", "off_heap": "off-heap memory"}[field]

    def propose(size: int) -> Proposal:
        figures = f"from {amount(resource, asked)} to {amount(resource, values[size])}"
        summary = f"Shrink {component.id}'s {what} {figures} for each executor"
        return _with_component(waiting, summary, replace(component, **{field: values[size]}))

    return Candidate("shrink", len(values), propose)


def _with_component(waiting: WaitingTopology, summary: str, new: Component) -> Proposal:
    return waiting.edit(
        summary, components=[new if c.id == new.id else c for c in waiting.topology.components]
    )


def stop_own_topologies(waiting: WaitingTopology) -> Iterator[Candidate]:
    """One topology, the smallest that frees enough; failing that, several from the end of the queue."""
    scarce, ahead = waiting.scarce, {topology.id for topology in waiting.ahead}
    holders = {worker.topology for worker in waiting.baseline.workers}
    others = [t for t in waiting.same_tenant if t.id in holders or t.id in ahead]
    asks = {t.id: requests_of([t])[scarce] for t in others}
    lacks = waiting.obstacle.shortfall.get(scarce, 0)
    by_size = sorted(others, key=lambda t: (asks[t.id], t.id))
    singles = [t for t in by_size[:-1] if asks[t.id] >= lacks][: ALTERNATIVES - 1] + by_size[-1:]
    last_first = sorted(others, key=lambda t: t.queue_key, reverse=True)

    def stop(victims: list[Topology]) -> Proposal:
        summary = f"Stop {waiting.topology.owner}'s {some([victim.name for victim in victims], NAMES_SHOWN)}"
        return summary, [ops.Kill(victim.id) for victim in victims]

    yield from (one_size("stop", stop([victim])) for victim in singles)
    yield Candidate("stop", len(others), lambda size: stop(last_first[: size + 1]))
