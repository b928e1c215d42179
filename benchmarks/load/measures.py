import json
import math
import random
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from benchmarks.load.routes import cluster_paths
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product

Json = dict[str, Any]
REFRESH_SECONDS = 2  # as static/js/refresh.js
DASHBOARDS = ("", "tenants/", "queues/", "hosts/", "rounds/")
CONSUMED = ("", "tenants/", "topologies/", "supervisors/", "reports/utilization/", "reports/chargeback/")


def p95(seconds: list[float]) -> float:
    return sorted(seconds)[math.ceil(len(seconds) * 0.95) - 1]


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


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
        components = [{"id": "read", "executors": 4}, {"id": "count", "executors": 16, "inputs": ["read"]}]
        topology = {
            "id": f"submitted-{number}",
            "owner": self.snapshot["tenants"][0]["name"],
            "components": components,
        }

        def submit() -> None:
            url = (
                self.product.api.post(self.route + "topologies/", json=topology)
                .raise_for_status()
                .json()["url"]
            )
            wait_for(lambda: self.product.get(url)["state"] == "running", "the topology", pause=0.02)

        return timed(submit)

    def each_page(self, repeats: int) -> dict[str, float]:
        """The p95 of each page and list, for the largest topology and its tenant."""
        largest = max(self.snapshot["topologies"], key=lambda t: sum(c["executors"] for c in t["components"]))
        node = self.snapshot["supervisors"][0]
        names = {"cluster": self.name, "topology": largest["id"], "tenant": largest["owner"]}
        found = {}
        for path in cluster_paths(names | {"host": node["host"], "supervisor": node["id"]}):
            first = self.browser.get(path)
            assert first.status_code < 500, path
            if first.is_success:
                found[path] = p95([timed(lambda path=path: self.browser.get(path)) for _ in range(repeats)])
        return found

    def crowd(self, seconds: float) -> Json:
        """20 open dashboards, 5 REST consumers that each ask twice a second, and an edit a second."""
        wait_for(lambda: self.product.get(self.route + "resilience/")["complete"], "the search to end")
        end = time.monotonic() + seconds
        with ThreadPoolExecutor(26) as pool:
            pages = [pool.submit(self._dashboard, n, end) for n in range(20)]
            lists = [pool.submit(self._consumer, n, end) for n in range(5)]
            waits = pool.submit(self._editor, end).result()
        page_replies, list_replies = ([r for job in jobs for r in job.result()] for jobs in (pages, lists))
        drawn = [reply.elapsed.total_seconds() for reply in page_replies if reply.status_code != 204]
        return {
            "pages drawn": len(drawn),
            "errors": sum(reply.is_error for reply in page_replies + list_replies),
            "pages p95": p95(drawn),
            "REST p95": p95([reply.elapsed.total_seconds() for reply in list_replies]),
            "edits": len(waits),
            "longest from an edit to its round": max(waits),
        }

    def _dashboard(self, number: int, end: float) -> list[httpx.Response]:
        replies, stamp = [], "none"
        path = f"/{self.route}{DASHBOARDS[number % len(DASHBOARDS)]}"
        time.sleep(random.Random(number).uniform(0, REFRESH_SECONDS))
        with self.product.client(cookies=self.browser.cookies) as client:
            for _ in _ticks(REFRESH_SECONDS, end):
                replies.append(client.get(path, headers={"X-Stamp": stamp, "HX-Request": "true"}))
                stamp = "".join(re.findall(r'data-stamp="([^"]*)"', replies[-1].text)) or stamp
        return replies

    def _consumer(self, number: int, end: float) -> list[httpx.Response]:
        time.sleep(number / 10)
        routes = (CONSUMED[(number + tick) % len(CONSUMED)] for tick in _ticks(0.5, end))
        return [self.product.api.get(self.route + route) for route in routes]

    def _editor(self, end: float) -> list[float]:
        def edit(number: int) -> None:
            tenant = self.snapshot["tenants"][number % len(self.snapshot["tenants"])]
            route = f"{self.route}tenants/{tenant['name']}/guarantee/"
            self.product.api.put(route, json={"cpu": tenant["cpu"] + number + 1}).raise_for_status()
            self.product.wait_for_round(self.name, pause=0.2)

        with ThreadPoolExecutor(30) as pool:
            jobs = [pool.submit(timed, lambda number=number: edit(number)) for number in _ticks(1, end)]
        return [job.result() for job in jobs]


def _ticks(interval: float, end: float) -> Any:
    number, start = 0, time.monotonic()
    while time.monotonic() < end:
        yield number
        number += 1
        time.sleep(max(0, start + number * interval - time.monotonic()))
