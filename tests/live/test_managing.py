"""The plug-in in a real Nimbus: from observed to managed, through an outage, and back."""

import pytest

from benchmarks import plugin
from benchmarks.rig.product import one_process
from tests.live.harness.storm import LiveStorm

pytestmark = pytest.mark.live

POOLS = {"resource.aware.scheduler.user.pools": {"ana": {"cpu": 200.0, "memory": 4096.0}}}
# With its acker this is 94 CPU, so each of the three hosts holds one, and has room for SMALL.
LARGE = [{"id": "read", "cpu": 44}, {"id": "count", "executors": 2, "cpu": 20, "inputs": ["read"]}]
SMALL = {"components": [{"id": "read", "cpu": 5}], "conf": {"topology.acker.executors": 0}}
# It never fits. Storm gives it four ackers only if it takes the scheduler for resource-aware.
WIDE = [{"id": "read", "executors": 9, "cpu": 1000, "on_heap": 256}]
OURS = "Fairweather: running"


class Operator:
    def __init__(self, storm, api):
        self.storm, self.api = storm, api

    def call(self, method, route, **body):
        response = self.api.request(method, f"clusters/storm/{route}", json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def poll(self, route):
        return self.api.get(f"clusters/storm/{route}").raise_for_status().json()

    def switch(self, mode):
        self.storm.wait_for(
            lambda: self.api.put("clusters/storm/mode/", json={"mode": mode}).raise_for_status(),
            f"{mode} mode",
        )

    def wait_rounds(self, count):
        seen = set()
        self.storm.wait_for(
            lambda: seen.add(self.poll("mode/")["last_exchange"]["at"]) or len(seen) > count,
            f"{count} rounds",
        )

    def says(self, name):
        return self.storm.topologies()[name]["schedulerInfo"] or ""

    def wait_until_it_says(self, name, words):
        self.storm.wait_for(lambda: words in self.says(name), f"{name} to say {words!r}")

    def placed_by_storm(self, name):
        """The status cannot tell: our next round overwrites it, whoever placed the topology."""
        return f"STATUS - {self.storm.topologies()[name]['id']} Running" in self.storm.log("nimbus")

    def worker(self, name):
        [worker] = self.storm.get(f"topology/{self.storm.topologies()[name]['id']}")["workers"]
        return worker

    def settled(self, *names):
        """Waits until just these run, as Nimbus and as processes. Returns each one's process id."""

        def pids():
            if self.storm.running() != set(names):
                return None
            ports, alive = {name: self.worker(name)["port"] for name in names}, self.storm.worker_pids()
            return alive.keys() == set(ports.values()) and {name: alive[port] for name, port in ports.items()}

        return self.storm.wait_for(pids, f"the workers of {names}")

    def wait_until_recorded(self, *names):
        self.storm.wait_for(
            lambda: {t["name"] for t in self.poll("topologies/?state=running")["results"]} == set(names),
            f"the server to show {names}",
        )

    def ackers_of_a_wide_topology(self):
        key = self.storm.submit("wide", owner="ana", components=WIDE)
        count = self.storm.get(f"topology/{key}")["configuration"]["topology.acker.executors"]
        self.storm.kill("wide")
        return count

    def owners(self):
        rows = self.storm.get("owner-resources")["owners"]
        return {row["owner"]: (row["cpuGuarantee"], row["totalCpuUsage"]) for row in rows}


def test_a_cluster_is_taken_over_scheduled_and_handed_back(tmp_path):
    with (
        LiveStorm(tmp_path / "storm", supervisors=3, nimbus_conf=POOLS) as storm,
        one_process(tmp_path / "fairweather", "--storm", storm.url) as product,
    ):
        operator = Operator(storm, product.api)
        install_the_plugin(operator, storm, product.url, tmp_path / "token")
        take_over_by_way_of_shadow(operator, storm)
        evict_a_borrower(operator, storm)
        drained = drain_a_host(operator, storm)
        free_a_slot(operator, storm)
        idle(operator, storm)

        product.processes["serve"].kill()
        pids = schedule_without_the_server(operator, storm, drained)
        product.processes["serve"].start()

        come_back(operator, storm, pids)
        outlive_a_supervisor(operator, storm)
        hand_back(operator, storm)


def install_the_plugin(operator, storm, url, token_file):
    storm.submit("first", owner="ana", priority=0, components=LARGE)
    ackers = operator.ackers_of_a_wide_topology()
    pids = operator.settled("first")
    operator.wait_until_recorded("first")

    token_file.write_text(operator.call("POST", "exchange/tokens/", name="nimbus")["token"])
    storm.nimbus_jars.append(plugin.JAR)
    storm.nimbus_conf |= {
        "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
        "fairweather.url": url,
        "fairweather.cluster": "storm",
        "fairweather.token.file": str(token_file),
        "fairweather.timeout.secs": 60,  # a busy machine must not cause a fallback
        "fairweather.backoff.max.secs": 1,
    }
    storm.restart_nimbus()

    assert operator.ackers_of_a_wide_topology() == ackers == 4
    assert operator.settled("first") == pids


def take_over_by_way_of_shadow(operator, storm):
    operator.switch("shadow")
    storm.submit("second", owner="ana", priority=1, components=LARGE)
    pids = operator.settled("first", "second")
    assert operator.says("second").startswith("Running - Fully Scheduled by DefaultResourceAwareStrategy")
    operator.wait_until_recorded("first", "second")
    owners = operator.owners()

    operator.switch("managed")
    operator.call("PUT", "brake/", share=1)  # one worker is a third of this cluster
    operator.wait_until_it_says("second", OURS)
    assert operator.owners() == owners == {"ana": (200, 188)}

    storm.submit("borrower", owner="ana", priority=2, components=LARGE)
    assert operator.settled("first", "second", "borrower").items() > pids.items()
    assert operator.says("borrower") == OURS
    assert operator.placed_by_storm("second")
    assert not operator.placed_by_storm("borrower")


def evict_a_borrower(operator, storm):
    pids = operator.settled("first", "second", "borrower")
    borrower = storm.topologies()["borrower"]["id"]
    owed = storm.submit("owed", owner="bo", components=LARGE)
    operator.wait_until_it_says("owed", "Fairweather: pending. ")
    reason = storm.wait_for(
        lambda: next((t["reason"] for t in operator.poll("topologies/?owner=bo")["results"]), None),
        "a reason",
    )
    assert operator.says("owed").endswith(reason)

    operator.call("PUT", "tenants/bo/guarantee/", cpu=100, memory=1024)

    operator.wait_until_recorded("first", "second", "owed")
    storm.wait_for(lambda: pids["borrower"] not in storm.worker_pids().values(), "the borrower to stop")
    after = operator.settled("first", "second", "owed")
    assert (after["first"], after["second"]) == (pids["first"], pids["second"])
    assert operator.owners()["bo"] == (100, 94)
    events = [event for round in operator.poll("rounds/")["results"] for event in round["events"]]
    assert [(e["topology"], e["for"]) for e in events if e["kind"] == "evicted"] == [(borrower, owed)]


def drain_a_host(operator, storm):
    storm.kill("borrower")
    storm.kill("second")
    pids = operator.settled("first", "owed")
    host = operator.worker("first")["host"]

    operator.call("POST", "drains/", host=host, reason="new disk")

    storm.wait_for(lambda: operator.worker("first")["host"] != host, "first to move")
    assert operator.settled("first", "owed")["owed"] == pids["owed"]
    return host


def free_a_slot(operator, storm):
    pids, worker = operator.settled("first", "owed"), operator.worker("owed")
    change = {"op": "free_slot", "supervisor": worker["supervisorId"], "port": worker["port"]}

    operator.call("POST", "changes/", changes=[change])

    storm.wait_for(lambda: pids["owed"] not in storm.worker_pids().values(), "the worker to stop")
    assert operator.settled("first", "owed")["first"] == pids["first"]


def idle(operator, storm):
    pids = operator.settled("first", "owed")
    for name in pids:
        storm.wait_for(lambda name=name: operator.worker(name)["uptimeSeconds"], f"{name}'s heartbeat")
    assignments = storm.log("nimbus").count("Setting new assignment")

    operator.wait_rounds(10)

    assert operator.settled("first", "owed") == pids
    assert storm.log("nimbus").count("Setting new assignment") == assignments > 0


def schedule_without_the_server(operator, storm, drained):
    pids = operator.settled("first", "owed")
    operator.wait_until_it_says("first", "fell back to Storm's scheduler: cannot reach the server")
    storm.restart_nimbus()

    storm.submit("late", owner="cy", **SMALL)
    # It outranks `owed`, and fits only in its place or on the drained host.
    storm.submit("urgent", owner="bo", priority=0, components=LARGE)
    operator.wait_until_it_says("urgent", "the fallback evicts nobody")
    storm.kill("urgent")

    after = operator.settled("first", "owed", "late")
    assert after.items() > pids.items()
    assert operator.placed_by_storm("late")
    assert operator.worker("late")["host"] != drained
    assert operator.owners()["bo"] == (100, 94)
    return after


def come_back(operator, storm, pids):
    operator.wait_until_it_says("late", OURS)
    operator.wait_until_recorded("first", "owed", "late")
    operator.wait_rounds(3)

    assert operator.settled("first", "owed", "late") == pids
    storm.wait_for(lambda: not operator.poll("")["fallback_cause"], "the fallback to end")
    assert {"start_fallback", "end_fallback"} <= {
        entry["action"] for entry in operator.poll("audit/")["results"]
    }


def outlive_a_supervisor(operator, storm):
    worker = operator.worker("owed")
    storm.stop(f"supervisor-{int(worker['host'].rpartition('.')[2]) - 1}", politely=True)

    storm.wait_for(lambda: worker["host"] in operator.poll("snapshot/")["suspect"], "its host to be suspect")
    operator.wait_rounds(2)
    assert operator.says("owed") == OURS
    assert operator.worker("owed")["port"] == worker["port"]


def hand_back(operator, storm):
    operator.switch("observed")

    operator.wait_until_it_says("first", "Fully Scheduled")
    assert storm.running() == {"first", "owed", "late"}
    assert operator.owners()["bo"][0] == "N/A"
