"""What the demo's workers would report. Most ask for far too much, a few for too little, and one is sick."""

import logging
import math
import random
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
from django.db import DatabaseError, connection
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster, Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.dashboard.demo.cluster import NAME, demo_snapshot
from apps.dashboard.demo.week import DAYS
from apps.engine.snapshot import Component, Snapshot, Topology, Worker
from apps.measurements.models import Day
from apps.measurements.rollup.days import ANY_WORKER, Columns, DaySums
from apps.measurements.rollup.spans import DAY, STEP, STEPS
from apps.measurements.rollup.tables import COMPONENT, STREAM, TOTALS, Figures, Layout, Table
from apps.measurements.samples import ComponentSample, WorkerSample
from apps.measurements.services.rolling_up import roll_up_due
from apps.measurements.services.storing import store_samples

logger = logging.getLogger(__name__)

REPORT_SECONDS = 60
CRASH_SECONDS = 600
SHORT_OF_CPU = {"card-scoring", "log-parser"}
SICK = "device-graph"
FOLLOWS_TRAFFIC = {  # as a power of it
    **dict.fromkeys(("cpu", "cpu_peak", "busy", "busy_peak", "busy_executors", "tuples"), 1),
    **dict.fromkeys(("heap", "heap_peak", "rss"), 0.2),
}


def add_measured_week(cluster: Cluster, now: datetime) -> None:
    """Stores one step of samples, and spreads it over the week: a week of samples would take a minute."""
    step = int(now.timestamp()) // STEP - 1
    snapshot, end = read_snapshot(cluster), _moment((step + 1) * STEP)
    store_samples(cluster, list(_samples(snapshot, end, STEP, sick=False)), now=end)
    roll_up_due(end + timedelta(seconds=STEP))
    seeds = list(cluster.measured_days.all())
    cluster.measured_days.all().delete()
    Day.objects.bulk_create(day for seed in seeds for day in _week(seed, step))
    if sick := _sick_worker(snapshot):
        crashes = [_crash_before(now - timedelta(seconds=n * CRASH_SECONDS)) for n in range(6)]
        store_samples(
            cluster, [WorkerSample(at, 1, SICK, sick.supervisor, sick.port, started_at=at) for at in crashes]
        )


def report(cluster: Cluster) -> None:
    store_samples(cluster, list(_samples(read_snapshot(cluster), timezone.now(), REPORT_SECONDS)))


def keep_reporting() -> None:
    """Reports for the demo's workers until the process ends, if there is a demo."""
    made = {"audit__action": "create_cluster", "audit__actor": "demo"}
    demo = Cluster.objects.filter(name=NAME, mode=Mode.SANDBOX, **made)

    def run() -> None:
        while True:
            try:
                if not (cluster := demo.first()):
                    return
                report(cluster)
            except (DatabaseError, Cluster.DoesNotExist) as error:
                logger.warning("The demo's measurements were not stored: %s", error)
            finally:
                connection.close()
            time.sleep(REPORT_SECONDS)

    threading.Thread(target=run, name="demo-reports", daemon=True).start()


def _samples(snapshot: Snapshot, at: datetime, seconds: int, *, sick: bool = True) -> Iterator[WorkerSample]:
    topologies = {topology.id: topology for topology in snapshot.topologies}
    # By the first definitions, so that asking for less does not make a component need less.
    first = {(t.id, c.id): c for t in demo_snapshot().topologies for c in t.components}
    traffic = float(_traffic(np.array(at.timestamp() - seconds / 2)))
    samples = {
        (w.supervisor, w.port): _sample(topologies[w.topology], w, first, at, seconds, traffic)
        for w in snapshot.workers
        if all((w.topology, name) in first for name in w.executors)
    }
    if sick and (worker := _sick_worker(snapshot)) and (worker.supervisor, worker.port) in samples:
        # It collects garbage on every core that is left, until it runs out of heap.
        capacity = next(each.cpu for each in snapshot.supervisors if each.id == worker.supervisor)
        used = sum(each.cpu or 0 for each in samples.values() if each.supervisor == worker.supervisor)
        well = samples[worker.supervisor, worker.port]
        cpu = (well.cpu or 0) + max(0, 0.96 * capacity - used)
        samples[worker.supervisor, worker.port] = replace(well, cpu=cpu, started_at=_crash_before(at))
    return iter(samples.values())


def _sample(
    topology: Topology,
    worker: Worker,
    first: dict[tuple[str, str], Component],
    at: datetime,
    seconds: int,
    traffic: float,
) -> WorkerSample:
    held = [(c, worker.executors[c.id]) for c in topology.components if c.id in worker.executors]
    traffic *= random.Random(f"{worker.supervisor} {worker.port} {at}").uniform(0.94, 1.06)
    parts = {
        c.id: _part(topology, first[topology.id, c.id], count, c.executors, traffic) for c, count in held
    }
    heap_max = sum(component.on_heap * count for component, count in held)
    asked = sum(
        first[topology.id, c.id].on_heap * first[topology.id, c.id].executors * n / c.executors
        for c, n in held
    )
    heap = min(heap_max, asked * random.Random(f"heap of {topology.name}").uniform(0.15, 0.55))
    heap *= min(1, traffic) ** FOLLOWS_TRAFFIC["heap"]
    return WorkerSample(
        *(at, seconds, topology.name, worker.supervisor, worker.port),
        cpu=1.12 * sum(part.cpu or 0 for part in parts.values()),
        heap=heap,
        heap_max=heap_max,
        rss=min(heap_max, 1.6 * heap) + 180,
        components=parts,
    )


def _part(
    topology: Topology, component: Component, count: int, executors: int, traffic: float
) -> ComponentSample:
    own = random.Random(f"{topology.name} {component.id}")
    need = own.uniform(0.9, 1.5) if topology.name in SHORT_OF_CPU else own.uniform(0.12, 0.6)
    each = min(88, component.cpu * need) * component.executors / executors
    cpu = min(100, each * traffic)  # an executor is one thread
    busy = min(0.88 * traffic, cpu / 100 * own.uniform(1.05, 1.6)) if component.inputs else None
    rate = random.Random(topology.name).uniform(4000, 60_000) * own.uniform(0.3, 1.2) * traffic
    return ComponentSample(
        cpu=cpu * count,
        executors=count,
        tasks=2 * component.executors,
        busy=busy and min(1, busy),
        inputs=dict.fromkeys(component.inputs, rate * count / executors) or None,
    )


def _sick_worker(snapshot: Snapshot) -> Worker | None:
    """One on the host that has most room on paper."""
    asked = {(t.id, c.id): c.cpu for t in snapshot.topologies for c in t.components}
    room = {supervisor.id: supervisor.cpu for supervisor in snapshot.supervisors}
    for worker in snapshot.workers:
        room[worker.supervisor] -= sum(asked[worker.topology, c] * n for c, n in worker.executors.items())
    own = [worker for worker in snapshot.workers if worker.topology == SICK]
    return max(own, key=lambda worker: room[worker.supervisor], default=None)


def _traffic(at: Figures) -> Figures:
    """As a share of the day's peak, which is in the afternoon."""
    return np.asarray(0.75 + 0.25 * np.cos(2 * math.pi * (at / DAY - 15 / 24)))


def _week(seed: Day, step: int) -> Iterator[Day]:
    one = DaySums(Columns(seed.totals, seed.details))
    chance = np.random.default_rng(list(seed.name.encode()))
    first = step - DAYS * STEPS
    for number in range(first // STEPS, step // STEPS + 1):
        steps = np.arange(number * STEPS, (number + 1) * STEPS)
        load = _traffic((steps + 0.5) * STEP) / _traffic(np.array((step + 0.5) * STEP))
        load *= chance.uniform(0.9, 1) * chance.uniform(0.94, 1.06, STEPS)
        load[(steps < first) | (steps > step)] = 0
        day, grown = DaySums(Columns()), float(load.max()) ** FOLLOWS_TRAFFIC["heap"]
        day.totals = _spread(TOTALS, one.totals, load)
        day.components = {name: _spread(COMPONENT, table, load) for name, table in one.components.items()}
        day.streams = {ends: _spread(STREAM, table, load) for ends, table in one.streams.items()}
        day.heaps = {slot: heap._replace(peak=heap.peak * grown) for slot, heap in one.heaps.items()}
        known = np.flatnonzero(load).tolist()
        day.counted[ANY_WORKER] = [known[0] * STEP, (known[-1] + 1) * STEP]
        shared = {
            name: getattr(seed, name) for name in ("cluster_id", "kind", "name", "tenant", "written_at")
        }
        yield Day(day=number, **shared, **day.columns()._asdict())


def _spread(layout: Layout, table: Table, load: Figures) -> Table:
    follows = np.array([[FOLLOWS_TRAFFIC.get(name, 0)] for name in layout.sums + layout.peaks])
    return np.asarray(table.max(axis=1, keepdims=True) * load**follows * (load > 0), np.float32)


def _crash_before(at: datetime) -> datetime:
    return _moment(at.timestamp() // CRASH_SECONDS * CRASH_SECONDS)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
