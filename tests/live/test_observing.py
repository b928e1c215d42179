"""`serve --storm` beside a real Storm."""

import shlex

import msgspec
import pytest
import yaml

from apps.engine.changes import EditTopology
from apps.engine.validation import parse_snapshot
from apps.storm.observe.steps import storm_steps
from benchmarks.rig.product import one_process
from tests.live import two_owners
from tests.live.harness.storm import LiveStorm
from tests.live.recording import record
from tests.live.two_owners import AD_HOC

pytestmark = pytest.mark.live


class Observer:
    def __init__(self, storm, api):
        self.storm, self.api = storm, api
        storm.wait_for(lambda: self.get("storm/")["seen_at"], "the first poll")
        self.put("storm/", ui_url=storm.url, interval=1)

    def get(self, route):
        return self.api.get(f"clusters/storm/{route}").raise_for_status().json()

    def put(self, route, **body):
        return self.api.put(f"clusters/storm/{route}", json=body).raise_for_status().json()

    def named(self, route):
        return {row["name"]: row for row in self.get(route)["results"]}

    def states(self):
        return {name: row["state"] for name, row in self.named("topologies/").items()}

    def events(self, kind):
        rounds = self.get("rounds/")["results"]
        return {event["topology"] for entry in rounds for event in entry["events"] if event["kind"] == kind}

    def figures(self):
        def demand(row):
            return [row[kind][resource] for kind in ("requested", "used") for resource in ("cpu", "memory")]

        return {
            "tenants": {
                n: [*demand(row), *row["guarantee"].values()] for n, row in self.named("tenants/").items()
            },
            "topologies": {
                name: [*demand(row), row["placed_workers"], row["placed_executors"]]
                for name, row in self.named("topologies/").items()
            },
            "supervisors": {
                row["id"]: [row["cpu"], row["memory"], len(row["ports"]), *row["used"].values()]
                for row in self.get("supervisors/")["results"]
            },
        }

    def assert_agrees(self, *parts):
        """Storm's own pages can be a round apart, so both sides are read until they have settled."""
        seen = {}

        def agrees():
            ours, storms = self.figures(), storms_figures(self.storm)
            seen.update(
                ours={p: ours[p] for p in parts or ours}, storms={p: storms[p] for p in parts or ours}
            )
            return seen["ours"] == seen["storms"]

        try:
            self.storm.wait_for(agrees, "our figures to equal Storm's", seconds=90)
        finally:
            assert seen["ours"] == seen["storms"]


def storms_figures(storm):
    def demand(row, kind):
        return [row[f"{kind}Cpu"], row[f"{kind}MemOnHeap"] + row[f"{kind}MemOffHeap"]]

    owner_fields = (
        "totalReqCpu",
        "totalReqMem",
        "totalCpuUsage",
        "totalMemoryUsage",
        "cpuGuarantee",
        "memoryGuarantee",
    )
    return {
        "tenants": {
            row["owner"]: [row[f] for f in owner_fields] for row in storm.get("owner-resources")["owners"]
        },
        "topologies": {
            name: [
                *demand(row, "requested"),
                *demand(row, "assigned"),
                row["workersTotal"],
                row["executorsTotal"],
            ]
            for name, row in storm.topologies().items()
        },
        "supervisors": {
            row["id"]: [row[f] for f in ("totalCpu", "totalMem", "slotsTotal", "usedCpu", "usedMem")]
            for row in storm.get("supervisor/summary")["supervisors"]
        },
    }


def wait_for_heartbeats(storm):
    def all_up():
        pages = [storm.get(f"topology/{row['id']}") for row in storm.topologies().values()]
        return all(worker["uptimeSeconds"] for page in pages for worker in page["workers"])

    storm.wait_for(all_up, "every worker to send a heartbeat")


def test_a_guarantee_raised_here_makes_nimbus_evict_and_start(tmp_path):
    data = tmp_path / "data"
    published = data / "published" / "storm-guarantees.yaml"
    published.parent.mkdir(parents=True)
    published.write_text(yaml.safe_dump({"resource.aware.scheduler.user.pools": two_owners.GUARANTEES}))
    nimbus_conf = two_owners.SECRET | {"scheduler.config.loader.uri": published.as_uri()}
    with LiveStorm(tmp_path / "storm", supervisors=two_owners.SUPERVISORS, nimbus_conf=nimbus_conf) as storm:
        ids = two_owners.fill(storm)
        with one_process(tmp_path, "--storm", storm.url) as product:
            ours = Observer(storm, product.api)
            see_a_full_cluster(storm, ours)
            raise_bos_guarantee(storm, ours, ids)
            run_the_command_we_show(storm, ours, ids)
            kill_a_topology_and_then_nimbus(storm, ours)
    assert "Traceback" not in (tmp_path / "serve.log").read_text()
    assert not any(b"planted-secret" in file.read_bytes() for file in data.iterdir() if file.is_file())


def see_a_full_cluster(storm, ours):
    wait_for_heartbeats(storm)
    record(storm, "full")
    ours.assert_agrees()
    assert ours.states() == {"clicks": "running", AD_HOC: "running", "billing": "pending"}
    assert ours.named("topologies/")["billing"]["storm"]["message"].startswith("Not enough resources")


def raise_bos_guarantee(storm, ours, ids):
    ours.put("publication/", expected_digest=ours.get("publication/")["digest"])
    ours.put("tenants/bo/guarantee/", cpu=200, memory=4096)

    after = {"clicks": "running", AD_HOC: "pending", "billing": "running"}
    storm.wait_for(lambda: storm.running() == {"clicks", "billing"}, "Nimbus to evict and start")
    storm.wait_for(lambda: ours.states() == after, "a poll to see it")
    wait_for_heartbeats(storm)
    record(storm, "raised")
    ours.assert_agrees()
    assert ours.named("tenants/")["bo"]["guarantee"] == {"cpu": 200, "memory": 4096}
    assert ids[AD_HOC] in ours.events("evicted")
    assert ids["billing"] in ours.events("started")


def run_the_command_we_show(storm, ours, ids):
    def clicks():
        return next(t for t in parse_snapshot(ours.get("snapshot/")).topologies if t.name == "clicks")

    smaller = [
        msgspec.structs.replace(c, executors=2, cpu=12) if c.id == "count" else c for c in clicks().components
    ]
    change = EditTopology(ids["clicks"], components=smaller, priority=3)
    [step] = storm_steps(parse_snapshot(ours.get("snapshot/")), [change])
    storm.command(*shlex.split(step.command)[1:], "-w", "0")
    storm.wait_for(
        lambda: (clicks().components, clicks().priority) == (smaller, 3), "the rebalance to be seen"
    )
    ours.assert_agrees()


def kill_a_topology_and_then_nimbus(storm, ours):
    storm.kill(AD_HOC)
    running = {"clicks": "running", "billing": "running"}
    storm.wait_for(lambda: ours.states() == running, "the kill to be seen")

    evicted = ours.events("evicted")
    storm.stop("nimbus")
    storm.wait_for(lambda: "cannot reach Nimbus" in str(ours.get("storm/")["stale_cause"]), "stale data")
    assert ours.states() == running

    # The dead Nimbus holds the leader's lock until its ZooKeeper session ends. Until then the new one says
    # that nothing has workers. On a slow machine it may lead by the time that it answers.
    storm.start_nimbus()
    [nimbus] = storm.wait_for(lambda: storm.get("nimbus/summary")["nimbuses"], "Nimbus to answer")
    if nimbus["status"] != "Leader":
        record(storm, "no-leader")
    storm.wait_for(lambda: not ours.get("storm/")["stale_cause"], "Nimbus to lead, and a poll to see it")
    assert ours.states() == running
    assert ours.events("evicted") <= evicted


def test_a_multitenant_cluster(tmp_path):
    nimbus_conf = {
        "storm.scheduler": "org.apache.storm.scheduler.multitenant.MultitenantScheduler",
        "multitenant.scheduler.user.pools": {"ana": 1},
    }
    with LiveStorm(tmp_path / "storm", nimbus_conf=nimbus_conf) as storm:
        storm.submit("clicks", owner="ana", components=two_owners.CLICKS, conf={"topology.workers": 2})
        storm.submit("scan", owner="bo", components=two_owners.SCAN)
        storm.wait_for(lambda: storm.running() == {"clicks", "scan"}, "both to start")
        record(storm, "multitenant")
        with one_process(tmp_path, "--storm", storm.url) as product:
            ours = Observer(storm, product.api)
            ours.assert_agrees("topologies")
            pools = {name: row["pool"] for name, row in ours.named("topologies/").items()}
            assert pools == {"clicks": "isolated", "scan": "default"}
            assert ours.named("tenants/")["ana"]["held_nodes"] == 1
