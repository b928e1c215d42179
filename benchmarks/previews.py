"""Previews and remedies on `reclaim`, through HTTP: python -m benchmarks.previews [--many-processes]

It also times pages and rounds while they run, since in one process all of them share the GIL.
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, cycle
from pathlib import Path
from typing import Any

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product, many_processes, one_process
from benchmarks.scenarios import scenario

C = "clusters/reclaim/"
PAGES = ("", "tenants/", "queues/")
SAMPLES = 4
# Seconds. A page or a round that waited for a search would take as long as the search does.
LIMITS = {"Preview": 1.5, "First remedy": 3, "All remedies": 15, "Page": 1, "Round": 2}
Timings = dict[tuple[str, str], list[float]]


def timed(action: Callable[..., object], *arguments: Any) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


class Bench:
    def __init__(self, product: Product) -> None:
        self.product, self.browser, self.serial = product, product.signed_in(), count(1)
        self.snapshot = scenario("reclaim") | {"name": "reclaim"}
        product.api.post("clusters/", json=self.snapshot).raise_for_status()
        product.wait_for_round("reclaim")
        self.pending = product.get(C + "topologies/?state=pending")["results"]

    def proposals(self) -> list[list[dict[str, Any]]]:
        nodes, largest = self.snapshot["supervisors"], self.snapshot["tenants"][-1]["name"]
        rack = [node for node in nodes if node["rack"] == nodes[0]["rack"]]
        return [
            [{"op": "set_guarantee", "tenant": self.pending[-1]["owner"], "cpu": 10**6, "memory": 5 * 10**7}],
            [{"op": "set_guarantee", "tenant": largest, "cpu": 0, "memory": 0}],
            [{"op": "edit_topology", "id": self.pending[0]["id"], "priority": 0}],
            [{"op": "kill", "id": self.product.get(C + "topologies/")["results"][0]["id"]}],
            [{"op": "close_host", "host": node["host"], "as": "drain"} for node in rack],
            [{"op": "remove_supervisor", "id": node["id"]} for node in rack],
        ]

    def fresh(self) -> dict[str, Any]:
        """A change that alters no plan, but defeats the cache."""
        return {"op": "set_guarantee", "tenant": "idle", "cpu": next(self.serial)}

    def preview(self, changes: list[dict[str, Any]]) -> None:
        self.product.api.post(C + "previews/", json={"changes": [*changes, self.fresh()]}).raise_for_status()

    def remedies(self, topology: str) -> tuple[float, float]:
        """Seconds to the first and to the last, asking as often as the page does."""
        started, first = time.perf_counter(), None
        while True:
            found = self.product.get(f"{C}topologies/{topology}/remedies/?wait=0")
            first = first or (time.perf_counter() - started if found["results"] else None)
            if found["complete"]:
                assert first, f"{topology} has no remedy"
                return first, time.perf_counter() - started
            time.sleep(0.5)

    def page(self, path: str) -> None:
        self.browser.get(f"/{C}{path}").raise_for_status()

    def round(self) -> None:
        revision = self.product.api.post(C + "rounds/").json()["revision"]
        wait_for(lambda: self.product.get(C)["planned_revision"] >= revision, "a round")

    def pages_and_rounds(self, during: str) -> Timings:
        pages = [timed(self.page, path) for path in PAGES * SAMPLES]
        return {("Page", during): pages, ("Round", during): [timed(self.round) for _ in range(SAMPLES)]}

    def searches(self) -> Iterator[object]:
        for topology in cycle(self.pending):
            self.product.api.post(C + "changes/", json={"changes": [self.fresh()]}).raise_for_status()
            yield self.remedies(topology["id"])

    def previews(self) -> Iterator[object]:
        for changes in cycle(self.proposals()):
            self.preview(changes)
            yield None


@contextmanager
def meanwhile(work: Iterator[object]) -> Iterator[None]:
    done = threading.Event()
    thread = threading.Thread(target=lambda: any(done.is_set() for _ in work))
    thread.start()
    time.sleep(1)
    try:
        yield
        assert thread.is_alive(), "the load has failed"
    finally:
        done.set()
        thread.join()


def measure(bench: Bench) -> Timings:
    bench.pages_and_rounds("to warm up")
    timings: Timings = {("Preview", ""): [timed(bench.preview, changes) for changes in bench.proposals()]}
    first, last = zip(*(bench.remedies(topology["id"]) for topology in bench.pending), strict=True)
    timings |= {("First remedy", ""): list(first), ("All remedies", ""): list(last)}
    timings["Resilience", ""] = [
        timed(wait_for, lambda: bench.product.get(C + "resilience/")["complete"], "resilience")
    ]
    timings |= bench.pages_and_rounds("when idle")
    with meanwhile(bench.searches()):
        timings |= bench.pages_and_rounds("during a search")
    with meanwhile(bench.previews()):
        timings |= bench.pages_and_rounds("during previews")
    return timings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--many-processes", action="store_true", help="with PostgreSQL and Redis")
    set_up = many_processes if parser.parse_args().many_processes else one_process
    with tempfile.TemporaryDirectory() as folder, set_up(Path(folder)) as product:
        timings = measure(Bench(product))
    print("| Seconds | Runs | Median | Slowest | Limit |\n|---|---|---|---|---|")
    missed = False
    for (what, during), runs in timings.items():
        over = max(runs) > LIMITS.get(what, float("inf"))
        limit = f"{LIMITS.get(what, '')}{', missed' if over else ''}"
        figures = f"{len(runs)} | {statistics.median(runs):.2f} | {max(runs):.2f}"
        print(f"| {f'{what} {during}'.strip()} | {figures} | {limit} |")
        missed |= over
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
