"""What topologies have used, by name, for advice and for a topology's pages."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
from django.db.models import Count, Max, Q
from django.utils import timezone

from apps.clusters.database import batches
from apps.clusters.models import Cluster
from apps.clusters.packing import unpack
from apps.engine.snapshot import Topology
from apps.measurements.models import Arrival, Day, RollUp
from apps.measurements.rollup.days import Columns, DaySums, Part, add_to_topology, parts_by_day
from apps.measurements.rollup.readings import Reading
from apps.measurements.rollup.spans import DAY
from apps.measurements.rollup.usage import ComponentUsage, Usage, WorkerHeap, usage_of

__all__ = ["ComponentUsage", "Usage", "WorkerHeap"]

NAMES_AT_ONCE = 50


def read_usage(cluster: Cluster, topology: Topology, days: int = 14, *, waiting: bool = True) -> Usage | None:
    """Its last `days` that have samples, so that one new sample does not hide older history.

    Without `waiting`, only what has been rolled up.
    """
    usages = usages_by_name(cluster, [topology.name], days, waiting=waiting, skips_gaps=True)
    return dict(usages).get(topology.name)


def read_usages(
    cluster: Cluster, topologies: Iterable[Topology], days: float = 14, *, waiting: bool = True
) -> Iterator[tuple[str, Usage]]:
    return usages_by_name(cluster, (topology.name for topology in topologies), days, waiting=waiting)


def usages_by_name(
    cluster: Cluster,
    wanted: Iterable[str],
    days: float,
    *,
    waiting: bool = True,
    component: str = "",
    skips_gaps: bool = False,
) -> Iterator[tuple[str, Usage]]:
    """Each name that has samples, one at a time: two weeks of a component take 250 kB.

    With a `component`, the others and the traffic may be left out.
    """

    def last_days(numbers: Collection[int]) -> list[int]:
        last = sorted(numbers)[-math.ceil(days) - 1 :]
        return [day for day in last if skips_gaps or day >= last[-1] - math.ceil(days)]

    for names in batches(sorted(set(wanted)), NAMES_AT_ONCE):
        # Arrivals first. One that is rolled up meanwhile is then read twice, and still counts once.
        arrived = _arrived(cluster, names) if waiting else {}
        stored = _stored(cluster, names, arrived, last_days)
        for name in names:
            parts, columns = arrived.get(name, {}), stored.get(name, {})
            sums = {
                day: DaySums(columns.get(day, Columns()), only=component)
                for day in last_days({*parts, *columns})
            }
            for day in parts.keys() & sums.keys():
                add_to_topology(sums[day], parts[day])
            if usage := usage_of(sums, round(days * DAY), skips_gaps=skips_gaps):
                yield name, usage


def traffic_rates(cluster: Cluster, names: Iterable[str]) -> dict[str, dict[tuple[str, str], float]]:
    """By name, then by source and target: the mean tuples a second, over the last day with samples."""
    return {
        name: rates
        for name, usage in usages_by_name(cluster, names, days=1)
        if (
            rates := {ends: float(np.nanmean(r)) for ends, r in usage.traffic.items() if np.isfinite(r).any()}
        )
    }


def usage_version(cluster: Cluster, name: str | None = None, *, waiting: bool = True) -> str:
    """A cache key: it changes when `read_usage` may, for this topology or for any.

    For any, a large cluster's live reports count only once they are due, as they come many times a second.
    """
    arrivals = cluster.arrivals.filter(Q(topology=name) if name else Q(due_at__lte=timezone.now()))
    arrived = arrivals.aggregate(count=Count("pk"), last=Max("pk")) if waiting else {}
    rolled_up = RollUp.objects.filter(cluster=cluster).values_list("version", flat=True).first()
    return "-".join(map(str, [rolled_up, *arrived.values()]))


def _arrived(cluster: Cluster, names: list[str]) -> dict[str, dict[int, list[Part]]]:
    readings: defaultdict[str, list[Reading]] = defaultdict(list)
    rows = Arrival.objects.filter(cluster=cluster, topology__in=names).order_by("pk")
    for name, packed in rows.values_list("topology", "readings"):
        readings[name] += unpack(packed, list[Reading])
    return {name: dict(parts_by_day(each)) for name, each in readings.items()}


def _stored(
    cluster: Cluster,
    names: list[str],
    arrived: dict[str, dict[int, list[Part]]],
    chosen: Callable[[Collection[int]], list[int]],
) -> dict[str, dict[int, Columns]]:
    rows = Day.objects.filter(cluster=cluster, kind=Day.Kind.TOPOLOGY, name__in=names)
    listed: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for key, name, day in rows.values_list("pk", "name", "day"):
        listed[name][day] = key
    found: defaultdict[str, dict[int, Columns]] = defaultdict(dict)
    for keys in batches(by_day[day] for by_day in listed.values() for day in chosen(by_day)):
        wanted = Day.objects.filter(pk__in=keys).values_list("name", "day", *Columns._fields)
        for name, day, totals, details, counted in wanted:
            found[name][day] = Columns(totals, details, counted if day in arrived.get(name, ()) else b"")
    return found
