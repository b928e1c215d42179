"""CPU: a high level of each component's threads and its share of the process, plus a margin."""

from collections.abc import Callable, Mapping

import numpy as np

from apps.engine.snapshot import Component, Topology, rounded
from apps.engine.wording import some
from apps.measurements.rollup.tables import Figures
from apps.measurements.rollup.usage import Usage
from apps.scheduling.sizing.figures import (
    HOUR,
    HOURS_NEEDED,
    Finding,
    Moments,
    Steps,
    hours_known,
    is_adjustable,
    over_both_spans,
    percentile,
    rounded_up,
    settled,
)

MARGIN = 1.2
LEAST = 1  # percent of a core
WARMING = 0.1  # a step is skipped if more of the workers' time than this came just after a start


def cpu_level(at: Moments, mean: Figures, peak: Figures) -> float:
    """Enough for nearly every burst, but for no more than twice what a busy hour averages.

    Tuples queue during a burst, and twice the average works them off within the hour. A spike is not worth
    reserving for, but whatever happens a tenth of the time is no spike.
    """

    def level(steps: Steps) -> float:
        _, hour = np.unique(at[steps] // HOUR, return_inverse=True)
        busy_hour = percentile(np.bincount(hour, mean[steps]) / np.bincount(hour), 95)
        bursts = min(percentile(peak[steps], 99), 2 * busy_hour)
        return max(bursts, percentile(peak[steps], 90), float(mean[steps].mean()))

    return over_both_spans(at, np.isfinite(mean), level)


def advise_cpu(
    topology: Topology,
    usage: Usage,
    executors: Mapping[str, int],
    workers: int,
    is_crowded: Callable[[], bool],
) -> Finding:
    """For each executor, once each component has this many. `workers` is how many the topology has now."""
    adjustable = [c for c in topology.components if is_adjustable(c)]
    warm = np.where(usage.warming > WARMING, np.nan, 1)
    names_none = not any(np.isfinite(part.cpu).any() for part in usage.components.values())
    if adjustable and names_none and hours_known(usage.at, usage.cpu * warm) >= HOURS_NEEDED:
        found = _by_process(adjustable, usage, warm, executors, workers)
    else:
        found = _by_component(topology, usage, warm, executors)
    # If executors are removed, those left keep what all of them asked for.
    least = {c.id: c.cpu * max(1, c.executors / executors[c.id]) for c in adjustable}
    if (lowered := [name for name, cpu in found.advised.items() if cpu < least[name]]) and is_crowded():
        found.advised |= {name: rounded(least[name]) for name in lowered}
        found.notes.append(
            f"The CPU of {some(lowered)} is not lowered: on an overloaded host it may get less than it needs."
        )
    return found


def _by_process(
    components: list[Component], usage: Usage, warm: Figures, executors: Mapping[str, int], workers: int
) -> Finding:
    """History from elsewhere often has only whole workers' CPU. All requests then change in proportion."""
    found, used = Finding(), usage.cpu * warm
    weights = {c.id: c.cpu or LEAST for c in components}
    whole = sum(weight * executors[name] for name, weight in weights.items())
    level = cpu_level(usage.at, used, used)
    found.measured = {name: level * weight / whole for name, weight in weights.items()}
    found.waiting_for.append("CPU by component. Until then, the workers' is split as executors ask for it.")
    requested = sum(c.cpu * executors[c.id] for c in components)
    needed = max(level * MARGIN, LEAST * sum(executors[c.id] for c in components))
    of_all = np.where(usage.workers.round() >= workers, used, np.nan)
    if needed < requested and hours_known(usage.at, of_all) < HOURS_NEEDED:
        found.waiting_for.append("CPU of all its workers, before any is lowered.")
    elif settled(requested, needed) != requested:
        found.advised = {name: rounded_up(needed * weight / whole) for name, weight in weights.items()}
    return found


def _by_component(topology: Topology, usage: Usage, warm: Figures, executors: Mapping[str, int]) -> Finding:
    found, adjustable = Finding(), [c for c in topology.components if is_adjustable(c)]
    hours = {name: hours_known(usage.at, part.cpu * warm) for name, part in usage.components.items()}
    measured = [c for c in adjustable if hours.get(c.id, 0) >= HOURS_NEEDED]
    if lacking := [c.id for c in adjustable if hours.get(c.id, 0) < HOURS_NEEDED]:
        has = min(hours.get(name, 0) for name in lacking)
        found.waiting_for.append(
            f"CPU of {some(lacking)}, from the reporter: {has} of {HOURS_NEEDED} hours so far."
        )
    if not measured:
        return found
    rest = _rest_of_process(topology, usage, measured, executors) * warm
    for component in measured:
        part, count = usage.components[component.id], executors[component.id]
        level = cpu_level(usage.at, part.cpu / count + rest, part.cpu_peak / count + rest)
        found.measured[component.id] = level
        found.advised[component.id] = settled(component.cpu, max(level * MARGIN, LEAST))
    return found


def _rest_of_process(
    topology: Topology, usage: Usage, measured: list[Component], executors: Mapping[str, int]
) -> Figures:
    """Each executor's share of the CPU outside executors' threads: collection, the network, own threads.

    A component that was not measured is taken to use what it asks for, and not nothing.
    """
    parts = {c.id: usage.components[c.id] for c in measured}
    threads = sum(_filled(part.cpu * part.reported) for part in parts.values())
    reporting = sum(_filled(part.reported) * executors[name] for name, part in parts.items())
    present = {name for heap in usage.heaps for name in heap.executors or executors} or executors.keys()
    others = sum(c.cpu * c.executors for c in topology.components if c.id in present and c.id not in parts)
    share_reporting = reporting / sum(executors[name] for name in parts)
    rest = np.maximum(usage.cpu - threads - others * share_reporting, 0) / reporting
    return _filled(rest) if np.isfinite(rest).any() else np.zeros_like(rest)


def _filled(figures: Figures) -> Figures:
    return np.where(np.isfinite(figures), figures, np.nanmean(figures))
