"""Guesses that ask for less."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_AMOUNT, Component, Topology
from apps.engine.wording import counted, some
from apps.scheduling.analysis.promises import amount
from apps.scheduling.analysis.remedies.ladders import (
    ALTERNATIVES,
    NAMES_SHOWN,
    Case,
    Ladder,
    Proposal,
    need_of,
    once,
    requests_of,
)

SHRINK_STEPS = 20


def raise_max_heap(case: Case) -> Iterator[Ladder]:
    topology = case.topology
    heap = max(
        c.on_heap + sum(topology.shared_memory[name].on_heap for name in c.shared_memory)
        for c in topology.components
    )
    if topology.max_heap < heap <= MAX_AMOUNT:
        yield once(
            "max_heap", case.edit(f"Raise its max heap to {math.ceil(heap):,} MB", max_heap=math.ceil(heap))
        )


def shrink(case: Case) -> Iterator[Ladder]:
    """The component that was in the way, then the one that asks for most of what is short."""
    topology, scarce = case.topology, case.scarce
    if case.slots_only:
        yield _ask_for_fewer(case, "isolated_nodes", "isolated supervisor")
        yield _ask_for_fewer(case, "workers", "worker")
        return
    largest = max(topology.components, key=lambda c: (c.executors * need_of(c, scarce), c.id))
    blocked = next((c for c in topology.components if c.id == case.obstacle.component), largest)
    for component in [blocked] if blocked is largest else [blocked, largest]:
        yield _fewer_executors(case, component)
        if scarce in ("cpu", "memory"):
            yield _lighter_executors(case, component, scarce)


def _ask_for_fewer(case: Case, field: str, noun: str) -> Ladder:
    asked = getattr(case.topology, field) or 0

    def propose(rung: int) -> Proposal:
        fewer = asked - rung - 1
        return case.edit(f"Ask for {counted(fewer, noun)} instead of {asked:,}", **{field: fewer})

    return Ladder("shrink", asked - 1, propose)


def _fewer_executors(case: Case, component: Component) -> Ladder:
    def propose(rung: int) -> Proposal:
        fewer = component.executors - rung - 1
        summary = f"Shrink {component.id} from {component.executors:,} to {counted(fewer, 'executor')}"
        return _with_component(case, summary, replace(component, executors=fewer))

    return Ladder("shrink", component.executors - 1, propose)


def _lighter_executors(case: Case, component: Component, resource: str) -> Ladder:
    field = (
        "cpu" if resource == "cpu" else "on_heap" if component.on_heap >= component.off_heap else "off_heap"
    )
    asked = getattr(component, field)
    values = sorted(
        {math.floor(asked * step / SHRINK_STEPS) for step in range(2, SHRINK_STEPS)} - {0}, reverse=True
    )
    what = {"cpu": "CPU", "on_heap": "heap", "off_heap": "off-heap memory"}[field]

    def propose(rung: int) -> Proposal:
        figures = f"from {amount(resource, asked)} to {amount(resource, values[rung])}"
        summary = f"Shrink {component.id}'s {what} {figures} for each executor"
        return _with_component(case, summary, replace(component, **{field: values[rung]}))

    return Ladder("shrink", len(values), propose)


def _with_component(case: Case, summary: str, new: Component) -> Proposal:
    return case.edit(summary, components=[new if c.id == new.id else c for c in case.topology.components])


def stop_siblings(case: Case) -> Iterator[Ladder]:
    """One topology, the smallest that frees enough; failing that, several from the end of the queue."""
    scarce, ahead = case.scarce, {topology.id for topology in case.ahead}
    holders = {worker.topology for worker in case.baseline.workers}
    others = [t for t in case.siblings if t.id in holders or t.id in ahead]
    size = {t.id: requests_of([t])[scarce] for t in others}
    lacks = case.obstacle.shortfall.get(scarce, 0)
    by_size = sorted(others, key=lambda t: (size[t.id], t.id))
    singles = [t for t in by_size[:-1] if size[t.id] >= lacks][: ALTERNATIVES - 1] + by_size[-1:]
    last_first = sorted(others, key=lambda t: t.queue_key, reverse=True)

    def stop(victims: list[Topology]) -> Proposal:
        summary = f"Stop {case.topology.owner}'s {some([victim.name for victim in victims], NAMES_SHOWN)}"
        return summary, [ops.Kill(victim.id) for victim in victims]

    yield from (once("stop", stop([victim])) for victim in singles)
    yield Ladder("stop", len(others), lambda rung: stop(last_first[: rung + 1]))
