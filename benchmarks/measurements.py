"""What it costs when every worker of a cluster reports each minute, and to keep 30 days of that.

python -m benchmarks.measurements sqlite|postgres SNAPSHOT

It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import django
import numpy as np
import psutil

from apps.engine.snapshot import Snapshot
from benchmarks.load.measures import Measures, p95
from benchmarks.rig.product import SETUPS, Product

CORES, GIGABYTES, PAGE_SECONDS = 0.2, 1, 0.2
DAYS, MINUTES_A_STEP, PAGE_REPEATS, IDLE_SECONDS = 30, 5, 6, 5
Json = dict[str, Any]


def batches(snapshot: Snapshot, at: datetime) -> Iterator[Json]:
    """A minute's requests, one from each supervisor, with every field that the reporter sends."""
    topologies = {t.id: (t, {c.id: c for c in t.components}) for t in snapshot.topologies}
    chance, samples = random.Random(at.timestamp()), defaultdict(list)
    for worker in snapshot.workers:
        topology, components = topologies[worker.topology]
        parts = {
            name: {
                "executors": count,
                "tasks": components[name].executors,
                "cpu": chance.uniform(1, 30) * count,
                "busy": chance.random() / 2,
                "busiest": 0.6,
                "inputs": {source: chance.uniform(0, 5000) for source in components[name].inputs},
            }
            for name, count in worker.executors.items()
        }
        samples[worker.supervisor].append(
            {
                "at": at.isoformat(),
                "seconds": 60,
                "supervisor": worker.supervisor,
                "port": worker.port,
                "topology": topology.name,
                "topology_id": topology.id,
                "components": parts,
                "cpu": chance.uniform(20, 150),
                "heap": chance.uniform(100, 900),
                "heap_max": 2048,
                "rss": chance.uniform(900, 1500),
                "ready": True,
                "started_at": "2025-01-01T00:00:00Z",
            }
        )
    return ({"samples": each} for each in samples.values())


def cpu_seconds(product: Product) -> float:
    """Of all its processes, the database's included."""
    parents = [psutil.Process(each.child.pid) for each in product.processes.values() if each.child]
    return sum(
        sum(p.cpu_times()[:4]) for parent in parents for p in (parent, *parent.children(recursive=True))
    )


def cores_to_store(product: Product, cluster: Any, snapshot: Snapshot) -> tuple[float, float]:
    """For a minute's requests, and to roll up a step's. The other four minutes are stored directly."""
    from apps.accounts.tokens import create_token
    from apps.measurements.samples import parse_batch
    from apps.measurements.services.rolling_up import roll_up_due
    from apps.measurements.services.storing import Source, store_samples

    token = create_token(name="relay", actor="benchmark", cluster=cluster, reports_only=True)
    headers = {"Authorization": f"Bearer {token}", "Connection": "close"}  # no two come from one supervisor
    client, now = product.client(f"/api/v1/clusters/{cluster.name}/", headers=headers), datetime.now(UTC)
    # With its lease held, the server's own task cannot roll up in the midst of the requests.
    held = hold_roll_up(cluster)
    idle = idle_share(product)
    before, started = cpu_seconds(product), time.monotonic()
    for body in batches(snapshot, now):
        assert client.post("measurements/", json=body).raise_for_status().json()["ignored"] == 0
    requests = cpu_seconds(product) - before - idle * (time.monotonic() - started)
    earlier = [batches(snapshot, now - timedelta(minutes=n)) for n in range(1, MINUTES_A_STEP)]
    for minute in earlier:
        samples = [sample for body in minute for sample in parse_batch(body, now)]
        store_samples(cluster, samples, source=Source.RELAY)
    cluster.arrivals.update(due_at=now + timedelta(hours=1))
    held.update(lease=None)
    fill_days(cluster, now)
    before, started = cpu_seconds(product) + time.process_time(), time.monotonic()
    roll_up_due(now + timedelta(hours=1))
    rolling = cpu_seconds(product) + time.process_time() - before - idle * (time.monotonic() - started)
    return requests / 60, rolling / (60 * MINUTES_A_STEP)


def idle_share(product: Product) -> float:
    """Of a core: what the product uses anyway."""
    before = cpu_seconds(product)
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(product) - before) / IDLE_SECONDS


def hold_roll_up(cluster: Any) -> Any:
    from apps.clusters.leases import claim
    from apps.measurements.models import RollUp

    RollUp.objects.create(cluster=cluster)
    return claim(RollUp.objects.filter(cluster=cluster), timedelta(hours=1), datetime.now(UTC))


def fill_days(cluster: Any, now: datetime) -> None:
    """Stores 30 days without the 350 million samples: one real step, with fresh noise in every other.

    Each measured figure varies by ±30% from step to step, and each slot misses a second in one minute of 20.
    """
    from apps.clusters.packing import unpack
    from apps.measurements.models import Day
    from apps.measurements.rollup.days import Columns, DaySums
    from apps.measurements.rollup.readings import Reading
    from apps.measurements.rollup.spans import DAY, STEPS
    from apps.measurements.rollup.tables import COMPONENT, STREAM, TOTALS
    from apps.measurements.services.rolling_up import summed_days

    steady = {"warming", "requested_cpu", "requested_memory", "tasks", "covered"}
    chance, readings = np.random.default_rng(1), defaultdict(list)
    today, ahead = divmod(int(now.timestamp()), DAY)

    def noisy(layout: Any, table: Any) -> Any:
        spread = [
            [0.01 if "seconds" in n or "share" in n else 0.3 * (n not in steady)] for n in sum(layout, ())
        ]
        return table.max(axis=1, keepdims=True) * (1 + spread * chance.uniform(-1, 1, (len(table), STEPS)))

    def gaps() -> list[int]:
        missed = 60 * np.sort(chance.choice(np.arange(1, 1440), 72, replace=False)) + chance.integers(59)
        return [0, *np.column_stack([missed, missed + 1]).ravel().tolist(), DAY]

    for name, packed in cluster.arrivals.values_list("topology", "readings"):
        readings[name] += unpack(packed, list[Reading])
    for row in {(row.kind, row.name): row for row in summed_days(cluster.pk, readings, now)}.values():
        day = DaySums(Columns(row.totals, row.details, row.counted))
        day.totals = noisy(TOTALS, day.totals)
        day.components = {name: noisy(COMPONENT, table) for name, table in day.components.items()}
        day.streams = {ends: noisy(STREAM, table) for ends, table in day.streams.items()}
        day.counted = {lane: gaps() for lane in day.counted}
        whole = day.columns()._asdict()
        # Today is as large, but with the last minutes still to be counted.
        day.counted = {
            lane: [n * max(0, ahead - 600) // DAY for n in edges] for lane, edges in day.counted.items()
        }
        shared = {
            "cluster": cluster,
            "kind": row.kind,
            "name": row.name,
            "tenant": row.tenant,
            "written_at": now,
        }
        past = [Day(day=today - n, **shared, **whole) for n in range(1, DAYS + 1)]
        Day.objects.bulk_create([*past, Day(day=today, **shared, **day.columns()._asdict())])


def database_gigabytes() -> float:
    from django.db import connection

    sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with connection.cursor() as cursor:
        cursor.execute(
            sqlite if connection.vendor == "sqlite" else "SELECT pg_database_size(current_database())"
        )
        return float(cursor.fetchone()[0]) / 1e9


def page_costs(
    product: Product, measures: Measures, snapshot: Snapshot
) -> Iterator[tuple[str, float, float]]:
    """The p95 by the clock, and the mean CPU time, of each page and route that shows measurements."""
    largest = max(snapshot.topologies, key=lambda topology: topology.executors)
    host = next(s.host for s in snapshot.supervisors if s.id == snapshot.workers[0].supervisor)
    parts = [f"tenants/{largest.owner}/", f"topologies/{largest.id}/", f"hosts/{host}/"]
    pages = ["", *parts, "load/", *(f"load/{part}" for part in parts)]
    routes = ["measurements/", "measurements/hosts/", "overloaded-hosts/", f"topologies/{largest.id}/graph/"]
    paths = [f"/{measures.route}{page}" for page in pages] + [f"/api/v1/{measures.route}{r}" for r in routes]
    idle = idle_share(product)
    for path in (*paths, "/metrics"):
        measures.browser.get(path).raise_for_status()
        before, started = cpu_seconds(product), time.monotonic()
        replies = [measures.browser.get(path).raise_for_status() for _ in range(PAGE_REPEATS)]
        spent = (cpu_seconds(product) - before - idle * (time.monotonic() - started)) / PAGE_REPEATS
        yield path, p95([reply.elapsed.total_seconds() for reply in replies]), spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("setup", choices=SETUPS)
    parser.add_argument("snapshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, SETUPS[options.setup](Path(folder)) as product:
        os.environ.update(product.environment, DJANGO_SETTINGS_MODULE="scheduler_site.settings")
        django.setup()
        from apps.clusters.models import Cluster
        from apps.clusters.selectors.snapshots import read_snapshot

        product.api.delete("clusters/demo/")
        measures = Measures(product, json.loads(options.snapshot.read_bytes()))
        measures.import_to_running()
        cluster = Cluster.objects.get(name=measures.name)
        snapshot = read_snapshot(cluster)
        in_use = {worker.supervisor for worker in snapshot.workers}
        print(f"{len(snapshot.workers):,} workers on {len(in_use):,} supervisors")
        requests, rolling = cores_to_store(product, cluster, snapshot)
        print(f"Cores: {requests + rolling:.3f} (roll-up {rolling:.3f}); target {CORES}")
        size = database_gigabytes()
        print(f"The database with {DAYS} days: {size:.2f} GB; target {GIGABYTES}", flush=True)
        cluster.slot_reports.update(load_at=datetime.now(UTC))  # still fresh, however slow the machine
        slow = False
        for path, seconds, cpu in page_costs(product, measures, snapshot):
            slow |= seconds > PAGE_SECONDS and path != "/metrics"
            print(f"  p95 {1000 * seconds:5.0f} ms, CPU {1000 * cpu:4.0f} ms  {path}", flush=True)
    sys.exit(requests + rolling > CORES or size > GIGABYTES or slow)


if __name__ == "__main__":
    main()
