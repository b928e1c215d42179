"""Measured beside requested, over time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
from django.db.models import Max

from apps.clusters.models import Cluster
from apps.clusters.times import TimeRange
from apps.engine.snapshot import Topology
from apps.engine.validation import InputError
from apps.measurements.models import Day
from apps.measurements.rollup.spans import DAY, STEP, STEPS
from apps.measurements.rollup.tables import Figures, ratio, unpack_table
from apps.measurements.rollup.usage import Levels, levels_of, shown
from apps.measurements.selectors.scopes import Scope
from apps.measurements.selectors.usage import usage_version, usages_by_name

DEFAULT_DAYS = 7
MOST_DAYS = 400
MOST_POINTS = 400
INTERVALS = (1, 3, 6, 12, 36, 72, 144, STEPS)  # in steps


@dataclass(frozen=True)
class MeasuredHistory:
    """Each figure has its mean for each interval, or null where nothing reported."""

    seconds: int  # of an interval
    at: list[datetime]  # each interval's start
    figures: dict[str, list[float | None]]


NOTHING = MeasuredHistory(STEP, [], {})


def history(cluster: Cluster, scope: Scope, during: TimeRange) -> MeasuredHistory:
    """The figures of `Levels`. With no start, the last week that has samples."""
    version = f"{cluster.created_at} {usage_version(cluster, waiting=False)}"
    return _history(cluster.pk, version, scope.kind, scope.names, scope.tenants, during)


@lru_cache(maxsize=64)
def _history(
    cluster_id: int,
    version: str,
    kind: str,
    names: Sequence[str] | None,
    tenants: Sequence[str] | None,
    during: TimeRange,
) -> MeasuredHistory:
    chosen = {"name__in": names, "tenant__in": tenants}
    rows = Day.objects.filter(cluster=cluster_id, kind=kind, **{k: v for k, v in chosen.items() if v})
    if during.end is not None:
        rows = rows.filter(day__lte=during.end // 1000 // DAY)
    if (last := rows.aggregate(last=Max("day"))["last"]) is None:
        return NOTHING
    first = _first_day(last, during)
    shape = (len(Levels._fields), max(0, last - first + 1), STEPS)
    sums, known = np.zeros(shape), np.zeros(shape, int)
    for day, totals in rows.filter(day__range=(first, last)).values_list("day", "totals").iterator():
        levels = np.array(levels_of(unpack_table(totals)))
        sums[:, day - first] += np.nan_to_num(levels)
        known[:, day - first] += np.isfinite(levels)
    # A request is comparable only if it is known for all that reported.
    missing = known == 0
    missing[-2:] |= known[-2:] < known[0]
    sums[missing] = np.nan
    figures = dict(zip(Levels._fields, sums.reshape(len(sums), -1), strict=True))
    return _thinned(first * STEPS, figures, during)


def component_history(cluster: Cluster, topology: Topology, name: str, during: TimeRange) -> MeasuredHistory:
    """`cpu`, `cpu_peak`, `requested_cpu`, `busy` and `busy_peak`."""
    days = DEFAULT_DAYS if during.start is None and during.end is None else MOST_DAYS
    usage = dict(usages_by_name(cluster, [topology.name], days, waiting=False, component=name)).get(
        topology.name
    )
    if not (usage and name in usage.components):
        return NOTHING
    names = ("cpu", "cpu_peak", "requested_cpu", "busy", "busy_peak")
    figures = {figure: getattr(usage.components[name], figure) for figure in names}
    return _thinned(int(usage.at[0]) // STEP, figures, during)


def in_zone(past: MeasuredHistory, during: TimeRange | None) -> MeasuredHistory:
    return replace(past, at=[at.astimezone(during.zone) for at in past.at]) if during else past


def _first_day(last: int, during: TimeRange) -> int:
    first = last - DEFAULT_DAYS if during.start is None else during.start // 1000 // DAY
    if last - first > MOST_DAYS:
        raise InputError("from", f"the range is past the limit of {MOST_DAYS} days")
    return first


def _thinned(first_step: int, figures: Mapping[str, Figures], during: TimeRange) -> MeasuredHistory:
    """From the first known step of the range to the last, in at most about MOST_POINTS intervals."""
    table = np.array(list(figures.values()))
    steps = first_step + np.flatnonzero(np.isfinite(table).any(axis=0))
    steps = steps[steps * STEP * 1000 < (math.inf if during.end is None else during.end)]
    if during.start is not None:
        steps = steps[(steps + 1) * STEP * 1000 > during.start]
    elif steps.size:
        steps = steps[steps > steps[-1] - DEFAULT_DAYS * STEPS]
    if not steps.size:
        return NOTHING
    width = next((n for n in INTERVALS if steps[-1] - steps[0] < n * MOST_POINTS), STEPS)
    intervals = steps // width - steps[0] // width
    thinned = {}
    for name, values in zip(figures, table[:, steps - first_step], strict=True):
        if name.endswith("_peak"):
            points = np.full(intervals[-1] + 1, np.nan)
            np.fmax.at(points, intervals, values)
        else:
            sums, known = (np.bincount(intervals, of) for of in (np.nan_to_num(values), np.isfinite(values)))
            points = ratio(sums.astype(float), known.astype(float))
        thinned[name] = [shown(point) for point in points]
    starts = (steps[0] // width + np.arange(intervals[-1] + 1)) * width * STEP
    return MeasuredHistory(width * STEP, [datetime.fromtimestamp(at, UTC) for at in starts.tolist()], thinned)
