import json
import shlex

import msgspec
import pytest

from apps.engine.changes import parse_changes
from apps.engine.validation import parse_snapshot
from apps.storm.observe.steps import storm_steps
from tests.support.builders import snapshot

NAME = "it's $(mine)"
READ, COUNT, ACKER = COMPONENTS = [
    {"id": "read", "executors": 2},
    {"id": "count", "executors": 4, "inputs": ["read"]},
    {"id": "__acker", "executors": 1, "kind": "system"},
]
SNAPSHOT = parse_snapshot(
    {
        "format": 1,
        "name": "east",
        "topologies": [{"id": "t-1", "name": NAME, "owner": "a", "components": COMPONENTS}],
    }
)


def steps(*changes):
    return storm_steps(SNAPSHOT, parse_changes(list(changes)))


def test_a_command_names_the_topology_as_one_word():
    [step] = steps({"op": "kill", "id": "t-1"})
    assert shlex.split(step.command) == ["storm", "kill", NAME]


def test_a_name_that_starts_with_a_dash_is_not_taken_for_an_option():
    dashed = {"id": "t", "name": "-w", "owner": "a", "components": [{"id": "-e", "executors": 2}]}
    edit = {"op": "edit_topology", "id": "t", "components": [{"id": "-e", "executors": 1}]}
    found = storm_steps(snapshot(topologies=[dashed]), parse_changes([edit, {"op": "kill", "id": "t"}]))
    assert [step.command for step in found] == ["storm rebalance --executor=-e=1 -- -w", "storm kill -- -w"]


def test_only_the_multitenant_scheduler_takes_a_number_of_workers():
    change = {"op": "edit_topology", "id": "t-1", "workers": 3}
    [step] = storm_steps(msgspec.structs.replace(SNAPSHOT, scheduler="multitenant"), parse_changes([change]))
    assert shlex.split(step.command)[3:] == ["-n", "3"]
    [step] = steps(change)
    assert (step.command, "ignores the number of workers" in step.text) == (None, True)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("__eventlogger", {"cpu": 5}),
        ("__acker", {"resources": {"gpu.count": 1}}),
        ("__unassigned", {"executors": 1}),
        ("a=b", {"executors": 1}),
    ],
)
def test_what_a_rebalance_would_ignore_or_refuse_needs_a_new_submission(name, edit):
    component = {"id": name, "executors": 2}
    cluster = snapshot(topologies=[{"id": "t", "owner": "a", "components": [READ, component]}])
    change = {"op": "edit_topology", "id": "t", "components": [READ, component | edit]}
    [step] = storm_steps(cluster, parse_changes([change]))
    assert (step.command, "submit it again" in step.text) == (None, True)


def test_a_supervisor_is_started_with_all_that_it_offers():
    node = {"id": "n", "host": "h", "ports": [1, 2], "cpu": 100, "memory": 64, "resources": {"gpu.count": 2}}
    [step] = steps({"op": "put_supervisor", "supervisor": node})
    settings = [word.partition("=")[2] for word in shlex.split(step.command)[3::2]]
    assert [json.loads(value) for value in settings] == [100, 64, [1, 2], {"gpu.count": 2}]


def test_an_edit_is_one_rebalance_of_only_what_differs():
    smaller = [READ, COUNT | {"executors": 3, "cpu": 5}, ACKER]
    [step] = steps(
        {"op": "edit_topology", "id": "t-1", "components": smaller, "priority": 3, "max_heap": 768}
    )
    *words, requests, flag, conf = shlex.split(step.command)
    assert (words, flag) == (["storm", "rebalance", NAME, "-e", "count=3", "-r"], "-t")
    assert json.loads(requests) == {"count": {"cpu.pcore.percent": 5}}
    assert json.loads(conf) == {"topology.priority": 3}


def test_requests_have_short_keys_and_an_ackers_go_in_the_settings():
    request = {"cpu": 5, "on_heap": 64, "off_heap": 32}
    [step] = steps(
        {"op": "edit_topology", "id": "t-1", "components": [READ, COUNT | request, ACKER | request]}
    )
    *words, requests, flag, conf = shlex.split(step.command)
    assert (words, flag) == (["storm", "rebalance", NAME, "-r"], "-t")
    assert json.loads(requests) == {
        "count": {"cpu.pcore.percent": 5, "onheap.memory.mb": 64, "offheap.memory.mb": 32}
    }
    assert json.loads(conf) == {
        "topology.acker.cpu.pcore.percent": 5,
        "topology.acker.resources.onheap.memory.mb": 64,
        "topology.acker.resources.offheap.memory.mb": 32,
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"op": "edit_topology", "id": "t-1", "components": COMPONENTS[:1]}, "submit it again"),
        ({"op": "edit_topology", "id": "t-1", "best_effort": True}, "no best-effort"),
        ({"op": "set_guarantee", "tenant": "a", "cpu": 1}, "Publish a's guarantee"),
        ({"op": "submit", "topology": msgspec.to_builtins(SNAPSHOT.topologies[0])}, "storm jar"),
        ({"op": "free_slot", "supervisor": "n", "port": 1}, "cannot free one slot"),
        ({"op": "set_settings", "min_worker_cpu": 1}, "storm.worker.min.cpu.pcore.percent"),
        ({"op": "set_settings", "hold": True}, "only Fairweather's advice"),
    ],
)
def test_a_change_with_no_command_is_explained(change, words):
    [step] = steps(change)
    assert words in step.text
    assert step.command is None


def test_a_submission_that_nimbus_would_refuse_is_not_recommended():
    heavy = {"id": "t", "owner": "a", "components": [READ | {"on_heap": 500, "off_heap": 500}]}
    [step] = steps({"op": "submit", "topology": heavy})
    assert step.text.startswith("Nimbus would refuse t: read asks for 500 MB on-heap and 500 MB off-heap")
    [step] = steps({"op": "submit", "topology": heavy | {"max_heap": 1000}})
    assert step.text.startswith("Submit t")


@pytest.mark.parametrize(("on_heap", "off_heap", "stops"), [(500, 500, False), (1000, 0, True)])
def test_a_rebalance_past_the_heap_limit_says_what_follows(on_heap, off_heap, stops):
    components = [READ | {"on_heap": on_heap, "off_heap": off_heap}, COUNT, ACKER]
    rebalance, note = steps({"op": "edit_topology", "id": "t-1", "components": components})
    assert ("the topology then stops" in rebalance.text) == stops
    assert note.text.startswith("Nimbus would refuse the next submission")
    assert note.text.endswith("set topology.worker.max.heap.size.mb to at least 1000.")
