"""The planner's quality on generated clusters, each built so that a good plan is known to exist."""

from random import Random

import pytest

from tests.engine.judge import Judged, judged
from tests.support.builders import node, tenant, topology

seeds = pytest.mark.parametrize("seed", range(4))


def supervisors(count, **fields):
    return [node(f"n{n:02}", rack=f"r{n % 3}", cpu=1000, memory=8192, **fields) for n in range(count)]


def pipelines(random, name, count):
    """Unconnected chains that each fill one worker's heap, under names that do not sort them together."""
    names = iter(random.sample(range(1000), 3 * count))
    components = []
    for _ in range(count):
        inputs = []
        for _ in range(3):
            id = f"c{next(names)}"
            components.append({"id": id, "executors": 2, "cpu": 40, "on_heap": 128, "inputs": inputs})
            inputs = [id]
    return topology(name, components=components)


@seeds
def test_connected_executors_share_a_worker(seed):
    random = Random(seed)
    topologies = [pipelines(random, f"t{n}", random.randint(3, 9)) for n in range(6)]
    plan = judged(nodes=supervisors(24), topologies=topologies)
    assert (plan.pending, plan.figures["distance"]) == ([], 0)


@seeds
def test_all_run_when_the_small_come_first_and_the_large_need_a_supervisor_each(seed):
    random = Random(seed)
    small = [topology(f"s{n}", executors=3, cpu=random.randint(80, 100), priority=0) for n in range(12)]
    large = [topology(f"l{n}", executors=3, cpu=random.randint(600, 700)) for n in range(4)]
    assert judged(nodes=supervisors(12), topologies=small + large).pending == []


@seeds
def test_a_topology_stays_in_one_rack_that_holds_it(seed):
    random = Random(seed)
    topologies = [topology(f"t{n}", executors=random.randint(15, 60), cpu=100) for n in range(3)]
    plan = judged(nodes=supervisors(24), topologies=topologies)
    racks = {supervisor["id"]: supervisor["rack"] for supervisor in plan.document["supervisors"]}
    assert [len({racks[name] for name in plan.supervisors(t["id"])}) for t in topologies] == [1, 1, 1]


@seeds
def test_a_newcomer_evicts_only_the_last_topologies_and_moves_nobody(seed):
    random = Random(seed)
    old = [topology(f"t{n:02}", executors=10, cpu=100, priority=n) for n in range(20)]
    full = judged(nodes=supervisors(20), topologies=random.sample(old, 20))
    needed = random.randint(2, 5)
    arrival = {
        "workers": full.workers,
        "tenants": [tenant("bo", cpu=10_000, memory=100_000)],
        "topologies": [*old, topology("new", "bo", executors=10 * needed, cpu=100)],
    }
    plan = Judged(full.document | arrival)
    assert (plan.evicted, plan.figures["moved"]) == ([t["id"] for t in old[-needed:]], 0)
