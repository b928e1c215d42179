"""Moves arrivals into days, and drops what is old."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.clusters import leases
from apps.clusters.database import batches
from apps.clusters.packing import unpack
from apps.measurements.models import Arrival, Day, RollUp, SlotReport, WorkerStart
from apps.measurements.rollup.days import Columns, DaySums, Part, add_to_topology, parts_by_day
from apps.measurements.rollup.readings import Reading
from apps.measurements.rollup.spans import DAY
from apps.measurements.services.slots import STARTS_KEPT

LEASE = timedelta(minutes=2)
READINGS_AT_ONCE = 50_000  # bounds memory; 8,000 workers make 40,000 in a step
DAYS_AT_ONCE = 500
Parts = Mapping[tuple[str, int], list[Part]]  # by name and day


def roll_up_due(now: datetime) -> None:
    due = Arrival.objects.filter(due_at__lte=now)
    for cluster_id in set(due.values_list("cluster", flat=True).distinct()):
        RollUp.objects.get_or_create(cluster_id=cluster_id)
        if (held := leases.claim(RollUp.objects.filter(cluster=cluster_id), LEASE, timezone.now())) is None:
            continue
        try:
            while _roll_up_some(cluster_id, due.filter(cluster=cluster_id), held, now):
                pass
        finally:
            leases.release(held)


def _roll_up_some(cluster_id: int, due: QuerySet[Arrival], held: QuerySet[RollUp], now: datetime) -> bool:
    """Whether to go on. The sums are done outside any transaction, as SQLite has one writer at a time."""
    taken, readings = _oldest(due)
    if not taken:
        return False
    rows = summed_days(cluster_id, readings, now)
    with transaction.atomic():
        if not leases.renew(held, LEASE, version=uuid.uuid4()):
            return False
        Day.objects.bulk_create(
            rows,
            batch_size=DAYS_AT_ONCE,
            update_conflicts=True,
            unique_fields=["cluster", "kind", "name", "day"],
            update_fields=["tenant", "written_at", *Columns._fields],
        )
        for keys in batches(taken):
            Arrival.objects.filter(pk__in=keys).delete()
    return True


def _oldest(due: QuerySet[Arrival]) -> tuple[list[int], dict[str, list[Reading]]]:
    readings: defaultdict[str, list[Reading]] = defaultdict(list)
    taken, count = [], 0
    for keys in batches(list(due.order_by("pk").values_list("pk", flat=True)[:READINGS_AT_ONCE]), 100):
        rows = Arrival.objects.filter(pk__in=keys).order_by("pk")
        for key, topology, packed in rows.values_list("pk", "topology", "readings"):
            taken.append(key)
            readings[topology] += (more := unpack(packed, list[Reading]))
            if (count := count + len(more)) >= READINGS_AT_ONCE:
                return taken, readings
    return taken, readings


def summed_days(cluster_id: int, readings: Mapping[str, list[Reading]], now: datetime) -> list[Day]:
    rows = []
    by_topology = {(name, day): parts for name, each in readings.items() for day, parts in parts_by_day(each)}
    by_supervisor: defaultdict[tuple[str, int], list[Part]] = defaultdict(list)
    for row, sums in _opened(cluster_id, Day.Kind.TOPOLOGY, by_topology):
        if new := add_to_topology(sums, by_topology[row.name, row.day]):
            rows.append(_filled(row, sums, now))
        for part in new:
            if not part.reading.polled:
                by_supervisor[part.reading.supervisor, row.day].append(part)
    for row, sums in _opened(cluster_id, Day.Kind.SUPERVISOR, by_supervisor):
        sums.add_totals(by_supervisor[row.name, row.day])
        rows.append(_filled(row, sums, now))
    return rows


def _opened(cluster_id: int, kind: str, parts: Parts) -> Iterable[tuple[Day, DaySums]]:
    for keys in batches(sorted(parts, key=lambda key: key[::-1]), DAYS_AT_ONCE):
        names, days = zip(*keys, strict=True)
        rows = Day.objects.filter(cluster=cluster_id, kind=kind, name__in=set(names), day__in=set(days))
        found = rows.values_list("name", "day", "tenant", *Columns._fields)
        stored = {(name, day): rest for name, day, *rest in found}
        for name, day in keys:
            tenant, *columns = stored.get((name, day), [""])
            row = Day(cluster_id=cluster_id, kind=kind, name=name, day=day, tenant=tenant)
            yield row, DaySums(Columns(*columns))


def _filled(row: Day, sums: DaySums, now: datetime) -> Day:
    row.tenant, row.written_at = sums.tenant or row.tenant, now
    row.totals, row.details, row.counted = sums.columns()
    return row


def expire(now: datetime) -> None:
    """A day goes by when it was last written, so that history from elsewhere is kept as long as our own."""
    oldest = now - timedelta(days=settings.MEASUREMENT_DAYS)
    old = Day.objects.filter(day__lt=oldest.timestamp() // DAY, written_at__lt=oldest)
    clusters = set()
    for rows in batches(list(old.values_list("pk", "cluster"))):
        old.filter(pk__in=[key for key, _ in rows]).delete()
        clusters |= {cluster for _, cluster in rows}
    RollUp.objects.filter(cluster__in=clusters).update(version=uuid.uuid4())
    WorkerStart.objects.filter(at__lt=now - STARTS_KEPT).delete()
    SlotReport.objects.exclude(Q(load_at__gte=oldest) | Q(ready_at__gte=oldest)).delete()
