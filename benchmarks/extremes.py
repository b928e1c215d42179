"""Times the planner on the most awkward snapshots that the format's limits allow."""

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from time import process_time
from typing import Any

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks.scheduling import peak_megabytes

Json = dict[str, Any]


def nodes(count: int, ports: int = 4, **fields: Any) -> list[Json]:
    base = {"ports": list(range(1, ports + 1)), "cpu": 400, "memory": 4096} | fields
    return [{"id": f"n{n}", "host": f"h{n}", "rack": f"r{n // 50}"} | base for n in range(count)]


def simple(name: str, executors: int, owner: str = "ana", priority: int = 29, **needs: Any) -> Json:
    components = [{"id": "s", "executors": executors} | needs]
    return {"id": name, "owner": owner, "priority": priority, "components": components}


def mesh(components: int, executors: int, inputs: int) -> Json:
    def component(c: int) -> Json:
        sources = [f"c{source}" for source in range(max(0, c - inputs), c)]
        return {
            "id": f"c{c}",
            "executors": executors,
            "cpu": 1 + c % 7,
            "on_heap": 8 + c % 13,
            "inputs": sources,
        }

    return {"id": "mesh", "owner": "ana", "components": [component(c) for c in range(components)]}


def occupied(count: int) -> Json:
    """Every supervisor is filled by a topology of its own."""
    return {
        "supervisors": nodes(count),
        "topologies": [simple(f"old{n}", 4, cpu=100) for n in range(count)],
        "workers": [
            {"topology": f"old{n}", "supervisor": f"n{n}", "port": 1, "executors": {"s": 4}}
            for n in range(count)
        ],
    }


def with_arrivals(snapshot: Json, count: int, **fields: Any) -> Json:
    return snapshot | {
        "topologies": snapshot["topologies"] + [simple(f"new{n}", **fields) for n in range(count)]
    }


def uneven(count: int) -> list[Json]:
    return [node | {"cpu": 400 + n % 997} for n, node in enumerate(nodes(count, 8))]


def awkward_pair(name: str) -> Json:
    """Either component has room, and so has their sum, but no supervisor holds one of each."""
    components = [
        {"id": "a", "executors": 60, "cpu": 250},
        {"id": "b", "executors": 60, "cpu": 1, "off_heap": 3900},
    ]
    return {"id": name, "owner": "ana", "components": components}


EXTREMES: dict[str, Callable[[], Json]] = {
    "free-executors": lambda: {
        "supervisors": nodes(2),
        "topologies": [simple("t", 2_000_000, cpu=0, on_heap=0)],
    },
    "most-executors": lambda: {"supervisors": nodes(100_000), "topologies": [simple("t", 2_000_000)]},
    "most-components": lambda: {"supervisors": nodes(30_000), "topologies": [mesh(1000, 2000, 3)]},
    "most-streams": lambda: {"supervisors": nodes(2000), "topologies": [mesh(1000, 20, 1000)]},
    "unlike-supervisors": lambda: {"supervisors": uneven(20_000), "topologies": [mesh(1000, 2000, 3)]},
    "most-topologies": lambda: {
        "supervisors": nodes(100_000),
        "topologies": [simple(f"t{n}", 10, owner=f"o{n}") for n in range(20_000)],
    },
    "none-can-fit": lambda: with_arrivals(occupied(5000), 15_000, executors=4, cpu=100, priority=30),
    "none-ever-fits": lambda: with_arrivals(
        {"supervisors": nodes(100_000), "topologies": []}, 20_000, executors=1, cpu=500
    ),
    "none-alike": lambda: {
        "supervisors": nodes(100_000),
        "topologies": [simple(f"t{n}", 1, cpu=500 + n) for n in range(2000)],
    },
    "none-packs": lambda: {
        "supervisors": nodes(100, memory=4100),
        "topologies": [awkward_pair(f"t{n}") for n in range(10_000)],
    },
    "all-evicted": lambda: with_arrivals(occupied(5000), 5000, executors=4, cpu=100, priority=0),
    "largest-amounts": lambda: {
        "supervisors": nodes(1000, cpu=1e8, memory=1e8),
        "topologies": [simple(f"t{n}", 1_000_000 - n, cpu=1e8, on_heap=0, off_heap=1e8) for n in range(2)],
    },
    "most-resources": lambda: {
        "settings": {"priority_strategy": "generic"},
        "supervisors": [node | {"resources": {node["id"]: 1}} for node in nodes(10_000)],
        "topologies": [simple(f"t{n}", 1, owner=f"o{n}", resources={f"n{n}": 1}) for n in range(10_000)],
    },
    "most-drains": lambda: (
        occupied(10_000) | {"supervisors": nodes(20_000), "draining": [f"h{n}" for n in range(10_000)]}
    ),
    "most-slots": lambda: {
        "scheduler": "multitenant",
        "supervisors": nodes(100_000),
        "tenants": [{"name": "ana", "isolated_nodes": 50_000}],
        "topologies": [simple(f"t{n}", 100, ("ana", "bo")[n % 2]) | {"workers": 20} for n in range(20_000)],
    },
}


def measure(name: str) -> str:
    snapshot = parse_snapshot({"format": 1, "name": name} | EXTREMES[name]())
    started = process_time()
    result = plan(snapshot)
    seconds = process_time() - started
    states = Counter(outcome.state for outcome in result.topologies.values())
    running = f"{states['running']:,} of {states.total():,}"
    return f"| {name} | {seconds:.2f} | {peak_megabytes()} | {running} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.extremes", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(EXTREMES)}; by default all")
    names = parser.parse_args().names or list(EXTREMES)
    if unknown := set(names) - set(EXTREMES):
        parser.error(f"there is no snapshot {min(unknown)}")
    print("| Snapshot | CPU seconds | Peak MB | Running |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, names):
            print(line, flush=True)
