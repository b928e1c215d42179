import json
from collections import Counter

import msgspec
import pytest

from apps.engine.charges import charge_workers, invalid_cause, requested
from apps.engine.planner import plan
from apps.engine.snapshot import Tenant
from apps.engine.validation import parse_snapshot
from apps.storm.observe.gaps import Gap
from apps.storm.observe.replies import generic_resources
from apps.storm.observe.translation import cluster_gaps
from tests.support.faults import FAULTS
from tests.support.needs import shared
from tests.support.storm_replies import replies_for
from tests.support.storm_ui import Raw


def assert_requests_equal_storms(ui, watcher):
    for row in ui.replies["topology/summary"]["topologies"]:
        cpu, memory = requested(watcher.topology(row["name"]))
        assert cpu / 1000 == pytest.approx(row["requestedCpu"], abs=0.01)
        assert memory / 1000 == pytest.approx(
            row["requestedMemOnHeap"] + row["requestedMemOffHeap"], abs=0.01
        )


@pytest.mark.parametrize("recording", ["full", "raised", "multitenant"])
def test_our_figures_equal_storms(ui, watcher, recording):
    ui.play(recording)
    snapshot = watcher.poll()
    owners = {topology.id: topology.owner for topology in snapshot.topologies}
    cpu, memory = Counter(), Counter()
    charges = charge_workers(snapshot.topologies, snapshot.workers, 0)
    for worker, charge in zip(snapshot.workers, charges, strict=True):
        cpu[owners[worker.topology]] += charge[0] / 1000
        memory[owners[worker.topology]] += charge[1] / 1000
    assert ui.replies["owner-resources"]["owners"]
    for owner in ui.replies["owner-resources"]["owners"]:
        assert (cpu[owner["owner"]], memory[owner["owner"]]) == (
            owner["totalCpuUsage"],
            owner["totalMemoryUsage"],
        )
    assert_requests_equal_storms(ui, watcher)


def test_components_count_executors_not_tasks_and_leave_out_acknowledgements(watcher):
    watcher.poll()
    found = {
        c.id: (c.kind, c.executors, c.cpu, c.on_heap, c.off_heap, c.inputs)
        for c in watcher.topology("clicks").components
    }
    assert found == {
        "read": ("spout", 2, 10, 128, 0, []),
        "count": ("bolt", 3, 15, 200, 32, ["read"]),
        "__acker": ("system", 3, 10, 128, 0, []),
    }
    assert sum(worker.executors.get("count", 0) for worker in watcher.workers("clicks")) == 3
    assert (watcher.topology("clicks").priority, watcher.gaps("clicks")) == (10, [])


def test_a_waiting_topology_has_its_requests_and_names_what_is_missing(watcher):
    watcher.poll()
    assert watcher.workers("billing") == []
    assert watcher.components("billing")["price"].resources == {"gpu.count": 1}
    assert watcher.components("billing")["orders"].resources == {}
    assert watcher.components("billing")["__acker"].cpu == 5
    assert watcher.gaps("billing") == [Gap.SHARED_MEMORY, Gap.STREAMS]


def test_an_evicted_topology_keeps_the_streams_last_seen(ui, watcher):
    watcher.poll()
    ui.play("raised")
    watcher.poll()
    assert watcher.workers("ad hoc") == []
    assert (watcher.components("ad hoc")["sum"].inputs, watcher.gaps("ad hoc")) == (["scan"], [])


def test_guarantees_the_blacklist_and_settings_are_storms(ui, watcher):
    ui.supervisors[0]["blacklisted"] = True
    ui.replies["owner-resources"]["owners"].append(
        {"owner": "cy", "cpuGuarantee": "N/A", "isolatedNodes": -1}
    )
    ui.replies["cluster/configuration"] |= {
        "storm.worker.min.cpu.pcore.percent": 25,
        "resource.aware.scheduler.priority.strategy": "a.b.FIFOSchedulingPriorityStrategy",
    }
    snapshot = watcher.poll()
    assert snapshot.tenants == [Tenant("ana", 200, 4096), Tenant("bo", 10, 256)]
    assert snapshot.suspect == [ui.supervisors[0]["host"]]
    assert (snapshot.settings.min_worker_cpu, snapshot.settings.priority_strategy) == (25, "fifo")


def test_a_multitenant_cluster_has_isolated_nodes(ui, watcher):
    ui.play("multitenant")
    snapshot = watcher.poll()
    assert (snapshot.scheduler, snapshot.tenants) == ("multitenant", [Tenant("ana", isolated_nodes=1)])
    assert cluster_gaps(watcher.survey) == []


def test_storms_default_scheduler_counts_slots_and_is_named_as_a_gap(ui, watcher):
    ui.play("multitenant")
    del ui.replies["cluster/configuration"]["storm.scheduler"]
    assert watcher.poll().scheduler == "multitenant"
    assert cluster_gaps(watcher.survey) == [Gap.SCHEDULER]


def test_free_ports_are_invented_up_to_the_number_of_slots(ui, watcher):
    ui.supervisors[0]["slotsTotal"] = 9
    ports = {supervisor.id: len(supervisor.ports) for supervisor in watcher.poll().supervisors}
    assert ports == {row["id"]: row["slotsTotal"] for row in ui.supervisors}


def test_no_secret_of_the_configuration_is_kept(ui, watcher):
    assert "planted-secret" in json.dumps([ui.replies["cluster/configuration"], ui.page("clicks")])
    watcher.poll()
    assert b"planted-secret" not in msgspec.json.encode(watcher.survey)


def silence(ui, name, component):
    """Its executors have no heartbeat yet, as just after a rebalance."""
    page = ui.page(name)
    page["bolts"] = [bolt for bolt in page["bolts"] if bolt["boltId"] != component]


def test_a_component_with_no_heartbeat_gets_what_is_left_of_the_total(ui, watcher):
    silence(ui, "clicks", "count")
    ui.page("clicks")["spouts"][0]["executors"] = 1
    watcher.poll()
    count = watcher.components("clicks")["count"]
    assert (count.kind, count.executors, count.cpu, count.on_heap, count.off_heap) == ("bolt", 3, 15, 200, 32)
    assert watcher.components("clicks")["read"].executors == 2
    assert watcher.gaps("clicks") == [Gap.REQUESTS]


def lose_a_worker(ui, name):
    """Its host is gone, and Storm has found no room for its executors."""
    row, page, graph = ui.row(name), ui.page(name), ui.graph(name)
    lost = page["workers"].pop()
    for node in graph.values():
        node[":stats"] = [
            e for e in node[":stats"] if (e[":host"], e[":port"]) != (lost["host"], lost["port"])
        ]
    row["workersTotal"] -= 1
    for field in ("executorsTotal", "assignedCpu", "assignedMemOnHeap", "assignedMemOffHeap"):
        row[field] -= lost[field]
    for component in page["spouts"] + page["bolts"]:
        component["executors"] = len(graph[component.get("spoutId") or component["boltId"]][":stats"])


def test_a_degraded_topology_keeps_the_executors_that_it_lost(ui, watcher):
    watcher.poll()
    whole = watcher.components("clicks")
    lose_a_worker(ui, "clicks")
    watcher.poll()
    assert (watcher.components("clicks"), watcher.gaps("clicks")) == (whole, [])
    assert len(watcher.workers("clicks")) == ui.row("clicks")["workersTotal"]


def test_a_topology_first_seen_degraded_still_asks_for_its_whole_request(ui, watcher):
    lose_a_worker(ui, "clicks")
    watcher.poll()
    assert_requests_equal_storms(ui, watcher)
    assert invalid_cause(watcher.topology("clicks")) is None
    assert watcher.gaps("clicks") == [Gap.EXECUTORS]


def test_a_rebalanced_topology_that_is_evicted_keeps_its_new_counts(ui, watcher):
    ui.play("raised")
    waiting = {route: reply for route, reply in ui.replies.items() if "ad hoc" in route}
    waiting_row = ui.row("ad hoc")
    ui.play("full")
    graph = ui.graph("ad hoc")
    graph["sum"][":stats"] *= 2
    for row in (ui.row("ad hoc"), waiting_row):
        row["requestedCpu"] += 30
        row["requestedMemOnHeap"] += 128
    watcher.poll()
    ui.replies |= waiting  # whose page has the counts of the submission again
    ui.row("ad hoc").update(waiting_row)
    watcher.poll()
    assert (watcher.components("ad hoc")["sum"].executors, watcher.gaps("ad hoc")) == (2, [])


def test_workers_outlive_a_supervisor_that_stops_reporting(ui, watcher):
    before = watcher.poll()
    silent = next(row for row in ui.supervisors if row["usedCpu"])
    ui.supervisors.remove(silent)
    after = watcher.poll()
    assert after.workers == before.workers
    assert [(s.host, s.cpu) for s in after.supervisors if s.id == silent["id"]] == [(silent["host"], 0)]
    assert Gap.SILENT_SUPERVISOR in cluster_gaps(watcher.survey)


def test_without_a_graph_executors_are_estimated_from_tasks(ui, watcher):
    watcher.poll()
    counted = watcher.workers("clicks")
    ui.replies[ui.route("clicks") + "/visualization"] = Raw(404)
    watcher.survey = None
    watcher.poll()
    assert watcher.workers("clicks") == counted
    assert watcher.gaps("clicks") == [Gap.PLACEMENT, Gap.STREAMS]


@pytest.mark.parametrize(
    "constraints",
    [[["read", "count"], ["read", "gone"]], {"read": {"incompatibleComponents": "count"}, "gone": {}}],
)
def test_constraints_come_from_the_configuration(ui, watcher, constraints):
    ui.page("clicks")["configuration"] |= {
        "topology.ras.constraints": constraints,
        "topology.spread.components": ["count"],
        "topology.scheduler.favored.nodes": ["n1"],
        "topology.scheduler.strategy": "org.apache.storm.scheduler.ConstraintSolverStrategy",
    }
    watcher.poll()
    assert watcher.components("clicks")["read"].incompatible == ["count"]
    assert watcher.components("clicks")["count"].max_per_node == 1
    assert watcher.topology("clicks").favored_hosts == ["n1"]


def test_round_robin_comes_from_the_strategy(ui, watcher):
    ui.page("clicks")["configuration"] |= {
        "topology.scheduler.strategy": "org.apache.storm.scheduler.RoundRobinResourceAwareStrategy",
        "topology.isolate.machines": 2,
    }
    watcher.poll()
    assert (watcher.topology("clicks").round_robin, watcher.topology("clicks").isolated_nodes) == (True, 2)


@pytest.mark.parametrize(
    ("text", "resources"),
    [(None, {}), ("", {}), ("a.b=1.0 gpu.count=2.0", {"a.b": 1, "gpu.count": 2}), ("a=0.0 b=NaN c d=x", {})],
)
def test_generic_resources(text, resources):
    assert generic_resources(text) == resources


@pytest.mark.parametrize("source", ["docs", "recorded-1.x"])
def test_replies_that_lack_many_fields_still_make_a_snapshot(ui, watcher, source):
    def sample(name):
        return json.loads(shared(f"storm/data/ui/{source}-{name}.json").read_text())

    ui.replies = {
        f"{kind}/summary": sample(f"{kind}-summary") for kind in ("nimbus", "supervisor", "topology")
    }
    rows = ui.replies["topology/summary"]["topologies"]
    ui.replies |= {f"topology/{row['id']}": sample("topology") for row in rows}
    snapshot = watcher.poll()
    assert watcher.survey.unread == {}
    assert [topology.id for topology in snapshot.topologies] == sorted(row["id"] for row in rows)
    assert {Gap.GUARANTEES, Gap.BLACKLIST, Gap.CONFIGURATION} <= set(cluster_gaps(watcher.survey))


def test_a_production_cluster_comes_back_as_it_was(ui, watcher):
    cluster = parse_snapshot(shared("clusters/production-3.json").read_bytes())
    cluster = msgspec.structs.replace(cluster, workers=plan(cluster).workers)
    ui.replies = replies_for(cluster)
    seen = watcher.poll()

    def layout(snapshot):
        return {(w.supervisor, w.port): (w.topology, w.executors) for w in snapshot.workers}

    def components(snapshot):
        return {
            (t.id, c.id): (c.executors, c.cpu, c.on_heap) for t in snapshot.topologies for c in t.components
        }

    assert layout(seen) == layout(cluster)
    assert components(seen) == components(cluster)


def test_constraints_are_ignored_unless_storm_solves_them(ui, watcher):
    ui.page("clicks")["configuration"] |= {
        "topology.ras.constraints": [["read", "count"]],
        "topology.spread.components": ["read"],
    }
    watcher.poll()
    read = watcher.components("clicks")["read"]
    assert (read.incompatible, read.max_per_node) == ([], None)


@pytest.fixture
def unscheduled(ui):
    ui.replies = json.loads((FAULTS / "ui-unscheduled-without-requests.json").read_text())


def test_a_waiting_topology_whose_page_has_no_requests_asks_for_storms_total(unscheduled, watcher):
    for after in (1, 60):  # the second reading knows the first
        snapshot = watcher.poll(after)
        assert requested(watcher.topology("t")) == (600_000, 768_000)
        assert Gap.REQUESTS in watcher.gaps("t")
    assert plan(snapshot).topologies["t-1"].state == "pending"


def test_a_waiting_topology_never_asks_for_less_than_storms_total(unscheduled, ui, watcher):
    for row in ui.page("t")["spouts"] + ui.page("t")["bolts"]:
        row["requestedCpu"] = 50
    watcher.poll()
    assert requested(watcher.topology("t"))[0] == 600_000
    assert Gap.EXECUTORS in watcher.gaps("t")


def test_a_guessed_request_does_not_make_a_topology_invalid(unscheduled, ui, watcher):
    ui.row("t").update(requestedCpu=70, requestedMemOnHeap=6 * 768 + 128)
    watcher.poll()
    assert invalid_cause(watcher.topology("t")) is None
    assert requested(watcher.topology("t"))[1] == (6 * 768 + 128) * 1000
