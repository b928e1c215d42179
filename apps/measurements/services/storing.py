"""Takes samples in. A request only appends, so any number may run at once; `rolling_up` does the sums."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.clusters.packing import pack
from apps.engine.snapshot import Component
from apps.measurements.models import Arrival
from apps.measurements.rollup.readings import ComponentReading, Reading
from apps.measurements.rollup.spans import STEP
from apps.measurements.samples import ComponentSample, WorkerSample
from apps.measurements.selectors.assignments import Assignment, Outline, assignments, outline
from apps.measurements.services.slots import note_latest, note_starts

RELAYED_WITHIN = timedelta(hours=2)  # a relay holds samples for an hour while the server is down
RECENT = timedelta(minutes=15)  # the cluster is taken to be as it was when a sample this young was made
WARM_UP = timedelta(minutes=2)
COLUMNS_READ = ("name", "state_id", "stored_totals")  # of the cluster
FEW_WORKERS = 50
LAST_REPORTS = 75  # seconds after a step, by which its samples have come


class Source(Enum):
    ADMIN = auto()
    RELAY = auto()  # a tenant's code made the figures
    POLL = auto()  # likewise, through Storm's UI


class Stored(NamedTuple):
    accepted: int  # repeats included
    ignored: int
    unknown_topologies: list[str]  # accepted all the same: history may come before its topology


def store_samples(
    cluster: Cluster,
    samples: Sequence[WorkerSample],
    *,
    source: Source = Source.ADMIN,
    now: datetime | None = None,
) -> Stored:
    """Only an admin's samples may name what the cluster does not have, so a tenant's add no subjects."""
    now = now or timezone.now()
    if source is Source.ADMIN:
        samples = _under_names(cluster, samples)
    assigned = assignments(cluster, {sample.supervisor for sample in samples})
    outlines: dict[str, Outline | None] = {}
    kept, readings = [], defaultdict(list)
    for given in samples:
        sample, worker = _with_worker(given, assigned.get((given.supervisor, given.port)))
        if source is not Source.ADMIN and not (worker and _is_timely(sample, now)):
            continue
        kept.append(sample)
        if sample.topology not in outlines:
            outlines[sample.topology] = outline(cluster, sample.topology)
        if sample.has_load:
            readings[sample.topology].append(_reading(sample, worker, outlines[sample.topology], source, now))
    with transaction.atomic():
        Arrival.objects.bulk_create(
            Arrival(cluster=cluster, topology=name, due_at=_due_at(cluster, each, now), readings=pack(each))
            for name, each in readings.items()
        )
        if source is not Source.POLL:
            note_latest(cluster, kept)
        note_starts(cluster, kept, now)
    unknown = sorted(name for name, found in outlines.items() if found is None)
    return Stored(len(kept), len(samples) - len(kept), unknown)


def _under_names(cluster: Cluster, samples: Iterable[WorkerSample]) -> list[WorkerSample]:
    """Where a sample names no topology but has the id of one, that one's name is put in."""
    by_id = dict(cluster.topologies.values_list("key", "name"))
    names = set(by_id.values())

    def named(sample: WorkerSample) -> WorkerSample:
        name = by_id.get(sample.topology) or by_id.get(sample.topology_id or "")
        return replace(sample, topology=name) if name and sample.topology not in names else sample

    return [named(sample) for sample in samples]


def _with_worker(sample: WorkerSample, worker: Assignment | None) -> tuple[WorkerSample, Assignment | None]:
    """The sample under its topology's name, and the slot's worker if it is that topology's."""
    if worker is None or sample.topology_id not in (None, worker.topology_id):
        return sample, None
    if sample.topology == worker.topology:
        return sample, worker
    if worker.topology_id in (sample.topology, sample.topology_id):
        return replace(sample, topology=worker.topology), worker
    return sample, None


def _is_timely(sample: WorkerSample, now: datetime) -> bool:
    return sample.at - timedelta(seconds=sample.seconds) >= now - RELAYED_WITHIN


def _due_at(cluster: Cluster, readings: Iterable[Reading], now: datetime) -> datetime:
    """A large cluster's live reports wait for each other, so that a day is rewritten rarely."""
    if (
        cluster.totals.slots.used <= FEW_WORKERS
        or min(reading.start for reading in readings) < (now - RELAYED_WITHIN).timestamp()
    ):
        return now
    step = (now.timestamp() - LAST_REPORTS) // STEP
    return datetime.fromtimestamp((step + 1) * STEP + LAST_REPORTS, UTC)


def _reading(
    sample: WorkerSample, worker: Assignment | None, topology: Outline | None, source: Source, now: datetime
) -> Reading:
    known = topology.components if topology else {}
    stated = {name: part.executors for name, part in sample.components.items() if part.executors}
    held = worker.executors if worker else {}
    recent = worker is not None and sample.at >= now - RECENT
    if recent or source is not Source.ADMIN:
        held = held | {name: min(n, known[name].executors) for name, n in stated.items() if name in known}
    if source is Source.ADMIN:
        lacks_one = any(name in known and name not in held for name in sample.components)
        if lacks_one or (not recent and any(held.get(name) != count for name, count in stated.items())):
            held = {}  # it was laid out otherwise then
    components = [
        _component_reading(name, part, known.get(name), held.get(name), recent)
        for name, part in _components(sample, known, source)
    ]
    end = sample.at.timestamp()
    began = sample.at - timedelta(seconds=sample.seconds)
    return Reading(
        start=min(round(end - sample.seconds), round(end) - 1),
        end=round(end),
        supervisor=sample.supervisor,
        port=sample.port,
        polled=source is Source.POLL,
        warming=sample.ready is False or bool(sample.started_at and began < sample.started_at + WARM_UP),
        tenant=topology.tenant if topology else "",
        executors=held or (stated if source is Source.ADMIN else {}),
        requested_cpu=worker.cpu if worker and recent else None,
        requested_memory=worker.memory if worker and recent else None,
        cpu=sample.cpu,
        heap=sample.heap,
        rss=sample.rss,
        components=components,
    )


def _components(
    sample: WorkerSample, known: dict[str, Component], source: Source
) -> Iterable[tuple[str, ComponentSample]]:
    for name, part in sample.components.items():
        if source is Source.ADMIN:
            yield name, part
        elif name in known:
            # A system component, such as the acker, hears from components that are not among its inputs.
            senders = known if known[name].kind == "system" else known[name].inputs
            inputs = part.inputs and {sender: n for sender, n in part.inputs.items() if sender in senders}
            yield name, replace(part, inputs=inputs)


def _component_reading(
    name: str, part: ComponentSample, whole: Component | None, held: int | None, recent: bool
) -> ComponentReading:
    return ComponentReading(
        id=name,
        share=held / whole.executors if whole and held else None,
        executors=whole.executors if whole else None,
        tasks=part.tasks,
        requested_cpu=whole.cpu * whole.executors if whole and recent else None,
        cpu=part.cpu,
        busy=part.busy,
        busiest=part.busiest,
        inputs=part.inputs,
    )
