"""Memory: each worker's peak heap after collection, plus headroom, split as its executors ask for it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from apps.engine.snapshot import MAX_AMOUNT, Component, Topology
from apps.engine.submission import least_heap_to_submit
from apps.engine.wording import some
from apps.measurements.rollup.usage import Usage
from apps.scheduling.sizing.figures import DAY, HOURS_NEEDED, Finding, hours_known, is_adjustable, settled

HEADROOM = 1.5  # the collector needs room to work in
LEAST = 64  # MB. An executor may be placed alone, and its worker must still start
MOST_PASSES = 20


class Peak(NamedTuple):
    """The most heap that a worker with these executors held."""

    executors: Mapping[str, float]
    heap: float


def peaks_of(topology: Topology, usage: Usage) -> list[Peak]:
    """Empty with too little data. A worker whose executors are unknown counts as an even slice of all."""
    first_day = _first_comparable_day(topology, usage)
    if _hours(usage, first_day) < HOURS_NEEDED:
        return []
    now = {c.id: c.executors for c in topology.components}
    even = {name: count / _workers_reporting(usage) for name, count in now.items()}
    highest: dict[tuple[tuple[str, float], ...], float] = {}
    for heap in (heap for heap in usage.heaps if heap.day >= first_day):
        held: Mapping[str, float] = heap.executors if heap.executors else even
        if key := tuple((name, min(held[name], now[name])) for name in sorted(held) if name in now):
            highest[key] = max(highest.get(key, 0), heap.peak)
    return [Peak(dict(key), heap) for key, heap in highest.items()]


def advise_heap(topology: Topology, usage: Usage, peaks: list[Peak], workers: int) -> Finding:
    """For each executor, with the executors and `workers` that the topology has now."""
    found = Finding()
    if not peaks:
        has = _hours(usage, _first_comparable_day(topology, usage))
        found.waiting_for.append(f"Heap, from the reporter: {has} of {HOURS_NEEDED} hours so far.")
        return found
    for peak in peaks:
        for name in peak.executors:
            found.measured[name] = max(found.measured.get(name, 0), peak.heap)
    adjustable = {c.id for c in topology.components if is_adjustable(c)}
    if lacking := sorted(adjustable - found.measured.keys()):
        found.waiting_for.append(f"Heap of the workers that hold {some(lacking)}.")
    heaps = {c.id: c.on_heap for c in topology.components}
    floors: dict[str, float] = {}
    if _workers_reporting(usage) < workers and not all(heap.executors for heap in usage.heaps):
        floors = heaps  # the samples may be of only a part of it
        found.waiting_for.append("Heap of the workers that it has now, before any is lowered.")
    # Each new split changes the next, so go on to the end: advice that was followed must stand.
    for _ in range(MOST_PASSES):
        needs = {c: max(need, floors.get(c, 0)) for c, need in _needs(topology, peaks, heaps).items()}
        before, heaps = heaps, heaps | {c: settled(heaps[c], needs[c]) for c in needs.keys() & adjustable}
        if heaps == before:
            break
    found.advised = {name: heaps[name] for name in found.measured.keys() & adjustable}
    if any(heaps[c.id] > c.on_heap for c in topology.components):
        found.notes.append(
            "Heap after a collection can include old garbage. If it rises again to fill the larger heap, "
            "look for a leak or read the collector's log before giving it more."
        )
    return found


def heap_limit(topology: Topology, edited: Topology, peaks: list[Peak]) -> float:
    """The limit that lets Nimbus accept `edited`, and still lets each measured worker have what it needs."""
    alone = max(c.on_heap + _shared_heap(edited, [c]) for c in edited.components)
    least = max(alone, least_heap_to_submit(edited))
    for peak in peaks:
        before, after = (_worker_heap(topology, each, peak) for each in (topology, edited))
        # One that was already above the limit was not really laid out so.
        if after > before and (before <= topology.max_heap or peak.heap * HEADROOM > topology.max_heap):
            least = max(least, after)
    return topology.max_heap if least <= topology.max_heap else min(math.ceil(least), MAX_AMOUNT)


def _worker_heap(topology: Topology, edited: Topology, peak: Peak) -> float:
    """What that worker's share of each component asks for."""
    had = {c.id: c.executors for c in topology.components}
    held = [c for c in edited.components if c.id in peak.executors]
    own = sum(c.on_heap * peak.executors[c.id] * min(1, c.executors / had[c.id]) for c in held)
    return own + _shared_heap(edited, held)


def _needs(topology: Topology, peaks: list[Peak], heaps: Mapping[str, float]) -> dict[str, float]:
    components = {c.id: c for c in topology.components}
    needs: dict[str, float] = {}
    could_hold: dict[str, float] = {}
    for executors, heap in peaks:
        wanted = heap * HEADROOM - _shared_heap(topology, [components[name] for name in executors])
        asked = sum(max(heaps[name], 1) * count for name, count in executors.items())
        for name, count in executors.items():
            least = min(max(heaps[name], 1), LEAST)
            needs[name] = max(needs.get(name, least), wanted * max(heaps[name], 1) / asked)
            could_hold[name] = min(could_hold.get(name, math.inf), heap / max(count, 1))
    if _is_one_worker(topology, peaks):
        return needs
    # A rebalance regroups executors, and nobody knows which of a worker's held its heap.
    return {name: max(need, min(could_hold[name], heaps[name])) for name, need in needs.items()}


def _is_one_worker(topology: Topology, peaks: list[Peak]) -> bool:
    whole = {c.id: c.executors for c in topology.components}
    return all(peak.executors == whole for peak in peaks)


def _shared_heap(topology: Topology, components: list[Component]) -> float:
    regions = {name for component in components for name in component.shared_memory}
    return sum(topology.shared_memory[name].on_heap for name in regions)


def _first_comparable_day(topology: Topology, usage: Usage) -> int:
    """While a component had more executors than now, each of them held less."""
    first = 0
    for component in (c for c in topology.components if c.id in usage.components):
        part = usage.components[component.id]
        if (had_more := part.busy_executors > part.busy * (component.executors + 0.5)).any():
            first = max(first, int(usage.at[had_more][-1]) // DAY + 1)
    return first


def _workers_reporting(usage: Usage) -> int:
    return max(1, round(float(np.nanmax(usage.workers))))


def _hours(usage: Usage, first_day: int) -> int:
    return hours_known(usage.at, np.where(usage.at >= first_day * DAY, usage.heap_peak, np.nan))
