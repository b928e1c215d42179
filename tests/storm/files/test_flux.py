import pytest
import yaml

from tests.support.builders import snapshot, topology
from tests.support.faults import FAULTS

STRATEGIES = "org.apache.storm.scheduler.resource.strategies.scheduling"


def flux(**fields):
    parts = {
        "name": "clicks",
        "spouts": [{"id": "read"}],
        "bolts": [{"id": "count", "parallelism": 4}],
        "streams": [{"from": "read", "to": "count"}],
    }
    return yaml.safe_dump(parts | fields)


def executors(imported):
    return {name: component.executors for name, component in imported.components.items()}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, {"read": 1, "count": 4, "__acker": 1}),
        ({"topology.acker.executors": 0}, {"read": 1, "count": 4}),
        ({"topology.workers": 3}, {"read": 1, "count": 4, "__acker": 2}),
        ({"topology.ras.acker.executors.per.worker": 3}, {"read": 1, "count": 4, "__acker": 3}),
        ({"topology.max.task.parallelism": 2}, {"read": 1, "count": 2, "__acker": 1}),
        ({"topology.tasks": 3}, {"read": 1, "count": 3, "__acker": 2}),
        ({"topology.eventlogger.executors": None}, {"read": 1, "count": 4, "__acker": 1, "__eventlogger": 1}),
    ],
)
def test_executors_follow_the_configuration(upload, config, expected):
    assert executors(upload({"t.yaml": flux(config=config)})) == expected


def test_a_bolt_that_no_stream_enters_is_dropped(upload):
    imported = upload({"t.yaml": flux(streams=[])})
    assert "count" not in imported.components
    assert imported.warned("no stream enters the bolt 'count'")


def test_off_heap_needs_on_heap(upload):
    imported = upload({"t.yaml": flux(spouts=[{"id": "read", "offHeapMemoryLoad": 64, "cpuLoad": -1}])})
    assert (imported.components["read"].off_heap, imported.components["read"].cpu) == (0, 10)
    assert imported.warned("Flux ignores offHeapMemoryLoad")


def test_storm_yaml_gives_defaults_and_the_topology_overrules_them(upload):
    defaults = (
        "topology.priority: 5\ntopology.component.cpu.pcore.percent: 50\ntopology.acker.cpu.pcore.percent: 1"
    )
    imported = upload({"storm.yaml": defaults, "t.yaml": flux(config={"topology.priority": 2})})
    assert imported.topology.priority == 2
    assert (imported.components["count"].cpu, imported.components["__acker"].cpu) == (50, 1)


@pytest.mark.parametrize(
    "config",
    [
        {"topology.ras.constraints": [["count", "read"]], "topology.spread.components": ["count"]},
        {
            "topology.ras.constraints": {
                "count": {"maxNodeCoLocationCnt": 1, "incompatibleComponents": "read"}
            }
        },
    ],
)
def test_constraints_in_either_form(upload, config):
    solver = {"topology.scheduler.strategy": f"{STRATEGIES}.ConstraintSolverStrategy"}
    count = upload({"t.yaml": flux(config=config | solver)}).components["count"]
    assert (count.max_per_node, count.incompatible) == (1, ["read"])


@pytest.mark.parametrize("strategy", [None, f"{STRATEGIES}.GenericResourceAwareStrategy"])
def test_constraints_are_ignored_under_any_other_strategy(upload, strategy):
    config = {"topology.ras.constraints": [["count", "read"]], "topology.spread.components": ["count"]}
    imported = upload({"t.yaml": flux(config=config | {"topology.scheduler.strategy": strategy})})
    count = imported.components["count"]
    assert (count.max_per_node, count.incompatible) == (None, [])
    assert imported.warned("topology.ras.constraints is ignored")
    assert imported.warned("topology.scheduler.strategy is not ConstraintSolverStrategy")


@pytest.mark.parametrize(("strategy", "round_robin"), [("RoundRobin", True), ("Default", False)])
def test_round_robin_comes_from_the_strategy(upload, strategy, round_robin):
    config = {
        "topology.scheduler.strategy": f"{STRATEGIES}.{strategy}ResourceAwareStrategy",
        "topology.isolate.machines": 2,
    }
    topology = upload({"t.yaml": flux(config=config)}).topology
    assert (topology.round_robin, topology.isolated_nodes) == (round_robin, 2)


def test_a_bolt_may_listen_to_the_system_for_ticks(upload):
    imported = upload({"t.flux": (FAULTS / "tick-stream.flux").read_text()})
    report = imported.components["report"]
    assert (report.kind, report.inputs) == ("bolt", [])
    assert executors(imported) == {"read": 1, "report": 1, "__acker": 1}


def test_on_heap_and_off_heap_together_must_fit_the_heap_limit(upload, refusal):
    spouts = [{"id": "read", "onHeapMemoryLoad": 500, "offHeapMemoryLoad": 500}]
    message = refusal({"t.yaml": flux(spouts=spouts)})
    assert "Nimbus would refuse 'clicks': read asks for 500 MB on-heap and 500 MB off-heap" in message
    assert "set topology.worker.max.heap.size.mb to at least 1000" in message
    config = {"topology.worker.max.heap.size.mb": 1000, "topology.acker.resources.offheap.memory.mb": 2000}
    assert upload({"t.yaml": flux(spouts=spouts, config=config)}).topology.max_heap == 1000


def test_a_topologys_own_settings_reach_only_its_flux_file(upload):
    files = {"orders.yaml": "topology.name: orders\ntopology.priority: 3", "a.flux": flux(name="orders")}
    imported = upload(files | {"b.flux": flux()})
    assert {t.name: t.priority for t in imported.cluster.topologies} == {"orders": 3, "clicks": 29}
    assert imported.warned("orders.yaml: holds a topology's own settings, not a host's, so it only gives")


@pytest.mark.parametrize(("override", "priority"), [(True, 1), (False, 2)])
def test_an_include_replaces_values_only_with_override(upload, override, priority):
    main = flux(config={"topology.priority": 2}, includes=[{"file": "conf/more.yaml", "override": override}])
    imported = upload({"t.yaml": main, "more.yaml": "config: {topology.priority: 1, topology.workers: 7}"})
    assert (imported.topology.priority, imported.topology.workers) == (priority, 7)


def test_an_upload_reads_neither_the_disk_nor_the_environment(refusal, tmp_path, monkeypatch):
    (tmp_path / "more.yaml").write_text("config: {topology.priority: 1}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRIORITY", "3")
    for path in ("more.yaml", str(tmp_path / "more.yaml")):
        assert "was not found" in refusal({"t.yaml": flux(includes=[{"file": path}])})
    assert "'${ENV-PRIORITY}'; give its value in a .properties file" in refusal(
        {"t.yaml": flux(config={"topology.priority": "${ENV-PRIORITY}"})}
    )


def test_properties_fill_placeholders(upload):
    text = flux(name="${names[1]}", config={"topology.priority": "${ENV-P}"})
    topology = upload({"t.yaml": text, "a.properties": 'names = ["a", \\\n "b"]\nENV-P: 4'}).topology
    assert (topology.name, topology.priority) == ("b", 4)


def test_quotes_in_a_property_that_break_the_yaml_are_named_as_the_cause(refusal):
    message = refusal({"t.yaml": 'name: "${n}"', "a.properties": 'n="clicks"'})
    assert message.startswith("t.yaml, line 1: is not YAML")
    assert message.endswith("quotes in a .properties file are part of the value")


def test_placeholders_cannot_blow_a_file_up(refusal):
    files = {"t.yaml": "name: " + "${a}" * 100_000, "a.properties": "a=" + "x" * 100_000}
    assert "line 1: grows past 2 MB" in refusal(files)


def test_the_owner_is_the_one_asked_for_then_the_files_then_the_last(upload):
    named = flux(config={"topology.submitter.user": "bo"})
    running = snapshot(topologies=[topology("clicks-1-170", "cy", name="clicks", uptime=50)])
    assert upload({"t.yaml": named}, owner="ana").topology.owner == "ana"
    assert upload({"t.yaml": named}, into=running).topology.owner == "bo"
    again = upload({"t.yaml": flux()}, into=running).topology
    assert (again.id, again.owner, again.uptime) == ("clicks-1-170", "cy", 50)
    assert upload({"t.yaml": flux()}).warned("belongs to the tenant 'storm'")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"spouts": []}, "has no spouts"),
        (
            {"streams": [{"from": "nowhere", "to": "count"}]},
            "from names 'nowhere', which is no spout or bolt",
        ),
        ({"streams": [{"from": "count", "to": "read"}]}, "to names 'read', which is not a bolt"),
        ({"spouts": [{"id": "count"}]}, "names both a spout and a bolt"),
        ({"spouts": [{"className": "X"}]}, "id is missing"),
        ({"spouts": [{"id": "read", "parallelism": 0}]}, "parallelism must be between 1"),
        ({"spouts": [{"id": "read", "parallelism": 5_000_000}]}, "executors"),
    ],
)
def test_what_flux_would_refuse_is_refused(refusal, fields, message):
    assert message in refusal({"t.yaml": flux(**fields)})


def test_files_that_include_each_other_are_refused(refusal):
    files = {"a.yaml": flux(includes=[{"file": "b.yaml"}]), "b.yaml": flux(includes=[{"file": "a.yaml"}])}
    assert "is included by a file that it includes" in refusal(files)


def test_includes_cannot_blow_an_import_up(refusal):
    files = {
        "t.yaml": "includes:\n" + "- file: more.yaml\n" * 1000,
        "more.yaml": "streams:\n" + "- {from: a, to: b}\n" * 1000,
    }
    assert "takes the import past 200,000 values" in refusal(files)
