"""Checks the rules of guarantees and limits in generated clusters, and times a large tree of tenants.

Exits 1 if a plan has a fault, a second round changes anything, or the tree is too slow. Doubts are listed.
"""

import argparse
import sys
from collections import Counter
from math import inf
from random import Random
from time import process_time

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks import targets
from benchmarks.checker.check_plan import check
from benchmarks.crowded import Json, crowded, planned

TENANTS = 5000


def problems(snapshot: Json, result: Json) -> tuple[list[str], list[str]]:
    """The faults and the doubts."""
    faults, figures = check(snapshot, result)
    settled = planned(snapshot | {"workers": result["workers"]})["workers"] == result["workers"]
    return faults + ["a second round changes it"] * (not settled), figures.get("doubts", [])


def check_clusters(first: int, count: int) -> bool:
    seen: Counter[str] = Counter()
    for seed in range(first, first + count):
        snapshot = crowded(seed, nested=bool(seed % 2))
        result = planned(snapshot)
        codes = {outcome.get("code") for outcome in result["topologies"].values()}
        faults, doubts = problems(snapshot, result)
        seen.update(evicting=bool(result["evictions"]), limited="over_limit" in codes)
        seen.update(failed=bool(faults), doubted=bool(doubts))
        if found := faults + [f"doubt: {doubt}" for doubt in doubts]:
            print(f"seed {seed}: {'; '.join(found)}", flush=True)
    print(
        f"{count:,} clusters, every other one nested: {seen['failed']:,} failed, "
        f"and {seen['doubted']:,} had a doubt. "
        f"{seen['evicting']:,} had an eviction, and in {seen['limited']:,} a limit held work back."
    )
    return not seen["failed"]


def many_tenants(children: int, load: float) -> Json:
    """Each has one topology, and they ask for `load` times the cluster. With 0 `children` they are flat."""
    random = Random(0)
    cores = [random.randint(1, 3) for _ in range(TENANTS)]
    tenants: list[Json] = [{"name": f"t{n}", "cpu": 150, "memory": 1024} for n in range(TENANTS)]
    for n in reversed(range(children, TENANTS if children else 0)):
        parent = tenants[n // children - 1]
        tenants[n]["parent"] = parent["name"]
        parent |= {resource: parent[resource] + tenants[n][resource] for resource in ("cpu", "memory")}
    node = {"ports": list(range(6700, 6732)), "cpu": 3200, "memory": 65536}
    return {
        "format": 1,
        "name": "tenants",
        "supervisors": [node | {"id": f"n{n}", "host": f"n{n}"} for n in range(int(sum(cores) / 32 / load))],
        "tenants": tenants,
        "topologies": [
            {"id": f"w{n}", "owner": f"t{n}", "components": [{"id": "s", "executors": count, "cpu": 100}]}
            for n, count in enumerate(cores)
        ],
    }


def cpu_seconds(snapshot: Json) -> float:
    parsed, least = parse_snapshot(snapshot), inf
    for _ in range(2):
        started = process_time()
        plan(parsed)
        least = min(least, process_time() - started)
    return least


def time_trees() -> bool:
    passed = True
    for load in (0.8, 1.2):
        flat = cpu_seconds(many_tenants(0, load))
        for children, levels in (70, 3), (3, 8):
            nested = cpu_seconds(many_tenants(children, load))
            passed &= nested <= targets.TREE_SLOWDOWN * flat
            print(
                f"{TENANTS:,} tenants that ask for {load:.0%} of the cluster: {flat:.2f} CPU seconds flat, "
                f"{nested:.2f} on {levels} levels ({nested / flat:.2f}×)",
                flush=True,
            )
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rules", description=__doc__)
    parser.add_argument("--only", choices=["clusters", "tree"])
    parser.add_argument("--clusters", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help="of the first cluster")
    options = parser.parse_args()
    results = [
        options.only == "tree" or check_clusters(options.seed, options.clusters),
        options.only == "clusters" or time_trees(),
    ]
    sys.exit(not all(results))
