"""Parallelism: enough executors for a bolt to be 70% busy at its busy times, and no more than its tasks."""

import math
from collections.abc import Callable

import numpy as np

from apps.engine.snapshot import Component, Topology
from apps.engine.wording import counted, some
from apps.measurements.rollup.tables import Figures
from apps.measurements.rollup.usage import ComponentUsage, Usage
from apps.scheduling.sizing.figures import (
    HOURS_NEEDED,
    Finding,
    Moments,
    hours_known,
    last_day,
    over_both_spans,
    percentile,
)

AIM = 0.7
SATURATED = 0.85
BUSY_TIMES = 95  # a percentile


def advise_parallelism(topology: Topology, usage: Usage, is_crowded: Callable[[], bool]) -> Finding:
    """`is_crowded` says whether one of its hosts is overloaded, and is asked only if that matters."""
    found, at = Finding(), usage.at
    # `storm rebalance` cannot name a component that has `=` in its id.
    bolts = [c for c in topology.components if c.kind == "bolt" and "=" not in c.id and c.id[:2] != "__"]
    hours = {name: hours_known(at, part.busy) for name, part in usage.components.items()}
    if lacking := [c.id for c in bolts if hours.get(c.id, 0) < HOURS_NEEDED]:
        has = min(hours.get(name, 0) for name in lacking)
        found.waiting_for.append(f"Busy time of {some(lacking)}: {has} of {HOURS_NEEDED} hours so far.")
    measured = [c for c in bolts if c.id not in lacking]
    saturated = {c.id for c in measured if _lately(at, usage.components[c.id].busy_peak) > SATURATED}
    for bolt in measured:
        part = usage.components[bolt.id]
        work = _level(at, part.busy_executors)
        found.measured[bolt.id] = _level(at, part.busy)
        if work > SATURATED * bolt.executors:
            if slower := sorted(_downstream(topology, bolt.id) & saturated):
                found.notes.append(f"{bolt.id} gets no more executors: it may be waiting for {some(slower)}.")
            elif is_crowded():
                found.notes.append(f"{bolt.id} gets no more executors: an overloaded host may be slowing it.")
            else:
                _raise(found, bolt, part, math.ceil(work / AIM))
        elif bolt.id in saturated and _lately(at, part.busy) < AIM:
            found.notes.append(
                f"One executor of {bolt.id} is far busier than the rest, so more would not help. "
                "Look at its grouping."
            )
        # While a bolt holds the topology back, the others see less than their real load.
        elif not saturated and (fewer := _fewest(at, part)) <= bolt.executors / 2:
            found.advised[bolt.id] = fewer
    return found


def _raise(found: Finding, bolt: Component, part: ComponentUsage, needed: int) -> None:
    tasks = max(part.tasks or 0, bolt.executors)
    found.advised[bolt.id] = min(needed, tasks)
    if needed > tasks:
        has = f"has {counted(tasks, 'task')}" if part.tasks else "is not known to have that many tasks"
        found.notes.append(
            f"{bolt.id} needs {needed:,} executors, but {has}. Only a new submission can add tasks."
        )


def _fewest(at: Moments, part: ComponentUsage) -> int:
    """As if every executor were as busy as the busiest."""
    skew = np.divide(part.busy_peak, part.busy, out=np.ones_like(part.busy), where=part.busy > 0)
    return max(1, math.ceil(_level(at, part.busy_executors * skew) / AIM))


def _level(at: Moments, figures: Figures) -> float:
    return over_both_spans(at, np.isfinite(figures), lambda steps: percentile(figures[steps], BUSY_TIMES))


def _lately(at: Moments, figures: Figures) -> float:
    return percentile(figures[last_day(at, np.isfinite(figures))], BUSY_TIMES)


def _downstream(topology: Topology, name: str) -> set[str]:
    found, reached = {name}, {name}
    while reached := {c.id for c in topology.components if c.id not in found and reached & set(c.inputs)}:
        found |= reached
    return found - {name}
