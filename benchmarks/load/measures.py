import json
import math
import time
from collections.abc import Callable
from typing import Any

from benchmarks.load.routes import cluster_paths
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product

Json = dict[str, Any]


def p95(seconds: list[float]) -> float:
    return sorted(seconds)[math.ceil(len(seconds) * 0.95) - 1]


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def small_topology(name: str, owner: str) -> Json:
    components = [{"id": "read", "executors": 4}, {"id": "count", "executors": 16, "inputs": ["read"]}]
    return {"id": name, "owner": owner, "components": components}


class Measures:
    def __init__(self, product: Product, snapshot: Json) -> None:
        self.product, self.snapshot, self.name = product, snapshot, snapshot["name"]
        self.route = f"clusters/{self.name}/"
        self.browser = product.signed_in()

    def import_to_running(self) -> float:
        body, api = json.dumps(self.snapshot), self.product.api

        def load() -> None:
            api.post(
                "clusters/", content=body, headers={"Content-Type": "application/json"}
            ).raise_for_status()
            assert self.product.wait_for_round(self.name)["totals"]["running"] == len(
                self.snapshot["topologies"]
            )

        return timed(load)

    def submit_to_running(self, number: int) -> float:
        topology = small_topology(f"submitted-{number}", self.snapshot["tenants"][0]["name"])

        def submit() -> None:
            url = (
                self.product.api.post(self.route + "topologies/", json=topology)
                .raise_for_status()
                .json()["url"]
            )
            wait_for(lambda: self.product.get(url)["state"] == "running", "the topology", pause=0.02)

        return timed(submit)

    def each_page(self, repeats: int) -> dict[str, list[float]]:
        """The times of each page and list, the cold first too, for the largest topology and its tenant."""
        largest = max(self.snapshot["topologies"], key=lambda t: sum(c["executors"] for c in t["components"]))
        node = self.snapshot["supervisors"][0]
        names = {"cluster": self.name, "topology": largest["id"], "tenant": largest["owner"]}
        found = {}
        for path in cluster_paths(names | {"host": node["host"], "supervisor": node["id"]}):
            replies = [self.browser.get(path)]
            assert replies[0].status_code < 500, path
            if replies[0].is_success:
                replies += [self.browser.get(path) for _ in range(repeats - 1)]
                found[path] = [sum(r.elapsed.total_seconds() for r in (*one.history, one)) for one in replies]
        return found
