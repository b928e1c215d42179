"""How long a page of each report takes with 200 tenants, over 90 busy days and over ten times as many.

    python -m benchmarks.reports [--days 90 900] [--cpu]

It uses a throwaway SQLite database.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

import msgspec

from benchmarks.rig.scratch import scratch_database

TENANTS, TOPOLOGIES_EACH = 200, 5
SECONDS_BETWEEN_CHANGES = 60
TARGET_SECONDS = 1  # for 90 days
PAGES = {
    "Utilization page": "/clusters/{}/reports/?interval=day",
    "Chargeback page": "/clusters/{}/reports/chargeback/?group_by=topology,class",
    "Delivery page": "/clusters/{}/reports/delivery/?interval=day",
    "Utilization JSON, by hour": "/api/v1/clusters/{}/reports/utilization/?interval=hour",
    "Utilization JSON, one tenant": "/api/v1/clusters/{}/reports/utilization/?interval=hour&tenant=t7",
    "Chargeback JSON": "/api/v1/clusters/{}/reports/chargeback/?interval=month&group_by=topology,class",
    "Delivery JSON": "/api/v1/clusters/{}/reports/delivery/?interval=total",
    "Chargeback CSV, by month": "/api/v1/clusters/{}/reports/chargeback/?interval=month&format=csv",
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs=2, default=[90, 900])
    parser.add_argument("--cpu", action="store_true", help="time this process's CPU, for a busy machine")
    options = parser.parse_args()
    (short, long), clock = options.days, time.process_time if options.cpu else time.perf_counter
    with scratch_database():
        client = _signed_in()
        first, second = (_measure(client, days, clock) for days in (short, long))
    print(f"| Request | {short} days | {long} days |\n|---|---|---|")
    for name in PAGES:
        print(f"| {name} | {first[name] * 1000:,.0f} ms | {second[name] * 1000:,.0f} ms |")
    limits = {short: TARGET_SECONDS * max(1, short / 90), long: TARGET_SECONDS * max(1, long / 90)}
    missed = [
        n
        for n in PAGES
        if first[n] >= limits[short] or second[n] > min(limits[long], first[n] * long / short)
    ]
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


def _signed_in() -> Any:
    from django.test import Client

    from apps.accounts.models import Account

    client = Client(SERVER_NAME="localhost")
    client.force_login(Account.objects.create(username="bench"), "django.contrib.auth.backends.ModelBackend")
    return client


def _measure(client: Any, days: int, clock: Callable[[], float]) -> dict[str, float]:
    """The median of three, over the whole history."""
    cluster = _busy_cluster(days)
    seconds = {}
    for name, url in PAGES.items():
        times = []
        for _ in range(3):
            started = clock()
            response = client.get(
                url.format(cluster.name) + f"&tz=Europe/Berlin&from={cluster.created_at:%F}"
            )
            body = response.getvalue()
            times.append(clock() - started)
            assert response.status_code == 200
            assert len(body) > 10_000
        seconds[name] = statistics.median(times)
    return seconds


def _busy_cluster(days: int) -> Any:
    """The steps are written directly, since the services would take hours. None is rolled up."""
    from django.db import connection, transaction
    from django.utils import timezone

    from apps.clusters.history.steps import milliseconds
    from apps.clusters.services.lifecycle import create_sandbox
    from apps.engine.snapshot import Snapshot
    from apps.reports.services.prices import set_price

    start = timezone.now() - timedelta(days)
    cluster = create_sandbox(snapshot=Snapshot(format=1, name=f"days-{days}"), actor="bench", now=start)
    for day in range(0, days, 30):
        rates: Any = {"core_hour": 3 + day, "gib_hour": 1}
        set_price(cluster=cluster, currency="EUR", rates=rates, actor="bench", now=start + timedelta(day))
    steps, count = _steps(cluster, milliseconds(start), days), 0
    with transaction.atomic(), connection.cursor() as cursor:
        while batch := list(islice(steps, 150)):
            marks = ",".join(["(%s, %s, %s, %s, %s)"] * len(batch))
            cursor.execute(
                f"INSERT INTO clusters_step (series_id, at, clock, levels, totals) VALUES {marks}",
                [value for step in batch for value in step],
            )
            count += len(batch)
    print(f"{days} days: {count:,} steps", file=sys.stderr)
    return cluster


def _steps(cluster: Any, start: int, days: int) -> Iterator[tuple[int, int, int, str, str]]:
    """Each change resizes one topology, which is a step for it, its tenant and the cluster."""
    from apps.clusters.history.levels import Levels, summed
    from apps.clusters.history.steps import NOTHING, Point, trimmed

    def series(kind: str, tenant: int, topology: str = "") -> int:
        return int(
            cluster.series.create(kind=kind, tenant=f"t{tenant}", topology=topology, first_at=start).pk
        )

    def step(pk: int, clock: int, levels: Levels) -> tuple[int, int, int, str, str]:
        totals = trimmed(newest.get(pk, NOTHING).totals_at(clock))
        point = newest[pk] = Point(start + clock, clock, trimmed(levels), totals)
        return pk, point.at, clock, _json(point.levels), _json(totals)

    chance, newest, all_cpu = random.Random(1), dict[int, Point](), 0
    whole = cluster.series.get(kind="cluster").pk
    tenants = [series("tenant", n) for n in range(TENANTS)]
    topologies = [[series("topology", n, f"job{k}") for k in range(TOPOLOGIES_EACH)] for n in range(TENANTS)]
    uses = [[Levels()] * TOPOLOGIES_EACH for _ in tenants]
    for second in range(0, days * 86400, SECONDS_BETWEEN_CHANGES):
        clock = 1000 * second + chance.randrange(1, 1000)
        n, k = chance.randrange(TENANTS), chance.randrange(TOPOLOGIES_EACH)
        cpu, short = chance.randrange(10_000, 900_000), int(chance.random() < 0.1)
        all_cpu += cpu - uses[n][k].guaranteed_cpu
        uses[n][k] = Levels(1, cpu, 20 * cpu, cpu // 4, 5 * cpu)
        yield step(topologies[n][k], clock, uses[n][k])
        promised = {"guarantee_cpu": 4_000_000, "guarantee_memory": 80_000_000, "due_cpu": 3 * cpu}
        yield step(
            tenants[n], clock, summed(uses[n])._replace(present=1, short=short, waiting=short, **promised)
        )
        yield step(whole, clock, Levels(1, all_cpu, 20 * all_cpu, capacity_cpu=10**9, capacity_memory=10**10))


def _json(numbers: list[int]) -> str:
    return msgspec.json.encode(numbers).decode()


if __name__ == "__main__":
    sys.exit(main())
