"""20 open dashboards, 5 REST consumers that each ask twice a second, and an edit a second."""

import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

import httpx

from benchmarks.load.measures import Json, p95, small_topology
from benchmarks.rig.product import Product

REFRESH_SECONDS, UNEVENNESS = 2, 0.2  # as static/js/refresh.js
DASHBOARDS = ("", "tenants/", "queues/", "hosts/", "rounds/")
CONSUMED = ("", "tenants/", "topologies/", "supervisors/", "reports/utilization/", "reports/chargeback/")


class Crowd:
    """Somebody also opens a page each second, since a busy server may put off a refresh but not a visit."""

    def __init__(
        self, product: Product, snapshot: Json, browser: httpx.Client, *, submits: bool = False
    ) -> None:
        self.product, self.snapshot, self.browser = product, snapshot, browser
        self.route = f"clusters/{snapshot['name']}/"
        self.pages = [f"/{self.route}{page}" for page in DASHBOARDS]
        self.submits, self.end = submits, 0.0

    def run(self, seconds: float) -> Json:
        paths = [self.pages[number % len(self.pages)] for number in range(20)]
        opened = [self.browser.get(path) for path in paths]
        revision = self.product.get(self.route)["revision"]
        self.end = time.monotonic() + seconds
        with ThreadPoolExecutor(27) as pool:
            dashboards = [pool.submit(self._dashboard, number, page) for number, page in enumerate(opened)]
            consumers = [pool.submit(self._consumer, number) for number in range(5)]
            visitor, editor = pool.submit(self._visitor), pool.submit(self._editor)
        refreshes = [reply for job in dashboards for reply in job.result()]
        drawn = [reply for reply in refreshes if reply.status_code != 204]
        lists = [reply for job in consumers for reply in job.result()]
        return {
            "errors": sum(reply.is_error for reply in refreshes + visitor.result() + lists),
            "pages opened, p95 (s)": _p95_of(visitor.result()),
            "refreshes drawn, p95 (s)": _p95_of(drawn),
            "refreshes asked for": len(refreshes),
            "refreshes drawn": len(drawn),
            "most refreshes in a row that one dashboard missed": max(
                _longest_miss(j.result()) for j in dashboards
            ),
            "REST, p95 (s)": _p95_of(lists),
            "edits": len(editor.result()),
            "longest from an edit to its round (s)": max(self._waits(editor.result(), revision)),
        }

    def _dashboard(self, number: int, page: httpx.Response) -> list[httpx.Response]:
        replies, stamp = [], _stamp(page)
        chance = random.Random(number)
        time.sleep(chance.uniform(0, REFRESH_SECONDS))
        for _ in self._ticks(lambda: REFRESH_SECONDS * chance.uniform(1 - UNEVENNESS, 1 + UNEVENNESS)):
            replies.append(self.browser.get(page.url, headers={"X-Stamp": stamp, "HX-Request": "true"}))
            stamp = _stamp(replies[-1]) or stamp
        return replies

    def _visitor(self) -> list[httpx.Response]:
        time.sleep(0.05)
        # Just off the editor's beat, so that visits meet every stage of an edit and its round.
        return [self.browser.get(self.pages[tick % len(self.pages)]) for tick in self._ticks(lambda: 0.93)]

    def _consumer(self, number: int) -> list[httpx.Response]:
        time.sleep(number / 10)
        routes = (CONSUMED[(number + tick) % len(CONSUMED)] for tick in self._ticks(lambda: 0.5))
        return [self.product.api.get(self.route + route) for route in routes]

    def _editor(self) -> list[datetime]:
        """When each edit was sent. One does not wait for the one before."""
        with ThreadPoolExecutor(30) as pool:
            jobs = [pool.submit(self._edit, number) for number in self._ticks(lambda: 1)]
        return [job.result() for job in jobs]

    def _edit(self, number: int) -> datetime:
        sent, tenant = datetime.now(UTC), self.snapshot["tenants"][number % len(self.snapshot["tenants"])]
        if self.submits:
            topology = small_topology(f"crowd-{number}", tenant["name"])
            reply = self.product.api.post(self.route + "topologies/", json=topology)
        else:
            route = f"{self.route}tenants/{tenant['name']}/guarantee/"
            reply = self.product.api.put(route, json={"cpu": tenant["cpu"] + number + 1})
        reply.raise_for_status()
        return sent

    def _waits(self, edits: list[datetime], revision_before: int) -> Iterator[float]:
        """From the recorded rounds, since polling for them would add to the load."""
        self.product.wait_for_round(self.snapshot["name"])
        rounds: list[Any] = []
        route = self.route + "rounds/"
        while route:
            page = self.product.get(route)
            rounds, route = rounds + page["results"], page["next"]
        for revision, sent in enumerate(edits, start=revision_before + 1):
            planned = min(datetime.fromisoformat(one["at"]) for one in rounds if one["revision"] >= revision)
            yield (planned - sent).total_seconds()

    def _ticks(self, interval: Callable[[], float]) -> Iterator[int]:
        number, due = 0, time.monotonic()
        while time.monotonic() < self.end:
            yield number
            number, due = number + 1, due + interval()
            time.sleep(max(0, due - time.monotonic()))


def _stamp(reply: httpx.Response) -> str:
    found = re.search(rb'data-stamp="([^"]*)"', reply.content)
    return found[1].decode() if found else ""


def _p95_of(replies: list[httpx.Response]) -> float:
    return p95([reply.elapsed.total_seconds() for reply in replies])


def _longest_miss(refreshes: list[httpx.Response]) -> int:
    drawn = [index for index, reply in enumerate(refreshes) if reply.status_code != 204]
    return max(later - earlier - 1 for earlier, later in pairwise([-1, *drawn, len(refreshes)]))
