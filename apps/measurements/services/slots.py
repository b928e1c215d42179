"""Keeps each slot's latest report, and when its workers started."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import connection

from apps.clusters.models import Cluster
from apps.measurements.models import WorkerStart
from apps.measurements.samples import WorkerSample

STARTS_KEPT = timedelta(days=1)
YOUNG = timedelta(minutes=15)  # an older worker's start has been noted

# In SQL, as the ORM has no conditional upsert: of two requests at once, the newer sample must win.
_LOAD = """
    INSERT INTO measurements_slotreport AS kept
        (cluster_id, supervisor, port, load_at, load_topology, cpu, heap, heap_max, rss)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (cluster_id, supervisor, port) DO UPDATE SET
        load_at = excluded.load_at, load_topology = excluded.load_topology,
        cpu = excluded.cpu, heap = excluded.heap, heap_max = excluded.heap_max, rss = excluded.rss
    WHERE kept.load_at IS NULL OR kept.load_at < excluded.load_at
"""
_READINESS = """
    INSERT INTO measurements_slotreport AS kept
        (cluster_id, supervisor, port, ready_at, ready_since, ready_topology, ready, started_at)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (cluster_id, supervisor, port) DO UPDATE SET
        ready_since = CASE
            WHEN kept.ready = excluded.ready AND kept.ready_topology = excluded.ready_topology
                AND COALESCE(kept.started_at = excluded.started_at, excluded.started_at IS NULL)
            THEN kept.ready_since ELSE excluded.ready_since END,
        ready_at = excluded.ready_at, ready_topology = excluded.ready_topology,
        ready = excluded.ready, started_at = excluded.started_at
    WHERE kept.ready_at IS NULL OR kept.ready_at < excluded.ready_at
"""


def note_latest(cluster: Cluster, samples: Iterable[WorkerSample]) -> None:
    # Slot by slot, so that two requests lock their rows in the same order.
    ordered = sorted(samples, key=lambda sample: (sample.supervisor, sample.port, sample.at))
    newest_loads = {(s.supervisor, s.port): s for s in ordered if s.has_load}
    moment = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        for s in ordered:
            slot: list[Any] = [cluster.pk, s.supervisor, s.port, moment(s.at)]
            if newest_loads.get((s.supervisor, s.port)) is s:
                cursor.execute(_LOAD, [*slot, s.topology, s.cpu, s.heap, s.heap_max, s.rss])
            if s.ready is not None:
                cursor.execute(_READINESS, [*slot, moment(s.at), s.topology, s.ready, moment(s.started_at)])


def note_starts(cluster: Cluster, samples: Sequence[WorkerSample], now: datetime) -> None:
    starts = {
        (sample.supervisor, sample.port, sample.started_at.replace(microsecond=0)): sample.topology
        for sample in samples
        if sample.started_at and sample.started_at > max(now - STARTS_KEPT, sample.at - YOUNG)
    }
    rows = [
        WorkerStart(cluster=cluster, topology=topology, supervisor=supervisor, port=port, at=at)
        for (supervisor, port, at), topology in sorted(starts.items())
    ]
    WorkerStart.objects.bulk_create(rows, ignore_conflicts=True)
