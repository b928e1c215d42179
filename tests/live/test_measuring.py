"""A real topology is measured, first through the UI and then by the reporter, and takes the advice."""

import json
import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.rig.product import one_process
from tests.live.harness import conf
from tests.live.harness.reporting import SYSTEM_REPORTERS, Reporting
from tests.live.harness.storm import LiveStorm
from tests.support.needs import ROOT

pytestmark = pytest.mark.live

RATE, HELD_MB = 20, 100
# With its acker it asks for 180 of the host's 200. `hold` fills a worker, which so holds nothing else.
CLICKS = [
    {"id": "read", "cpu": 20, "rate": RATE},
    {"id": "burn", "cpu": 50, "tasks": 3, "inputs": ["read"], "work": {"burn_ms": 5}},
    {"id": "sleep", "cpu": 25, "executors": 2, "inputs": ["burn"], "work": {"sleep_ms": 15}},
    {"id": "hold", "cpu": 50, "on_heap": 700, "inputs": ["sleep"], "work": {"hold_mb": HELD_MB}},
]
# As in a real cluster, a worker gets the heap that its executors ask for.
REAL_HEAP = {"topology.worker.childopts": "-Xmx%HEAP-MEM%m -Xmn8m", "topology.acker.executors": 1}
QUEUED = {"components": [{"id": "read", "cpu": 40}], "conf": {"topology.acker.executors": 0}}


class Clicks:
    """The topology, as Storm and the server show it."""

    def __init__(self, storm, product):
        self.storm, self.product = storm, product
        self.id = storm.submit(
            "clicks", owner="ana", priority=0, components=CLICKS, conf=conf.BRISK | REAL_HEAP
        )

    def get(self, route):
        return self.product.get(f"clusters/storm/{route}")

    def graph(self):
        """Its components by id, and the tuples a second into each bolt."""
        graph = self.get(f"topologies/{self.id}/graph/")
        traffic = {(s["source"], s["target"]): s["tuples_per_second"] for s in graph["streams"]}
        into = {bolt["id"]: traffic.get((bolt["inputs"][0], bolt["id"])) for bolt in CLICKS[1:]}
        return {component["id"]: component for component in graph["components"]}, into

    def samples(self):
        """The latest of each worker, once all have figures."""
        found = []
        for worker in self.storm.get(f"topology/{self.id}")["workers"]:
            file = self.storm.home / f"logs/workers-artifacts/{self.id}/{worker['port']}/fairweather.json"
            if not file.exists() or "heap" not in (sample := json.loads(file.read_text())[-1]):
                return None
            found.append(sample | {"supervisor": worker["supervisorId"], "port": worker["port"]})
        return found

    def runs_files_since(self, moment):
        """After a rebalance Storm restarts workers again, when the supervisor fetches the changed files."""
        folder = self.storm.home / "supervisor-0/supervisor/stormdist" / self.id
        with suppress(FileNotFoundError):  # while one is being replaced
            fetched = [(folder / name).stat().st_mtime for name in ("stormcode.ser", "stormconf.ser")]
            starts = [datetime.fromisoformat(s["started_at"]).timestamp() for s in self.samples() or []]
            return bool(starts) and moment < min(fetched) and max(fetched) < min(starts)
        return False

    def is_reported(self, name="clicks"):
        key = self.storm.topologies()[name]["id"]
        rows = self.get("measurements/topologies/")["results"]
        return any(row["name"] == key and row["reporting"] == row["workers"] for row in rows)


def test_a_topology_is_measured_and_right_sized_and_a_waiting_one_starts(tmp_path):
    with one_process(tmp_path / "fairweather", "--storm", LiveStorm.url) as product:
        reporting = Reporting(product)
        reporters = reporting.conf.pop(SYSTEM_REPORTERS)
        host = {"supervisor.cpu.capacity": 200.0}
        with LiveStorm(tmp_path / "storm", supervisors=[host], reporting=reporting) as storm:
            clicks = Clicks(storm, product)
            reporting.connect()
            see_it_through_the_ui(storm, clicks)
            install_the_reporter(storm, clicks, reporters)
            samples = tell_the_bolts_apart(storm, clicks)
            take_the_advice(storm, clicks, samples)
            lose_the_server(storm, clicks, product)


def see_it_through_the_ui(storm, clicks):
    storm.wait_for_acks("clicks")
    storm.wait_for(lambda: all(clicks.graph()[1].values()), "traffic from the UI")

    components, traffic = clicks.graph()
    assert all(0 < rate < 1.5 * RATE for rate in traffic.values()), traffic
    assert components["sleep"]["busy"] > 0
    assert {component["cpu"] for component in components.values()} == {None}
    now = clicks.get("measurements/")["now"]
    assert (now["workers"], now["cpu"], now["heap"]) == (2, None, None)


def install_the_reporter(storm, clicks, reporters):
    storm.nimbus_conf[SYSTEM_REPORTERS] = reporters
    storm.restart_nimbus()
    [line] = re.findall(r"^storm rebalance .*Reporter.*", (ROOT / "docs/reporter.md").read_text(), re.M)
    period = f'"period.secs":{reporters[0]["period.secs"]},"class"'
    storm.shell(line.replace('"class"', period))
    storm.wait_for(clicks.is_reported, "every worker to report")


def tell_the_bolts_apart(storm, clicks):
    storm.wait_for_acks("clicks", 15 * RATE)
    samples = storm.wait_for(clicks.samples, "a collection in every worker")
    storm.wait_for(
        lambda: all(RATE / 2 < rate < 1.5 * RATE for rate in clicks.graph()[1].values()), "the spout's rate"
    )

    components, _ = clicks.graph()
    burn, sleep, hold = (components[name] for name in ("burn", "sleep", "hold"))
    assert burn["cpu"] > 2 * max(sleep["cpu"], hold["cpu"]), components
    assert 100 * sleep["busy"] * sleep["executors"] > 3 * sleep["cpu"], components

    [holder], [others] = ([s for s in samples if ("hold" in s["components"]) == has] for has in (True, False))
    assert holder["heap"] > HELD_MB > 2 * others["heap"]
    assert others["components"]["burn"]["tasks"] == 3
    return samples


def take_the_advice(storm, clicks, samples):
    queued = storm.submit("queued", owner="ana", **QUEUED)
    storm.wait_for(lambda: storm.topologies()["queued"]["schedulerInfo"], "Nimbus to try the second topology")
    storm.wait_for(lambda: clicks.get(f"topologies/{queued}/")["state"] == "pending", "it to show as waiting")
    early = clicks.get(f"topologies/{clicks.id}/sizing/")
    assert (early["changes"], early["command"], bool(early["waiting_for"])) == ([], None, True)

    post_as_a_days_history(clicks, samples)
    advice = storm.wait_for(
        lambda: (found := clicks.get(f"topologies/{clicks.id}/sizing/"))["changes"] and found, "advice"
    )
    [change] = advice["changes"]
    advised = figures(change["components"])
    assert advised["burn"][1] > max(advised["sleep"][1], advised["hold"][1]), advice
    assert 700 > advised["hold"][2] > HELD_MB > advised["burn"][2], advice
    assert storm.running() == {"clicks"}
    commanded_at = time.time()

    storm.shell(advice["command"])

    storm.wait_for(lambda: storm.running() == {"clicks", "queued"}, "the waiting topology to start")
    storm.wait_for(lambda: clicks.runs_files_since(commanded_at), "the workers to restart for the last time")
    storm.wait_for_acks("clicks", 5 * RATE)
    storm.wait_for(lambda: requests_in_storm(storm, clicks) == advised, f"Storm to show {advised}")
    storm.wait_for(lambda: clicks.is_reported("queued"), "the new topology to report by itself")


def post_as_a_days_history(clicks, samples):
    """Advice needs a day, so the workers' own latest figures are repeated over the one before."""
    ends = [datetime.now(UTC) - timedelta(minutes=30 + 5 * step) for step in range(26 * 12)]
    kept = ("supervisor", "port", "cpu", "heap", "components")
    history = [
        {field: sample[field] for field in kept}
        | {"topology": "clicks", "at": at.isoformat(), "seconds": 300}
        for at in ends
        for sample in samples
    ]
    clicks.product.api.post("clusters/storm/measurements/", json={"samples": history}).raise_for_status()


def figures(components):
    """Executors, CPU and heap by id. The format leaves out a default."""
    ours = {component["id"] for component in CLICKS}
    return {
        c["id"]: (c["executors"], c.get("cpu", 10), c.get("on_heap", 128))
        for c in components
        if c["id"] in ours
    }


def requests_in_storm(storm, clicks):
    page = storm.get(f"topology/{clicks.id}")
    return {
        row.get("spoutId") or row["boltId"]: (
            row["executors"],
            row["requestedCpu"],
            row["requestedMemOnHeap"],
        )
        for row in page["spouts"] + page["bolts"]
        if not row.get("boltId", "").startswith("__")
    }


def lose_the_server(storm, clicks, product):
    def logged(words):
        return storm.log("supervisor-0").count(words)

    pids, failures = storm.worker_pids(), logged("Keeping measurements for later: cannot reach")
    product.processes["serve"].kill()
    storm.wait_for(
        lambda: logged("Keeping measurements for later: cannot reach") > failures, "the relay to fail"
    )
    storm.wait_for_acks("clicks", 10 * RATE)
    assert storm.worker_pids() == pids

    recoveries = logged("The server is taking measurements")
    product.processes["serve"].start()
    storm.wait_for(lambda: logged("The server is taking measurements") > recoveries, "the relay to catch up")
    assert storm.worker_pids() == pids
    assert not logged("WARN Loop")  # the reporter's failures: the supervisor's log has its workers' too
    assert not logged("Dropping samples")
