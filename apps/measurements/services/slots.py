"""Keeps each slot's latest report, and when its workers started."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import chain, groupby, zip_longest
from operator import attrgetter
from typing import Any

from django.db import connection

from apps.clusters.database import batches
from apps.clusters.models import Cluster
from apps.measurements.models import WorkerStart
from apps.measurements.samples import WorkerSample

STARTS_KEPT = timedelta(days=1)
YOUNG = timedelta(minutes=15)  # an older worker's start has been noted

_LOAD = ("load_at", "load_topology", "cpu", "heap", "heap_max", "rss", "has_traffic")
_READINESS = ("ready_at", "ready_since", "ready_topology", "ready", "started_at")
_SAID_THE_SAME = """kept.ready = excluded.ready AND kept.ready_topology = excluded.ready_topology
    AND COALESCE(kept.started_at = excluded.started_at, excluded.started_at IS NULL)"""


def _if_newer(column: str, time: str) -> str:
    newer = f"(kept.{time} IS NULL OR kept.{time} < excluded.{time})"
    unchanged = f"WHEN {_SAID_THE_SAME} THEN kept.{column}" if column == "ready_since" else ""
    return f"{column} = CASE {unchanged} WHEN {newer} THEN excluded.{column} ELSE kept.{column} END"


# In SQL, as the ORM has no conditional upsert: of two requests at once, the newer sample must win.
_COLUMNS = ("cluster_id", "supervisor", "port", *_LOAD, *_READINESS)
_ROW = f"({', '.join(['%s'] * len(_COLUMNS))})"
_UPSERT = f"""
    INSERT INTO measurements_slotreport AS kept ({", ".join(_COLUMNS)}) VALUES {{}}
    ON CONFLICT (cluster_id, supervisor, port) DO UPDATE SET
    {", ".join(_if_newer(column, group[0]) for group in (_LOAD, _READINESS) for column in group)}
"""


def note_latest(cluster: Cluster, samples: Iterable[WorkerSample]) -> None:
    """A statement may change a row once. The first locks all the slots in order, against deadlock."""
    ordered = sorted(samples, key=attrgetter("supervisor", "port", "at"))
    slots = groupby(ordered, attrgetter("supervisor", "port"))
    updates = [[(cluster.pk, *slot, *each) for each in _updates(list(own))] for slot, own in slots]
    with connection.cursor() as cursor:
        for turn in zip_longest(*updates):
            for rows in batches(filter(None, turn)):
                cursor.execute(_UPSERT.format(", ".join([_ROW] * len(rows))), list(chain(*rows)))


def _updates(samples: list[WorkerSample]) -> list[tuple[Any, ...]]:
    """One slot's values of `_LOAD` and `_READINESS`, from its samples in order."""
    moment = connection.ops.adapt_datetimefield_value
    loads = [
        (moment(s.at), s.topology, s.cpu, s.heap, s.heap_max, s.rss, s.has_traffic)
        for s in samples
        if s.has_load
    ]
    said = (sample for sample in samples if sample.ready is not None)
    runs = [list(run) for _, run in groupby(said, attrgetter("topology", "ready", "started_at"))]
    # The run before the last matters only in that it ends what the slot had been saying.
    states = [
        (moment(run[-1].at), moment(run[0].at), run[0].topology, run[0].ready, moment(run[0].started_at))
        for run in runs[-2:]
    ]
    return [
        (*(load or [None] * len(_LOAD)), *(state or [None] * len(_READINESS)))
        for load, state in zip_longest(loads[-1:], states)
    ]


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
