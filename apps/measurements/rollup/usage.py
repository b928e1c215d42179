"""Reads days as use over time. Each array has a figure for each step, and NaN where it is unknown."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apps.measurements.rollup.days import DaySums
from apps.measurements.rollup.spans import DAY, STEP
from apps.measurements.rollup.tables import COMPONENT, STREAM, TOTALS, Figures, Layout, Table, ratio


class Levels(NamedTuple):
    """The means of each step, summed over the workers that reported."""

    workers: Figures
    cpu: Figures
    heap: Figures
    rss: Figures
    requested_cpu: Figures
    requested_memory: Figures


@dataclass(frozen=True)
class ComponentUsage:
    """Of the whole component, even if only some of its workers reported, so a rebalance changes no figure."""

    cpu: Figures
    cpu_peak: Figures  # if every executor were like those of the step's hottest sample
    reported: Figures  # the share of its executors whose CPU was reported
    requested_cpu: Figures
    busy: Figures
    busy_peak: Figures  # of its busiest executor
    busy_executors: Figures  # `busy` × the executors that it had then
    tasks: int | None  # the latest


class WorkerHeap(NamedTuple):
    day: int  # since 1970
    supervisor: str
    port: int
    peak: float
    executors: dict[str, int]  # empty if unknown


@dataclass(frozen=True)
class Usage:
    """A topology's, from its first step with a sample to its last."""

    at: NDArray[np.int64]  # each step's start, in seconds since 1970
    covered: Figures  # the seconds for which any worker reported; 0 if only the UI was read
    workers: Figures
    cpu: Figures
    heap: Figures
    heap_peak: Figures  # of the fullest worker
    warming: Figures  # the share of the workers' time that came just after a start
    components: dict[str, ComponentUsage]
    traffic: dict[tuple[str, str], Figures]  # tuples a second, by source and target
    heaps: list[WorkerHeap]


def shown(figure: float) -> float | None:
    """To the four digits that a table keeps."""
    return None if math.isnan(figure) else float(f"{figure:.4g}")


def levels_of(totals: Table) -> Levels:
    rows = TOTALS.rows(totals)

    def level(name: str, seconds: str) -> Figures:
        return ratio(rows[name], np.minimum(rows["covered"], rows[seconds]))

    return Levels(
        level("seconds", "seconds"),
        *(level(name, f"{name}_seconds") for name in ("cpu", "heap", "rss")),
        *(level(name, "requested_seconds") for name in ("requested_cpu", "requested_memory")),
    )


def usage_of(days: Mapping[int, DaySums], seconds: int, *, skips_gaps: bool = False) -> Usage | None:
    """The last `seconds` that the days hold. If it `skips_gaps`, a day without samples has no steps."""
    if not days:
        return None
    numbers = sorted(days) if skips_gaps else range(min(days), max(days) + 1)
    ordered = [days.get(number) for number in numbers]
    totals = _joined(TOTALS, (day.totals if day else None for day in ordered))
    tables = {
        name: _joined(COMPONENT, (day.components.get(name) if day else None for day in ordered))
        for name in sorted({name for day in days.values() for name in day.components})
    }
    seen = np.flatnonzero(np.any([table.any(axis=0) for table in (totals, *tables.values())], axis=0))
    if not seen.size:
        return None
    kept = slice(seen[seen > seen[-1] - seconds // STEP][0], seen[-1] + 1)
    rows, levels = TOTALS.rows(totals[:, kept]), levels_of(totals[:, kept])
    components = {name: COMPONENT.rows(table[:, kept]) for name, table in tables.items()}
    traffic = {
        ends: ratio(
            _joined(STREAM, (day.streams.get(ends) if day else None for day in ordered))[0, kept].astype(
                float
            ),
            _whole_seconds(components[ends[1]], "inputs", rows["covered"]),
        )
        for ends in sorted({ends for day in days.values() for ends in day.streams})
    }
    at = np.concatenate([np.arange(0, DAY, STEP) + number * DAY for number in numbers])[kept]
    return Usage(
        at=at,
        covered=rows["covered"],
        workers=levels.workers,
        cpu=levels.cpu,
        heap=levels.heap,
        heap_peak=np.where(rows["heap_seconds"] > 0, rows["heap_peak"], np.nan),
        warming=ratio(rows["warming"], rows["seconds"]),
        components={name: _component(each, rows["covered"]) for name, each in components.items()},
        traffic=traffic,
        heaps=[
            WorkerHeap(number, *slot, *heap)
            for number in sorted(days)
            if number >= at[0] // DAY
            for slot, heap in days[number].heaps.items()
        ],
    )


def _joined(layout: Layout, tables: Iterable[Table | None]) -> Table:
    return np.hstack([layout.empty() if table is None else table for table in tables])


def _whole_seconds(rows: Mapping[str, Figures], figure: str, covered: Figures) -> Figures:
    """For how long the whole component gave this figure.

    If it is unknown what some worker held, the workers that reported are taken to hold it all.
    """
    share, loose = rows[f"{figure}_share"], rows[f"{figure}_loose"]
    return np.where(loose > 0, np.minimum(covered, rows.get(f"{figure}_seconds", loose + share)), share)


def _component(rows: Mapping[str, Figures], covered: Figures) -> ComponentUsage:
    seconds = _whole_seconds(rows, "cpu", covered)
    cpu, busy = ratio(rows["cpu"], seconds), ratio(rows["busy"], rows["busy_share"])
    loose_peak = rows["loose_peak"] * ratio(rows["cpu_seconds"], seconds)
    tasks = rows["tasks"][rows["tasks"] > 0]
    return ComponentUsage(
        cpu=cpu,
        cpu_peak=np.max([cpu, rows["cpu_peak"], loose_peak], axis=0),
        reported=np.where(seconds > 0, np.minimum(1, ratio(seconds, covered)), np.nan),
        requested_cpu=np.where(rows["requested_cpu"] > 0, rows["requested_cpu"], np.nan),
        busy=busy,
        busy_peak=np.maximum(busy, rows["busy_peak"]),
        busy_executors=ratio(rows["busy_executors"], rows["busy_share"]),
        tasks=int(tasks[-1]) if tasks.size else None,
    )
