"""Pages and edits with 5,000 tenants, flat and in a tree: python -m benchmarks.tree_pages

It prints CPU time and queries, and exits 1 if a page takes a second.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from benchmarks.rig.scratch import scratch_database

TENANTS, FAN_OUT, TOPOLOGIES, SAMPLES = 5000, 10, 1000, 3
PAGES = {
    "Tenants page": "tenants/",
    "Tenants page, sorted": "tenants/?sort=-cpu_utilization&page=50",
    "A top tenant's page": "tenants/t0/",
    "Guarantees editor": "guarantees/",
}


def document(name: str, *, nested: bool) -> dict[str, Any]:
    """Ten tenants at the top, and ten children for each tenant until all are placed."""
    tenants = [
        {"name": f"t{n}", "cpu": 10 ** (5 - len(str(n))), "memory": 10 ** (6 - len(str(n)))}
        | ({"parent": f"t{n // FAN_OUT - 1}"} if nested and n >= FAN_OUT else {})
        for n in range(TENANTS)
    ]
    topologies = [
        {"id": f"job{n}", "owner": f"t{TENANTS - 1 - 4 * n}", "components": [{"id": "s", "executors": 2}]}
        for n in range(TOPOLOGIES)
    ]
    supervisors = [
        {"id": f"n{n}", "host": f"n{n}", "ports": list(range(6700, 6720)), "cpu": 3200, "memory": 65536}
        for n in range(100)
    ]
    return {
        "format": 1,
        "name": name,
        "tenants": tenants,
        "topologies": topologies,
        "supervisors": supervisors,
    }


def measured(action: Callable[[], object]) -> tuple[float, int]:
    """The median CPU time, and the last run's queries."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times = []
    for _ in range(SAMPLES):
        with CaptureQueriesContext(connection) as queries:
            started = time.process_time()
            action()
            times.append(time.process_time() - started)
    return statistics.median(times), len(queries)


def run(name: str, *, nested: bool) -> dict[str, tuple[float, int]]:
    from django.test import Client

    from apps.accounts.models import Account
    from apps.clusters.services.edits import edit
    from apps.clusters.services.lifecycle import create_sandbox
    from apps.engine.changes import SetGuarantee
    from apps.engine.validation import parse_snapshot
    from apps.scheduling.services.rounds import run_round

    cluster = create_sandbox(snapshot=parse_snapshot(document(name, nested=nested)), actor="benchmark")
    run_round(cluster.pk)
    client, serial = Client(headers={"Host": "localhost"}), count(1)
    client.force_login(Account.objects.create(username=name, role="admin"))

    def get(page: str) -> None:
        assert client.get(f"/clusters/{name}/{page}").status_code == 200

    def lower() -> None:
        edit(cluster=cluster, changes=[SetGuarantee(f"t{TENANTS - 1}", cpu=next(serial))], actor="benchmark")

    results = {label: measured(partial(get, page)) for label, page in PAGES.items()}
    return results | {"Saving one guarantee": measured(lower)}


def main() -> int:
    with scratch_database():
        flat, tree = run("flat", nested=False), run("tree", nested=True)
    print("| CPU time, queries | Flat | In a tree |\n|---|---|---|")
    for label in flat:
        cells = (f"{seconds * 1000:.0f} ms, {queries}" for seconds, queries in (flat[label], tree[label]))
        print(f"| {label} | {' | '.join(cells)} |")
    return int(any(results[label][0] >= 1 for results in (flat, tree) for label in PAGES))


if __name__ == "__main__":
    sys.exit(main())
