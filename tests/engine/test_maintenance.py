"""The order of a maintenance's hosts, and its forecast."""

import pytest
from msgspec.structs import replace

from apps.engine.maintenance import forecast, next_hosts
from apps.engine.planner import plan
from apps.engine.snapshot import Maintenance
from apps.engine.validation import parse_snapshot
from benchmarks.patching import patch
from tests.support import needs
from tests.support.builders import node, snapshot, topology, worker

schedulers = pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])


def hosts(*numbers):
    return [f"n{number}.example" for number in numbers]


def cluster(*, nodes=3, job=None, **fields):
    """n1 and n2 are full, and any others empty."""
    every = hosts(*range(1, nodes + 1))
    parts = {
        "nodes": [node(f"n{n}", ports=[6700, 6701]) for n in range(1, nodes + 1)],
        "topologies": [topology(name, workers=2) for name in "ab"],
        "workers": [worker(t, n, port, s=2) for t, n in (("a", "n1"), ("b", "n2")) for port in (6700, 6701)],
        "maintenances": [{"name": "job", "to_come": every} | (job or {})],
    }
    return snapshot(**(parts | fields))


@schedulers
def test_empty_hosts_go_first_and_each_worker_moves_once(scheduler):
    start = cluster(scheduler=scheduler)
    expected = forecast(start, "job", 2)
    assert [(wave.hosts, wave.restarts) for wave in expected.waves] == [
        (hosts(3), 0),
        (hosts(1), 2),
        (hosts(2), 2),
    ]
    result = patch(start, 2)
    assert (result.restarts, result.stopped, result.over_share) == (expected.restarts, 0, 0)
    assert result.snapshot.maintenances[0].patched == hosts(3, 1, 2)


def test_it_waits_for_a_host_that_is_out_rather_than_move_workers_twice():
    start = cluster(nodes=4, draining=hosts(3), job={"draining": hosts(3), "to_come": hosts(1, 2, 4)})
    assert next_hosts(start, "job", 5) == hosts(4)
    assert next_hosts(start, "job", 0) == []


def test_with_no_empty_host_the_first_workers_move_twice():
    start = cluster(nodes=2, supervisors=[node("n1", cpu=800), node("n2", cpu=800)])
    assert [wave.restarts for wave in forecast(start, "job", 1).waves] == [2, 4]
    assert patch(start, 1).restarts == 6


def test_a_host_that_cannot_be_emptied_is_passed_over_with_the_room_that_it_lacks():
    nodes = [node("n1", cpu=800), node("n2"), node("n3")]
    topologies = [topology("big", executors=8), topology("b")]
    start = cluster(
        supervisors=nodes, topologies=topologies, workers=[worker("big", "n1", s=8), worker("b", "n2")]
    )
    start = replace(start, topologies=[replace(t, max_heap=2048) for t in start.topologies])
    expected = forecast(start, "job", 1)
    assert [wave.hosts for wave in expected.waves] == [hosts(3), hosts(2)]
    [stuck] = expected.stuck
    assert (stuck.host, stuck.workers, stuck.cpu, stuck.memory) == ("n1.example", 1, 800, 1024)
    assert "too little CPU" in stuck.reason
    assert stuck.reason.endswith("1 is draining")
    assert patch(start, 1).snapshot.maintenances[0].to_come == hosts(1)


def test_a_host_that_an_operator_closed_takes_no_work_once_patched():
    expected = forecast(cluster(blacklist=hosts(3)), "job", 1)
    assert [stuck.host for stuck in expected.stuck] == hosts(1, 2)


def test_an_isolated_topology_swaps_its_one_supervisor():
    isolated = [topology(name, round_robin=True, isolated_nodes=1) for name in "ab"]
    start = cluster(topologies=isolated)
    assert forecast(start, "job", 1).restarts == patch(start, 1).restarts == 4


def test_a_host_that_is_absent_has_nothing_to_move():
    assert next_hosts(cluster(job={"to_come": ["gone.example", "n1.example"]}), "job", 1) == ["gone.example"]


def test_a_real_cluster_is_patched_with_about_one_restart_for_each_worker():
    empty = parse_snapshot(needs.shared("clusters/production-3.json").read_bytes())
    empty = replace(empty, topologies=[t for t in empty.topologies if t.id != "topology-47"])
    job = Maintenance("job", to_come=[s.host for s in empty.supervisors], max_restarting=0.5)
    start = replace(empty, workers=plan(empty).workers, maintenances=[job])
    result = patch(start, 10)
    assert (result.snapshot.maintenances[0].to_come, result.stopped, result.over_share) == ([], 0, 0)
    assert result.restarts == forecast(start, "job", 10).restarts == len(start.workers)
