"""Ackers are spread over their topology's workers."""

from random import Random

import pytest

from tests.engine.judge import Judged, judged
from tests.support.builders import node, topology, worker


def acked(name, ackers, *, executors, on_heap, cpu=50, **fields):
    components = [
        {"id": "s", "executors": executors, "cpu": cpu, "on_heap": on_heap},
        {"id": "b", "executors": executors, "cpu": cpu, "on_heap": on_heap, "inputs": ["s"]},
        {"id": "__acker", "kind": "system", "executors": ackers},
    ]
    return topology(name, components=components, **{"max_heap": 2048} | fields)


def ackers_of(workers):
    return sorted(each["executors"].get("__acker", 0) for each in workers)


def generated(random):
    """Topologies with as many ackers as Nimbus gives them, or a few times that, on a roomy cluster."""
    topologies = []
    for n in range(8):
        executors, on_heap = random.randint(8, 60), random.choice([128, 256, 400, 512, 1024])
        ackers = -(-2 * executors * on_heap // 2048) * random.choice([1, 1, 2])
        cpu = random.choice([10, 25, 100])
        topologies.append(acked(f"t{n}", ackers, executors=executors, on_heap=on_heap, cpu=cpu))
    ports = list(range(6700, 6724))
    nodes = [
        node(f"n{n:02}", rack=f"r{n % 3}", cpu=random.choice([1600, 2400]), memory=32768, ports=ports)
        for n in range(60)
    ]
    return judged(nodes=nodes, topologies=topologies, settings={"min_worker_cpu": random.choice([0, 100])})


@pytest.mark.parametrize("seed", range(6))
def test_no_worker_has_more_than_its_share_or_only_ackers(seed):
    result = generated(Random(seed))
    assert (result.pending, result.figures["excess_ackers"], result.figures["acker_workers"]) == ([], 0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_repair_spreads_the_lost_ackers(seed):
    first = generated(Random(seed))
    repaired = Judged(first.document | {"workers": first.workers[::2]})
    new = [each for each in repaired.workers if each not in first.workers[::2]]
    assert (repaired.pending, repaired.restarted, repaired.figures["acker_workers"]) == ([], 0, 0)
    assert max(ackers_of(new)) <= max(ackers_of(first.workers))


def test_workers_are_split_to_make_room_for_ackers():
    result = judged(topologies=[acked("t", 4, executors=2, on_heap=1024)])
    assert ackers_of(result.workers) == [1, 1, 1, 1]


def test_executors_that_fit_one_worker_with_an_acker_stay_together():
    result = judged(topologies=[acked("t", 3, executors=1, on_heap=900)])
    assert (result.figures["distance"], ackers_of(result.workers)) == (0, [1, 2])


def test_a_running_topology_is_not_moved_for_its_ackers():
    workers = [worker("t", "n1", s=1, b=1), worker("t", "n1", 6701, __acker=2)]
    assert judged(topologies=[acked("t", 2, executors=1, on_heap=1024)], workers=workers).workers == workers


def test_ackers_keep_to_a_worker_constraint():
    result = judged(topologies=[acked("t", 4, executors=2, on_heap=512, one_component_per_worker=True)])
    assert ackers_of(result.workers) == [0, 0, 4]


def test_spreading_ackers_costs_no_topology_its_place():
    result = judged(
        nodes=[node("n1", cpu=1000, memory=8192)],
        topologies=[acked("t", 4, executors=2, on_heap=1024, priority=0), topology("later")],
    )
    assert result.running == ["later", "t"]
